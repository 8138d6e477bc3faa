package plan

import (
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
)

// scaledAway takes a member's own word if it can, since a pod that is told to
// stop reads its StatefulSet afresh.
func (c cluster) scaledAway(m model.Member) bool {
	if host, ok := c.owner(m); ok {
		return host.ScaledAway()
	}
	return c.view.Excludes(model.Ordinals, m.Address) && domain(m.Address) == domain(c.view.Roster[0])
}

func domain(address string) string {
	_, rest, _ := strings.Cut(address, ".")
	return rest
}

// removeScaledAway leaves the leader to the last, so that it transfers leadership only once.
func (c cluster) removeScaledAway() *Decision {
	leavers := filter(c.managed(), c.scaledAway)
	if len(leavers) == 0 {
		return nil
	}
	m, ok := first(leavers, func(m model.Member) bool { return m.ID != c.view.Leader && c.canSpare(m) })
	if !ok {
		m = leavers[0]
	}
	return c.remove(m, "its StatefulSet was scaled below it")
}

// MayExit reports whether a host that was told to stop can go. One that was
// scaled away stays until its removal has committed, which may need its vote.
func MayExit(o Observation) bool {
	return !o.Self.ScaledAway() || !o.Self.Running || o.wasRemoved()
}

func stepScaledAway(o Observation) Decision {
	return wait(StateRetired, "", "the StatefulSet has been scaled below %s", o.Self.Address)
}
