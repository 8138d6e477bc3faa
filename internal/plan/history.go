package plan

import (
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// firstPosition is where the log of a new generation begins.
var firstPosition = model.Position{Term: 1, Index: 1}

// relation is how another host's data relates to ours.
type relation int

const (
	unknown     relation = iota // it has no data, or none that can be identified
	sameCluster                 // another member of our generation
	ancestor                    // its generation came before ours
	descendant                  // its generation came after ours
	foreign                     // histories that must never merge (rule 7)
)

func relationOf(r *model.Report, other *model.Report) relation {
	mine, theirs := r.Generation, other.Generation
	if !other.HoldsData() || theirs.ClusterID == 0 || mine.ClusterID == 0 {
		return unknown
	}
	if mine.DescendsFrom(theirs) {
		return ancestor
	}
	if theirs.DescendsFrom(mine) {
		return descendant
	}
	unreadable := r.ID == 0 || other.ID == 0
	if mine.ClusterID == theirs.ClusterID && (unreadable || r.ID != other.ID && acquainted(r, other)) {
		return sameCluster
	}
	return foreign
}

// acquainted guards against stock etcd's cluster IDs, which are a hash of
// its flags and so can be equal for unrelated data (rule 8).
func acquainted(r *model.Report, other *model.Report) bool {
	if r.Generation.Known() && r.Generation.Lineage == other.Generation.Lineage {
		return true
	}
	return r.Lists(other.ID) || r.HasRemoved(other.ID) || other.Lists(r.ID) || other.HasRemoved(r.ID)
}

// related returns the hosts whose data relates to view's in the given way.
func (o Observation) related(view *model.Report, k relation) []*model.Report {
	return filter(o.everyone(), func(r *model.Report) bool {
		return r.Address != view.Address && relationOf(view, r) == k
	})
}

// conflicting returns the hosts whose data conflicts with view's. An ancestor that
// still serves is one: it is taking writes that view's generation will not see.
func (o Observation) conflicting(view *model.Report) []*model.Report {
	serving := filter(o.related(view, ancestor), func(r *model.Report) bool { return r.Ready })
	return slices.Concat(o.related(view, foreign), serving)
}

// conflict describes histories that only an operator can choose between.
func conflict(view *model.Report, conflicting []*model.Report) Verdict {
	holds := func(r *model.Report) string {
		if r.ID == view.ID && r.Generation.ClusterID == view.Generation.ClusterID {
			return fmt.Sprintf("%s holds data with the same member ID %s", r.Address, r.ID)
		}
		return fmt.Sprintf("%s holds %s", r.Address, r.Generation)
	}
	return Verdict{
		State:  Conflict,
		Reason: fmt.Sprintf("histories differ and never merge: %s holds %s, but %s", view.Address, view.Generation, list(each(conflicting, holds))),
		Advice: "choose the data to keep, and run `autoetcd recover --keep ADDRESS`; or empty the data directory of a stray host",
	}
}
