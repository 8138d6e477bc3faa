package plan_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/plan"
)

// apply does to the world what the agent would, and checks the safety rules.
func (w *world) apply(h *host, action plan.Action) {
	switch a := action.(type) {
	case plan.Start:
		h.running, h.loaded, h.run, h.audit = true, h.trusted(), w.nonce(), plan.Audit{}
	case plan.Stop:
		h.running, h.routes = false, map[plan.ID][]string{}
		if h.vanished {
			h.vanished, h.disk = false, disk{state: plan.Blank}
		}
	case plan.SetAside:
		if !slices.ContainsFunc(w.sorted(), func(other *host) bool { return other != h && w.leaderOf(other) != nil }) {
			w.fail("%s set aside what may be the last copy", h.name)
		}
		h.disk = disk{state: plan.Blank}
	case plan.Retire:
		h.disk.state = plan.Retired
	case plan.Pledge:
		h.disk.promise = &a.Promise
		if id := a.Promise.Attempt.Generation.ClusterID; w.groups[id] == nil {
			w.groups[id] = &group{raftState: raftState{members: a.Promise.Attempt.Voters(), index: 1}}
		}
	case plan.Withdraw:
		h.disk.promise, h.offer = nil, w.newID()
	case plan.Build:
		w.build(h, a)
	case plan.Copy:
		w.install(h, a.From.Generation, w.hosts[a.From.Name].disk.raftState)
		h.disk.retired = a.From.Retired
	case plan.Record:
		h.disk.generation, h.disk.retired, h.disk.trustFloor = a.Generation, a.Retired, a.TrustFloor
	case plan.Condemn:
		h.running, h.disk.state = false, plan.Damaged
	case plan.Hash:
		h.audit, h.auditedAt = a.Audit, w.now
		h.audit.Hash = fmt.Sprint(h.disk.corrupt)
	case plan.Defragment:
		h.disk.space.Size, h.disk.space.Rested = h.disk.space.InUse, false
	case plan.Compact:
		for _, other := range w.sorted() {
			space := &other.disk.space
			space.InUse = other.disk.live + (space.InUse-other.disk.live)*(1000-a.Revision)/1000
			space.Compacted, space.Kept = a.Revision, space.InUse
		}
	case plan.Disarm:
		w.groups[h.disk.generation.ClusterID].alarms = nil
	case plan.Testify:
		w.witness.Generation = &a.Generation
	case plan.TakeTurn:
		if slices.ContainsFunc(w.sorted(), func(other *host) bool { return other.hasTurn }) {
			w.fail("%s took a turn beside another", h.name)
		}
		h.hasTurn = true
	case plan.EndTurn:
		h.hasTurn = false
	case plan.Reroute:
		h.routes[a.Member.ID] = a.PeerURLs
	default:
		w.lead(h, action)
	}
}

func (w *world) build(h *host, build plan.Build) {
	attempt := h.disk.promise.Attempt
	g := w.groups[attempt.Generation.ClusterID]
	if attempt.Recovery != nil && w.badBuild != "" {
		h.failure = &plan.Failure{Attempt: attempt.Generation.ClusterID, Order: attempt.OrderID(), Cause: w.badBuild}
		return
	}
	if g.built {
		w.fail("%s built a generation for the second time", h.name)
	}
	for _, other := range w.sorted() {
		better := build.Source == nil || other.disk.generation.ClusterID == build.Source.Generation.ClusterID && other.disk.index > build.Source.Position.Index
		if attempt.Recovery != nil && attempt.OrderID() == 0 && other.disk.state == plan.Intact && better {
			w.fail("%s built unasked from less than %s holds", h.name, other.name)
		}
	}
	g.built = true
	w.install(h, build.Generation, g.raftState)
}

func (w *world) install(h *host, generation plan.Generation, state raftState) {
	if w.usedIDs[h.offer] {
		w.fail("a new disk on %s took the old ID %s", h.name, h.offer)
	}
	w.usedIDs[h.offer] = true
	h.disk = disk{state: plan.Intact, id: h.offer, generation: generation, raftState: state}
	h.offer = w.newID()
}

// lead applies the actions that only a leader may take.
func (w *world) lead(h *host, action plan.Action) {
	if w.leaderOf(h) != h {
		w.fail("%s does not lead, yet would %s", h.name, action)
	}
	g := w.groups[h.disk.generation.ClusterID]
	members := slices.Clone(g.members)
	at := func(m plan.Member) int {
		return slices.IndexFunc(members, func(other plan.Member) bool { return other.ID == m.ID })
	}
	mustBeFree := func(urls []string) {
		if slices.ContainsFunc(members, func(m plan.Member) bool { return slices.Equal(m.PeerURLs, urls) }) {
			w.fail("etcd would refuse to %s: the URL is taken", action)
		}
	}

	switch a := action.(type) {
	case plan.HandOver:
		g.leader = a.To.ID
	case plan.AddLearner:
		mustBeFree(a.Member.PeerURLs)
		members = append(members, a.Member)
	case plan.Promote:
		members[at(a.Member)].Learner = false
	case plan.Remove:
		members = slices.Delete(members, at(a.Member), at(a.Member)+1)
		g.removed = append(slices.Clone(g.removed), a.Member.ID)
	case plan.Readdress:
		mustBeFree(a.PeerURLs)
		members[at(a.Member)].PeerURLs, members[at(a.Member)].Address = a.PeerURLs, addressIn(a.PeerURLs)
	default:
		w.fail("the world cannot %s", action)
	}
	slices.SortStableFunc(members, func(a, b plan.Member) int { return strings.Compare(a.Address, b.Address) })
	g.members = members
	g.index++

	w.runRaft()
	if !slices.ContainsFunc(w.sorted(), w.canLead) {
		w.fail("it cost the quorum to %s", action)
	}
}
