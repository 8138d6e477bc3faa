package plan

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// A person's `etcdctl member add` stands: the host joins under the ID that etcd gave (rule 15).

// isOwnPlace reports whether a person has added this host as that member, which has never run.
func (o Observation) isOwnPlace(m model.Member) bool {
	shared := slices.ContainsFunc(m.PeerURLs, func(url string) bool { return slices.Contains(o.Self.PeerURLs, url) })
	return m.Unstarted && (shared || m.Address == o.Self.Address)
}

// memberships returns what each running etcd in reach has applied, with or without an agent.
func (o Observation) memberships() []model.Membership {
	running := filter(o.others(), func(r *model.Report) bool { return r.Running })
	return append(each(running, func(r *model.Report) model.Membership {
		return model.Membership{Address: r.Address, ClusterID: r.Generation.ClusterID, Members: r.Members}
	}), o.StockMemberships...)
}

// joinAsAdded decides for a blank host that a person has added, if this is one.
func (o Observation) joinAsAdded() (Decision, bool) {
	memberships := o.memberships()
	told, ok := first(memberships, func(s model.Membership) bool { return slices.ContainsFunc(s.Members, o.isOwnPlace) })
	if !ok {
		return Decision{}, false
	}
	m, _ := first(told.Members, o.isOwnPlace)
	memberships = filter(memberships, func(s model.Membership) bool { return s.ClusterID == told.ClusterID })
	if old, ok := first(memberships, func(s model.Membership) bool { return s.Version != "" && model.OlderThan(s.Version, oldestPeer) }); ok {
		return wait(Waiting, "first upgrade every member to 3.5", "%s runs etcd %s, which etcd 3.7 would crash", old.Address, old.Version), true
	}

	// The member may have run after all, on a disk that is gone, and then its ID is spent (rule 2).
	spent := func(s model.Membership) bool {
		return slices.ContainsFunc(s.Members, func(other model.Member) bool { return other.ID == m.ID && !other.Unstarted })
	}
	if slices.ContainsFunc(memberships, spent) || slices.ContainsFunc(o.others(), func(r *model.Report) bool { return r.ID == m.ID || r.HasRemoved(m.ID) }) {
		return Decision{}, false
	}
	others := filter(told.Members, func(other model.Member) bool { return other.ID != m.ID && !other.Learner && !other.Unstarted })
	if len(memberships) < quorum(len(others)) {
		return wait(Joining, "start the other members, and let this host reach their peer port",
			"a person added this host as member %s, but too few of %s answer to show that it has never run", m.ID, memberAddresses(others)), true
	}

	generation := model.Generation{ClusterID: told.ClusterID}
	if r, ok := first(o.others(), func(r *model.Report) bool { return r.Generation.ClusterID == told.ClusterID && r.Generation.Known() }); ok {
		generation = r.Generation
	}
	return do(Joining, Join{Generation: generation, As: m.ID}, "a person added this host"), true
}

// awaitsData reports whether a host has joined so, and has yet to hear from the leader.
func awaitsData(r *model.Report) bool { return r.Disk == model.Intact && len(r.Members) == 0 }

// managed returns the members that the agents look after.
func (c cluster) managed() []model.Member {
	if !slices.ContainsFunc(c.view.Members, model.Member.IsPersonsLearner) {
		return slices.Clip(c.view.Members)
	}
	return slices.DeleteFunc(slices.Clone(c.view.Members), model.Member.IsPersonsLearner)
}

func (c cluster) learnerWarnings() (warnings []string) {
	for _, m := range filter(c.view.Members, model.Member.IsPersonsLearner) {
		if problem := c.problem(m); problem != "" {
			warnings = append(warnings, "the learner at "+m.Address+", which a person added, "+problem)
		}
	}
	return warnings
}
