package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// longestPause is the longest that a schedule asks for.
const longestPause = 30 * time.Minute

// pause is `autoetcd pause` or, with no length, `autoetcd resume`.
func (w *World) pause(h *host, length time.Duration) {
	if !w.ask(h) {
		return
	}
	for _, other := range w.hosts {
		other.pausedUntil = time.Time{}
	}
	until := w.now.Add(length)
	h.agent.BeginPause(background, length)
	w.Tally["pauses asked"]++
	// A real host stores it in its next step, which the command waits for.
	for _, other := range w.hosts {
		if other.awake() && !other.stuck() && !other.step.begun {
			other.agent.StorePauses()
		}
	}
	w.rewire()
	w.catchUp()
	outcome := plan.OutcomeOfPause(h.agent.Observe())
	w.say("confirmed by %s", strings.Join(outcome.Stored, ", "))
	if len(outcome.Missing) > 0 {
		w.say("not by %s", strings.Join(outcome.Missing, ", "))
	}
	for _, other := range w.hosts {
		if other.up && slices.Contains(outcome.Stored, other.address) {
			other.pausedUntil = until
		}
	}
}

// checkPause holds a host that has confirmed a pause to rule 20, whatever restarts have come between.
func (w *World) checkPause(h *host, action plan.Action, paused bool) {
	if !paused {
		return
	}
	mayLeave := w.rosterKind == model.Ordinals || len(w.truth.askedOut) > 0
	switch action := action.(type) {
	case plan.Remove:
		if w.truth.askedOut[action.Member.ID] || w.rosterKind == model.Ordinals {
			return
		}
	case plan.TransferLeadership:
		if mayLeave && !action.ForSpeed && !action.KeepLeases {
			return
		}
	case plan.SavePromise:
		if action.Promise.Bootstrap.RequestID() != 0 {
			return
		}
	case plan.AddMember, plan.Promote, plan.UpdateMember, plan.SetAside, plan.MarkCorrupt, plan.Compact, plan.Defragment, plan.AcquireLock, plan.Disarm:
	default:
		return
	}
	violated("20", "%s has confirmed a pause, and yet went on to %s", h.name, action)
}
