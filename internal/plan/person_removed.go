package plan

import (
	"cmp"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Called as etcd, a host that a person removed stays out, and one that an agent removed
// returns (rule 15). etcd does not say which it was. So the members record each removal
// by an agent before it is made, and take every other for a person's.

func (o Observation) tracksRemovals() bool {
	return slices.ContainsFunc(o.everyone(), (*model.Report).CalledAsEtcd)
}

// removals merges all that the hosts of view's cluster know, sorted by member.
func (o Observation) removals(view *model.Report) []model.Removal {
	var known []model.Removal
	for _, r := range o.everyone() {
		if (len(r.Removals) > 0 || r.Replacing.Member != 0) && (r == view || relationOf(view, r) == sameCluster) {
			known = append(append(known, r.Removals...), r.Replacing)
		}
	}
	if view == o.Self {
		for _, m := range o.Former {
			known = append(known, model.Removal{Member: m.ID, Address: m.Address})
		}
	}
	slices.SortStableFunc(known, func(a, b model.Removal) int {
		return cmp.Or(cmp.Compare(a.Member, b.Member), cmp.Compare(a.Address, b.Address))
	})

	var merged []model.Removal
	for _, r := range filter(known, func(r model.Removal) bool { return r.Member != 0 }) {
		if len(merged) == 0 || merged[len(merged)-1].Member != r.Member {
			merged = append(merged, r)
		}
		last := &merged[len(merged)-1]
		last.ByAgent = last.ByAgent || r.ByAgent
		last.Refilled = last.Refilled || r.Refilled || view.Ready && !view.Lists(r.Member) && view.HasMemberAt(last.Address)
	}
	return merged
}

func hasOpenRemoval(removals []model.Removal, address string, byAgent bool) bool {
	return slices.ContainsFunc(removals, func(r model.Removal) bool { return r.Address == address && r.ByAgent == byAgent && !r.Refilled })
}

// Expected returns the addresses at which a host may still replace a member that an agent removed.
func Expected(r *model.Report) []string {
	open := filter(r.Removals, func(removal model.Removal) bool { return removal.ByAgent && !removal.Refilled })
	return each(open, func(removal model.Removal) string { return removal.Address })
}

// keptOut reports whether only a person may add a host to view's cluster.
func (o Observation) keptOut(view, host *model.Report) bool {
	return host.CalledAsEtcd() && !view.HasMemberAt(host.Address) && hasOpenRemoval(o.removals(view), host.Address, false)
}

// awaitRecordOfRemoval holds an agent's removal back until every member that could lead next knows whose it is.
func (c cluster) awaitRecordOfRemoval(m model.Member) *Decision {
	if !c.tracksRemovals() || c.retired(m) {
		return nil
	}
	unaware := filter(append(c.related(c.view, sameCluster), c.view), func(r *model.Report) bool {
		return r.Ready && !r.Vanished && !slices.ContainsFunc(r.Removals, func(known model.Removal) bool { return known.Member == m.ID && known.ByAgent })
	})
	if len(unaware) == 0 {
		return nil
	}
	step := wait(Degraded, "if this lasts, check that their disks are writable", "waiting for %s to record that %s is to be replaced", addresses(unaware), m.Address)
	step.Replacing = model.Removal{Member: m.ID, Address: m.Address, ByAgent: true}
	return &step
}

// removalsAtSeed has the members that take no part in a recovery count as removed by an agent.
func (o Observation) removalsAtSeed(voters []model.Member, hosts []*model.Report) (removals []model.Removal) {
	if !o.tracksRemovals() {
		return nil
	}
	add := func(r model.Removal) {
		taken := slices.ContainsFunc(voters, func(m model.Member) bool { return m.Address == r.Address })
		if !taken && !r.Refilled && !slices.ContainsFunc(removals, func(other model.Removal) bool { return other.Address == r.Address }) {
			removals = append(removals, r)
		}
	}
	for _, host := range hosts {
		for _, r := range host.Removals {
			add(r)
		}
	}
	for _, host := range hosts {
		for _, m := range host.Members {
			add(model.Removal{Member: m.ID, Address: m.Address, ByAgent: true})
		}
	}
	return removals
}

// exitAsRemoved ends a member that a person has removed, as stock etcd ends.
func (o Observation) exitAsRemoved() (Decision, bool) {
	self := o.Self
	removed := o.wasRemoved() || o.EndedByItself && len(o.related(self, sameCluster)) == 0
	if !self.CalledAsEtcd() || !removed || slices.Contains(o.retirements(), self.ID) {
		return Decision{}, false
	}
	byAgent := slices.ContainsFunc(o.removals(self), func(r model.Removal) bool { return r.Member == self.ID && r.ByAgent })
	addedAgain := slices.ContainsFunc(o.related(self, sameCluster), func(r *model.Report) bool { return slices.ContainsFunc(r.Members, o.isOwnPlace) })
	return do(StateRetired, Exit{}, "a person removed member %s; to bring this host back, run `etcdctl member add` and start it again", self.ID), !byAgent && !addedAgain
}
