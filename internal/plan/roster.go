package plan

import (
	"slices"
	"strings"
)

// RosterKind says what it means for a host to be missing from a roster (rule 5).
type RosterKind string

const (
	// Listed hosts only ever add: being left out means nothing.
	Listed RosterKind = ""
	// Ordinals are a StatefulSet's: it has been scaled below the host.
	Ordinals RosterKind = "ordinals"
	// Nodes are those that a DaemonSet selects: the host's Node is gone.
	Nodes RosterKind = "nodes"
)

// excludes never holds for a roster that is out of date, nor for an empty one:
// scaling to zero removes nobody.
func (r *Report) excludes(kind RosterKind, address string) bool {
	return r.RosterKind == kind && r.RosterProblem == "" && len(r.Roster) > 0 && !slices.Contains(r.Roster, address)
}

func (r *Report) scaledAway() bool { return r.excludes(Ordinals, r.Address) }

// scaledAway takes a member's own word if it can, since a pod that is told to
// stop reads its StatefulSet afresh.
func (c cluster) scaledAway(m Member) bool {
	if host, ok := c.claimant(m); ok {
		return host.scaledAway()
	}
	return c.view.excludes(Ordinals, m.Address) && domain(m.Address) == domain(c.view.Roster[0])
}

func domain(address string) string {
	_, rest, _ := strings.Cut(address, ".")
	return rest
}

// removeScaledAway leaves the leader to the last, so that it hands over only once.
func (c cluster) removeScaledAway() *Decision {
	leavers := filter(c.view.Members, c.scaledAway)
	if len(leavers) == 0 {
		return nil
	}
	m, ok := first(leavers, func(m Member) bool { return m.ID != c.view.Leader && c.canSpare(m) })
	if !ok {
		m = leavers[0]
	}
	return c.remove(m, "its StatefulSet was scaled below it")
}

// MayExit reports whether a host that was told to stop can go. One that was
// scaled away stays until its removal has committed, which may need its vote.
func MayExit(o Observation) bool {
	return !o.Self.scaledAway() || !o.Self.Running || o.wasRemoved()
}

func awaitExit(o Observation) Decision {
	return wait(StateRetired, "", "the StatefulSet has been scaled below %s", o.Self.Address)
}
