package model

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
	// RequestID is the one that began this generation. Loss says what may have been lost if none did.
	RequestID ID     `json:"request_id,omitempty"`
	Loss      string `json:"loss,omitempty"`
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

// Head is where a copy of a generation ends, on a disk or in the backup.
type Head struct {
	Generation Generation `json:"generation"`
	Position   Position   `json:"position"`
	// Time and Voters are known for a backup. Time is by another clock, so it is only ever shown.
	Time   time.Time `json:"time,omitzero"`
	Voters []string  `json:"voters,omitempty"`
}

// RevisionJump is how far a new generation's revision lies above every earlier
// one, so that no cache mistakes the new history for the old.
const RevisionJump = 1_000_000_000

// Before orders logs as Raft does when it votes.
func (p Position) Before(other Position) bool {
	return cmp.Or(cmp.Compare(p.Term, other.Term), cmp.Compare(p.Index, other.Index)) < 0
}

// OutlivedAt reports whether a log of the parent that ends there may have writes that the child lacks.
// A later term counts too: its entries may have replaced a longer tail.
func (f Fork) OutlivedAt(end Position) bool {
	return end.Index > f.Position.Index || end.Term > f.Position.Term
}

// Compare orders copies by generation, and then as Raft does. A lost record can
// give one generation two numbers.
func (h Head) Compare(other Head) int {
	if h.Generation.ClusterID == other.Generation.ClusterID {
		other.Generation = h.Generation
	}
	rank := func(h Head) []uint64 { return []uint64{h.Generation.Number, h.Position.Term, h.Position.Index} }
	return slices.Compare(rank(h), rank(other))
}

// Contains reports whether another copy has no write that this one lacks, or has left behind on purpose.
func (h Head) Contains(other Head) bool {
	if fork, ok := h.Generation.ForkFrom(other.Generation); ok {
		return !fork.OutlivedAt(other.Position)
	}
	return h.Generation.ClusterID == other.Generation.ClusterID && !h.Position.Before(other.Position)
}

// Known is false if only the cluster ID is.
func (g Generation) Known() bool { return g.Lineage != "" }

// ForkFrom returns the point at which an ancestor was left.
func (g Generation) ForkFrom(ancestor Generation) (Fork, bool) {
	return find(g.Forks, func(f Fork) bool { return f.ClusterID == ancestor.ClusterID })
}

// DescendsFrom reports whether the other is among its ancestors.
func (g Generation) DescendsFrom(ancestor Generation) bool {
	_, ok := g.ForkFrom(ancestor)
	return ok
}

func (g Generation) String() string {
	if !g.Known() {
		return fmt.Sprintf("cluster ID %s", g.ClusterID)
	}
	return fmt.Sprintf("cluster ID %s, generation %d", g.ClusterID, g.Number)
}
