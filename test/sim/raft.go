package sim

import (
	"cmp"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// entry is a Raft log up to one entry, with the state that applying it gives. It never changes.
type entry struct {
	previous    *entry
	term, index uint64
	members     []model.Member
	removed     []model.ID
	alarms      []model.Alarm
	writes      writeSet
}

// writeSet has one bit for each write of a client.
type writeSet uint64

var noEntry = &entry{}

func (e *entry) member(id model.ID) (model.Member, bool) {
	for i := range e.members {
		if e.members[i].ID == id {
			return e.members[i], true
		}
	}
	return model.Member{}, false
}

func (e *entry) lists(id model.ID) bool {
	_, ok := e.member(id)
	return ok
}

func (e *entry) hasMemberAt(address string) bool {
	return slices.ContainsFunc(e.members, func(m model.Member) bool { return m.Address == address })
}

func (e *entry) votes(id model.ID) bool {
	m, ok := e.member(id)
	return ok && !m.Learner
}

func (e *entry) voters() (count int) {
	for _, m := range e.members {
		if !m.Learner {
			count++
		}
	}
	return count
}

func (e *entry) isQuorum(hosts []*host) bool {
	present := 0
	for _, m := range e.members {
		if !m.Learner && slices.ContainsFunc(hosts, func(h *host) bool { return h.disk.id == m.ID }) {
			present++
		}
	}
	return present > e.voters()/2
}

func (e *entry) position() model.Position { return model.Position{Term: e.term, Index: e.index} }

func (e *entry) behind(other *entry) bool {
	return cmp.Or(cmp.Compare(e.term, other.term), cmp.Compare(e.index, other.index)) < 0
}

func (e *entry) extends(earlier *entry) bool {
	for e != nil && e.index > earlier.index {
		e = e.previous
	}
	return e == earlier
}

// propose appends to the leader's own log only.
func (h *host) propose(change func(*entry)) {
	next := *h.disk.last
	next.previous, next.term, next.index = h.disk.last, h.disk.term, next.index+1
	change(&next)
	h.disk.last = &next
}

// runRaft lets leaders replicate, and the others elect. As in etcd, a member goes by
// the membership that it has applied, and grants no vote while it hears a leader.
func (w *World) runRaft() {
	for _, h := range w.hosts {
		h.leader = nil
	}
	for _, h := range w.hosts {
		if h.leads {
			w.replicate(h)
		}
	}
	for _, h := range w.hosts {
		if h.leader == nil && w.campaign(h) {
			w.replicate(h)
		}
	}
	if w.any((*host).publish) {
		w.runRaft()
		return
	}
	for _, h := range w.hosts {
		h.links = 0
		for i, m := range h.disk.applied.members {
			if h.running && w.any(func(other *host) bool { return other.disk.id == m.ID && h.linked(other) }) {
				h.links |= 1 << i
			}
		}
	}
}

// unled returns a host, and those of its members that it reaches and that follow nobody.
func (w *World) unled(h *host) []*host {
	hosts := append(make([]*host, 0, len(w.hosts)), h)
	for _, other := range w.hosts {
		if other.leader == nil && !other.stuck() && h.linked(other) && h.disk.applied.lists(other.disk.id) {
			hosts = append(hosts, other)
		}
	}
	return hosts
}

func (h *host) mayLead() bool {
	return h.running && h.awake() && !h.stuck() && h.disk.applied.votes(h.disk.id)
}

func (w *World) campaign(h *host) bool {
	if !h.mayLead() {
		return false
	}
	reached := w.unled(h)
	if !h.disk.applied.isQuorum(slices.DeleteFunc(slices.Clone(reached), func(other *host) bool { return h.disk.last.behind(other.disk.last) })) {
		return false
	}
	for _, other := range reached {
		h.disk.term = max(h.disk.term, other.disk.term)
	}
	h.beginTerm()
	return true
}

func (h *host) beginTerm() {
	h.disk.term, h.leads = h.disk.term+1, true
	h.propose(func(*entry) {})
}

func (w *World) replicate(leader *host) {
	for log := &leader.disk; ; {
		followers := w.unled(leader)
		outvoted := slices.ContainsFunc(followers, func(h *host) bool { return h.disk.term > log.term })
		if leader.leads = leader.leader == nil && leader.mayLead() && !outvoted && log.applied.isQuorum(followers); !leader.leads {
			return
		}
		for _, h := range followers[1:] {
			if (!h.lagging || h.disk.last != log.last) && h.disk.applied.index < log.applied.index {
				h.apply(log.applied)
			}
			h.disk.term, h.disk.last, h.leads = log.term, log.last, false
		}
		if log.applied == log.last {
			for _, h := range followers {
				h.leader, h.lastLeader = leader, leader.disk.id
			}
			return
		}
		w.checkCommit(leader)
		leader.apply(log.last)
	}
}

// apply drops a route once the member's record changes, as the engine does.
func (h *host) apply(e *entry) {
	for id := range h.routes {
		before, _ := h.disk.applied.member(id)
		if after, _ := e.member(id); !slices.Equal(before.PeerURLs, after.PeerURLs) {
			delete(h.routes, id)
		}
	}
	h.disk.applied = e
}

func (h *host) ready() bool { return h.leader != nil && !h.disk.cutLog }

func (h *host) serves() bool { return h.ready() && h.disk.applied.votes(h.disk.id) }

func (w *World) hasLeader(cluster model.ID) bool {
	return w.any(func(h *host) bool { return h.leads && h.clusterID() == cluster })
}
