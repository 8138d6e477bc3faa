package sim

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// byHand has a leader make a person's change to the membership.
func (w *World) byHand(fit func(leader *host) bool, change func(leader *host)) {
	w.catchUp()
	if leader := w.find(func(h *host) bool { return h.leads && fit(h) }); leader != nil {
		change(leader)
		w.changed()
		w.catchUp()
	}
}

// addByHand is refused where etcd would refuse it.
func (w *World) addByHand(h *host, learner bool) {
	w.byHand(func(leader *host) bool {
		return !slices.ContainsFunc(leader.disk.last.members, func(m model.Member) bool { return m.Address == h.address || learner && m.Learner })
	}, func(leader *host) {
		id := clock{h}.NewID()
		w.truth.followedAt[membership{leader.clusterID(), id}], w.truth.unstarted[id] = w.now, true
		_ = leader.put(model.Member{ID: id, Address: h.address, PeerURLs: urlsOf(h.address), Learner: learner, Unstarted: true})
	})
}

func (w *World) changeByHand(h *host, change func(*model.Member)) {
	w.byHand(func(leader *host) bool { return leader.disk.last.lists(h.disk.id) }, func(leader *host) {
		m, _ := leader.disk.last.member(h.disk.id)
		change(&m)
		_ = leader.put(m) // etcdctl would print the refusal
	})
}

func (w *World) promoteByHand(h *host) {
	w.changeByHand(h, func(m *model.Member) { m.Learner = false })
}

func (w *World) updateByHand(h *host, address string) {
	w.changeByHand(h, func(m *model.Member) { m.Address, m.PeerURLs = address, urlsOf(address) })
}

func (w *World) removeByHand(h *host) {
	w.byHand(func(leader *host) bool { return leader != h && leader.disk.applied.lists(h.disk.id) }, func(leader *host) { leader.remove(h.disk.id) })
}

// removeLearnersByHand takes out a person's learners, which no agent will.
func (w *World) removeLearnersByHand() {
	for _, h := range w.hosts {
		if i := slices.IndexFunc(h.disk.applied.members, model.Member.IsPersonsLearner); i >= 0 && h.leads {
			h.remove(h.disk.applied.members[i].ID)
			w.changed()
			w.settle()
		}
	}
}

// publish has a member that a person added say its name, as etcd does once it has a leader.
func (h *host) publish() bool {
	m, _ := h.disk.applied.member(h.disk.id)
	if !m.Unstarted || h.leader == nil {
		return false
	}
	m.Name, m.Unstarted, h.world.truth.unstarted[m.ID] = h.name, false, false
	return h.leader.put(m) == nil
}
