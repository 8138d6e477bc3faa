package sim

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// isSwap reports whether a removal is of a working voter with a zone.
func (w *World) isSwap(leader, leaver *host) bool {
	return leaver != nil && leaver.zone != "" && leaver.leader == leader && !leaver.stuck()
}

// faultOfSwap holds a swap to rule 21: afterwards the cluster tolerates as many failures as a full one, and is better spread.
func (w *World) faultOfSwap(leader, leaver *host) string {
	working := w.workingVoters(leader)
	voters := leader.disk.applied.voters() - 1
	switch {
	case voters < w.policy.MaxVoters:
		return "before its successor votes"
	case len(working)-1-(voters/2+1) < (voters-1)/2:
		return "after which the cluster tolerates fewer failures"
	case slices.ContainsFunc(working, func(h *host) bool { return inZone(working, h.zone) > inZone(working, leaver.zone) }):
		return "whose zone is not the most crowded"
	}
	w.Tally["zone swaps"]++
	return ""
}

func (w *World) workingVoters(leader *host) []*host {
	return slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return h.leader != leader || !leader.disk.applied.votes(h.disk.id) })
}

func inZone(hosts []*host, zone string) (n int) {
	for _, h := range hosts {
		if h.zone == zone {
			n++
		}
	}
	return n
}

// checkSpread comes once all have healed: no spare could then even out the zones.
func (w *World) checkSpread(leader *host) {
	voters := w.workingVoters(leader)
	for _, spare := range w.hosts {
		if !spare.up || spare.disk.state != model.Blank || spare.zone == "" || inZone(voters, "") > 0 {
			continue
		}
		if i := slices.IndexFunc(voters, func(h *host) bool { return inZone(voters, h.zone) >= inZone(voters, spare.zone)+2 }); i >= 0 {
			violated("21", "zone %s stays crowded while %s waits in zone %s", voters[i].zone, spare.name, spare.zone)
		}
	}
}
