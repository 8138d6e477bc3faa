package plan

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// stepBlank decides for a blank host.
func stepBlank(o Observation) Decision {
	decision := joinOrCreate(o)
	// Its list may be stale and name a stranger, so it first listens for a cluster that counts on it.
	if view, ok := o.bestView(); ok && o.Self.CalledAsEtcd() && o.Listened && decision.State != Conflict {
		decision.Joins = view.Generation.ClusterID
	}
	return decision
}

func joinOrCreate(o Observation) Decision {
	view, ok := o.bestView()
	if ok && len(o.runningConflicting(view)) > 0 {
		return Decision{Verdict: conflict(view, o.runningConflicting(view))}
	}
	if step, added := o.joinAsAdded(); added {
		return step
	}
	if !ok {
		return create(o)
	}
	nextID := o.Self.NextID
	if view.HasRetired(nextID) {
		return do(StateRetired, Retire{}, "an operator removed this host")
	}
	if view.HasRemoved(nextID) {
		return do(Joining, Abort{}, "its member was removed before it had copied the data")
	}
	if source, ok := o.sourceAmong(o.others()); ok {
		return o.copyFrom(Joining, source, "the cluster has added this host")
	}

	if !o.mayHaveData(o.Self) {
		return wait(Joining, "add "+o.Self.Address+" to the roster of a member",
			"auth is on and peers have no certificates, so only a host that a member lists may join, and none lists this one")
	}
	if o.keptOut(view, o.Self) {
		return wait(StateRetired, "to bring it back, run `etcdctl member add`", "a person removed the member at %s", o.Self.Address)
	}
	if m, ok := first(view.Members, func(m model.Member) bool { return m.Address == o.Self.Address && m.IsPersonsLearner() }); ok {
		return wait(Joining, "run `etcdctl member remove "+m.ID.String()+"`, and add it again",
			"this host is blank, and only a person replaces the learner that a person added here")
	}
	c := o.cluster(view)
	if c.isSpare(o.Self) {
		return Decision{Verdict: c.verdict(), Spare: true}
	}
	if !view.Ready {
		return Decision{Verdict: c.withoutQuorum()}
	}
	if step := c.nextChange(); step != nil && step.Action == nil {
		return wait(Joining, step.Advice, "this host is blank and waits to be added: %s", step.Reason)
	}
	return wait(Joining, "if this lasts, check that the leader can reach this host's peer port",
		"this host is blank and waits for %s to add it", view.Address)
}

// copyFrom does not fill a disk with a copy that cannot fit.
func (o Observation) copyFrom(state State, source *model.Report, why string) Decision {
	if lack := lacksRoom(o.Self, source.DatabaseSize()); lack != "" {
		return wait(state, "make room there; it then goes on by itself", "%s %s", o.Self.Address, lack)
	}
	return do(state, Copy{From: source, As: o.Self.NextID}, "%s", why)
}

// sourceAmong finds a running member that has applied the addition of this host's next member ID.
func (o Observation) sourceAmong(hosts []*model.Report) (*model.Report, bool) {
	sources := filter(hosts, func(r *model.Report) bool {
		return r.Running && r.Lists(o.Self.NextID) && o.host(r.Address).Reachable
	})
	if leader, ok := first(sources, (*model.Report).Leads); ok {
		return leader, true
	}
	return first(sources, func(*model.Report) bool { return true })
}

// bestView picks the peer that knows most about the cluster's membership.
func (o Observation) bestView() (*model.Report, bool) {
	holders := filter(o.others(), (*model.Report).HoldsData)
	if len(holders) == 0 {
		return nil, false
	}
	return mostAuthoritative(holders), true
}

// mostAuthoritative picks among views. Removals only accumulate, so more of them is newer.
func mostAuthoritative(views []*model.Report) *model.Report {
	rank := func(r *model.Report) []uint64 {
		return []uint64{
			r.Generation.Number, bit(r.Leads()), bit(r.Ready), bit(r.Disk == model.Intact),
			uint64(len(r.Removed)), uint64(len(r.Members)), uint64(len(r.Voters())), bit(r.Running),
		}
	}
	return slices.MaxFunc(views, func(a, b *model.Report) int { return slices.Compare(rank(a), rank(b)) })
}

func (o Observation) runningConflicting(view *model.Report) []*model.Report {
	return filter(o.conflicting(view), func(r *model.Report) bool { return r.Running })
}
