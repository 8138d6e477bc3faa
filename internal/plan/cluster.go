package plan

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// cluster sets one host's view of the Raft membership beside what the hosts
// themselves say. The view is this host's own while it runs etcd.
type cluster struct {
	Observation
	view  *model.Report
	hosts []*model.Report
}

func (o Observation) cluster(view *model.Report) cluster { return cluster{o, view, o.everyone()} }

// owner finds the host that has a member's identity, or is copying the data
// to take it. The disk is the identity; an address only locates it (rule 3).
func (c cluster) owner(m model.Member) (*model.Report, bool) {
	var found *model.Report
	for _, r := range c.hosts {
		holds := r.Disk == model.Intact && r.ID == m.ID && r.Generation.ClusterID == c.view.Generation.ClusterID
		switch {
		case !holds && r.NextID != m.ID:
		case r.Address == m.Address: // of two copies of one disk, the one in place is the member
			return r, true
		case found == nil || r.Running && !found.Running:
			found = r
		}
	}
	return found, found != nil
}

func (c cluster) owned(m model.Member) bool {
	_, ok := c.owner(m)
	return ok
}

func (c cluster) ready(m model.Member) bool {
	host, ok := c.owner(m)
	return ok && host.Ready
}

// lost returns how a member's disk is known to be gone. No answer proves nothing
// (rule 5): its host must answer, and no host may have its ID.
func (c cluster) lost(m model.Member) (model.Disk, bool) {
	host := c.host(m.Address)
	if c.owned(m) || !host.Answers() {
		return "", false
	}
	if relationOf(c.view, host.Report) == ancestor && !host.Report.Ready {
		return "of an earlier generation", true
	}
	return host.Report.Disk, host.Report.Disk == model.Blank && !m.Unstarted || host.Report.Disk == model.Damaged
}

func (c cluster) isLost(m model.Member) bool {
	_, lost := c.lost(m)
	return lost
}

// agentless reports whether a member speaks Raft while no agent speaks for it:
// it is a stock etcd, or an older release of autoetcd.
func (c cluster) agentless(m model.Member) bool {
	return c.linked(m) && !c.owned(m) && c.host(m.Address).Report == nil
}

func (c cluster) readyVotersBut(id model.ID) int {
	return len(filter(c.view.Voters(), func(m model.Member) bool { return m.ID != id && c.ready(m) }))
}

// canSpare reports whether a quorum is left once a member is removed.
func (c cluster) canSpare(m model.Member) bool {
	if m.Learner {
		return true
	}
	working := filter(c.view.Voters(), func(v model.Member) bool { return v.ID != m.ID && (c.ready(v) || c.agentless(v)) })
	return len(working) >= quorum(len(c.view.Voters())-1)
}

// candidates returns the blank hosts that want to be added, those of the best zone first. An old member at
// a host's address goes first: once the host has data, it no longer proves that member lost.
func (c cluster) candidates() []*model.Report {
	candidates := filter(c.hosts, func(r *model.Report) bool {
		used := c.view.Lists(r.NextID) || c.view.HasRemoved(r.NextID) || c.view.HasRetired(r.NextID)
		listed := c.view.HasMemberAt(r.Address)
		willing := !r.CalledAsEtcd() || r.Joins == c.view.Generation.ClusterID || expects(c.view, r.Address)
		return r.Disk == model.Blank && willing && r.NextID != 0 && r.Promise == nil && !used && !listed && !r.ScaledAway() && c.host(r.Address).Reachable && c.admits(r)
	})
	slices.SortFunc(candidates, byAddress)
	if len(candidates) > 1 && c.hasZones() {
		slices.SortStableFunc(candidates, byNeedOfZone(c.workingZones()))
	}
	return candidates
}

// isSpare reports whether a blank host must wait until a member leaves.
func (c cluster) isSpare(host *model.Report) bool {
	returning := slices.ContainsFunc(c.view.Members, func(m model.Member) bool {
		return m.ID == host.NextID || c.isLost(m) && m.Address == host.Address
	})
	return !returning && len(c.managed()) >= c.Policy.MaxVoters
}
