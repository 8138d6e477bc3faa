package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// pauseTimeout is how long `pause` and `resume` wait for the hosts that answer to store them.
const pauseTimeout = 5 * time.Second

func (a *Agent) takePauses(heard []model.Pause) {
	var changed bool
	a.host.update(func() { changed = a.host.pauses.Take(heard, a.host.Clock.Now()) })
	if changed {
		a.Wake()
	}
}

// StorePauses begins each Step, and must not be called during one. Until it works, this host's report shows that it has not.
func (a *Agent) StorePauses() {
	h := a.host
	var now plan.Pauses
	h.update(func() { now = h.pauses })
	if !slices.Equal(now.Known, now.Stored) && h.Disk.SavePauses(now.Known) == nil {
		h.update(func() { h.pauses.Stored = now.Known })
	}
}

// BeginPause ends every pause that the hosts in reach know of and, unless length is zero, begins one.
func (a *Agent) BeginPause(ctx context.Context, length time.Duration) (wasPaused bool) {
	a.Refresh(ctx)
	self := a.Report()
	wasPaused = self.PausedFor() > 0
	for i := range self.Pauses {
		self.Pauses[i].Ended = true
	}
	if length > 0 {
		self.Pauses = append(self.Pauses, model.Pause{ID: a.host.Clock.NewID(), Left: length})
		a.journal.noteCommand(fmt.Sprint("pause for ", length))
	} else if wasPaused {
		a.journal.noteCommand("resume")
	}
	a.takePauses(self.Pauses)
	a.Refresh(ctx)
	return wasPaused
}

// Pause is BeginPause, and waits for the hosts that answer to store it.
func (a *Agent) Pause(ctx context.Context, length time.Duration) (outcome model.PauseOutcome, _ error) {
	if length < 0 || length > model.MaxPause {
		return outcome, fmt.Errorf("a pause lasts at most %s", model.MaxPause)
	}
	wasPaused := a.BeginPause(ctx, length)
	ctx, cancel := context.WithTimeout(ctx, pauseTimeout)
	defer cancel()
	_ = a.Await(ctx, func(o plan.Observation) bool {
		outcome = plan.OutcomeOfPause(o)
		return !outcome.Unstored
	}) // the outcome names those that have not
	outcome.WasPaused = wasPaused
	return outcome, nil
}
