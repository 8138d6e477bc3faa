package plan

import (
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// UnreachableSince holds when each unreachable member was first missed.
type UnreachableSince map[model.ID]time.Time

// Update returns who is unreachable as of an observation. It counts only while this
// host is ready: when it is the one that is cut off, it means nothing (rule 5).
func (s UnreachableSince) Update(o Observation) (now UnreachableSince) {
	for _, m := range o.Self.Members {
		if !o.Self.Ready || m.ID == o.Self.ID || (o.linked(m) || o.hears(m.ID)) && !o.hasStalled(m) {
			continue
		}
		if now == nil {
			now = UnreachableSince{}
		}
		since, known := s[m.ID]
		if !known {
			since = o.Now
		}
		now[m.ID] = since
	}
	return now
}

// hasStalled reports whether a member says that its disk has. It answers, but is of no more use than one that does not.
func (o Observation) hasStalled(m model.Member) bool {
	return slices.ContainsFunc(o.Peers, func(p model.Peer) bool { return p.Report != nil && p.Report.ID == m.ID && stalled(p.Report) })
}

// linked doubts a Raft link to a port that does not answer. etcd keeps its link to a
// host that has lost power, or is frozen, until TCP gives up some minutes later.
func (o Observation) linked(m model.Member) bool { return m.Linked && !o.host(m.Address).Off }

// hears counts the leader's word too, or a follower that alone misses a member would remove it on being elected.
func (o Observation) hears(id model.ID) bool {
	return slices.ContainsFunc(o.others(), func(r *model.Report) bool {
		m, _ := r.Member(id)
		return r.ID == id || r.NextID == id || r.ID == o.Self.Leader && m.Linked
	})
}

func (o Observation) unreachableFor(m model.Member, limit time.Duration) bool {
	since, unreachable := o.UnreachableSince[m.ID]
	return unreachable && o.Now.Sub(since) >= limit
}
