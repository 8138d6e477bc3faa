package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Generation is one unbroken Raft history. Each has its own etcd cluster ID.
type Generation struct {
	ClusterID ID `json:"cluster_id"`
	// Lineage and Number are unknown, and empty, when the record has been lost
	// or the data comes from stock etcd.
	Lineage string `json:"lineage,omitempty"`
	Number  uint64 `json:"number,omitempty"`
	// Forks lists the ancestors, the parent first.
	Forks []Fork `json:"forks,omitempty"`
	// Order is the one that began this generation. Loss says what may have been lost if none did.
	Order ID     `json:"order,omitempty"`
	Loss  string `json:"loss,omitempty"`
	// Token is a hash of the cluster's --initial-cluster-token, if it was given one.
	Token string `json:"token,omitempty"`
}

// Fork is the point at which a generation was left for its child.
type Fork struct {
	ClusterID ID       `json:"cluster_id"`
	Position  Position `json:"position"`
}

// Position is a point in a generation's history.
type Position struct {
	Term     uint64 `json:"term,omitempty"`
	Index    uint64 `json:"index,omitempty"`
	Revision int64  `json:"revision,omitempty"`
}

// firstPosition is where the log of a new generation begins.
var firstPosition = Position{Term: 1, Index: 1}

// before orders logs as Raft does when it votes.
func (p Position) before(other Position) bool {
	return cmp.Or(cmp.Compare(p.Term, other.Term), cmp.Compare(p.Index, other.Index)) < 0
}

// outlivedAt reports whether a log of the parent that ends there may have writes that the child lacks.
// A later term counts too: its entries may have replaced a longer tail.
func (f Fork) outlivedAt(end Position) bool {
	return end.Index > f.Position.Index || end.Term > f.Position.Term
}

// Head is where a copy of a generation ends, on a disk or in the backup.
type Head struct {
	Generation Generation `json:"generation"`
	Position   Position   `json:"position"`
	// Time and Voters are known for a backup. Time is by another clock, so it is only ever shown.
	Time   time.Time `json:"time,omitzero"`
	Voters []string  `json:"voters,omitempty"`
}

// compare orders copies by generation, and then as Raft does. A lost record can
// give one generation two numbers.
func (h Head) compare(other Head) int {
	if h.Generation.ClusterID == other.Generation.ClusterID {
		other.Generation = h.Generation
	}
	rank := func(h Head) []uint64 { return []uint64{h.Generation.Number, h.Position.Term, h.Position.Index} }
	return slices.Compare(rank(h), rank(other))
}

// contains reports whether another copy has no write that this one lacks, or has left behind on purpose.
func (h Head) contains(other Head) bool {
	if fork, ok := h.Generation.forkFrom(other.Generation); ok {
		return !fork.outlivedAt(other.Position)
	}
	return h.Generation.ClusterID == other.Generation.ClusterID && !h.Position.before(other.Position)
}

func (g Generation) known() bool { return g.Lineage != "" }

func (g Generation) forkFrom(ancestor Generation) (Fork, bool) {
	return first(g.Forks, func(f Fork) bool { return f.ClusterID == ancestor.ClusterID })
}

func (g Generation) descendsFrom(ancestor Generation) bool {
	_, ok := g.forkFrom(ancestor)
	return ok
}

func (g Generation) String() string {
	if !g.known() {
		return fmt.Sprintf("cluster ID %s", g.ClusterID)
	}
	return fmt.Sprintf("cluster ID %s, generation %d", g.ClusterID, g.Number)
}

// kinship is how another host's data relates to ours.
type kinship int

const (
	nothing    kinship = iota // it has no data, or none that can be identified
	fellow                    // another member of our generation
	ancestor                  // its generation came before ours
	descendant                // its generation came after ours
	stranger                  // histories that must never merge (rule 7)
)

func (r *Report) kinshipOf(other *Report) kinship {
	mine, theirs := r.Generation, other.Generation
	if !other.HoldsData() || theirs.ClusterID == 0 || mine.ClusterID == 0 {
		return nothing
	}
	if mine.descendsFrom(theirs) {
		return ancestor
	}
	if theirs.descendsFrom(mine) {
		return descendant
	}
	unreadable := r.ID == 0 || other.ID == 0
	if mine.ClusterID == theirs.ClusterID && (unreadable || r.ID != other.ID && r.acquaintedWith(other)) {
		return fellow
	}
	return stranger
}

// acquaintedWith guards against stock etcd's cluster IDs, which are a hash of
// its flags and so can be equal for unrelated data (rule 8).
func (r *Report) acquaintedWith(other *Report) bool {
	if r.Generation.known() && r.Generation.Lineage == other.Generation.Lineage {
		return true
	}
	return r.lists(other.ID) || r.removed(other.ID) || other.lists(r.ID) || other.removed(r.ID)
}

// kin returns the hosts whose data relates to view's in the given way.
func (o Observation) kin(view *Report, k kinship) []*Report {
	return filter(o.everyone(), func(r *Report) bool {
		return r.Address != view.Address && view.kinshipOf(r) == k
	})
}

// rivals returns the hosts whose data conflicts with view's. An ancestor that
// still serves is one: it is taking writes that view's generation will not see.
func (o Observation) rivals(view *Report) []*Report {
	serving := filter(o.kin(view, ancestor), func(r *Report) bool { return r.Ready })
	return slices.Concat(o.kin(view, stranger), serving)
}

// conflict describes histories that only an operator can choose between.
func conflict(view *Report, rivals []*Report) Verdict {
	holds := func(r *Report) string {
		if r.ID == view.ID && r.Generation.ClusterID == view.Generation.ClusterID {
			return fmt.Sprintf("%s holds data with the same member ID %s", r.Address, r.ID)
		}
		return fmt.Sprintf("%s holds %s", r.Address, r.Generation)
	}
	return Verdict{
		State:  Conflict,
		Reason: fmt.Sprintf("histories differ and never merge: %s holds %s, but %s", view.Address, view.Generation, list(each(rivals, holds))),
		Advice: "choose the data to keep, and run `autoetcd recover --keep ADDRESS`; or empty the data directory of a stray host",
	}
}
