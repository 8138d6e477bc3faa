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

// pauses are all that this host has heard of (rule 20). A resume ends only those that it has
// seen, so no order among commands is needed. Both lists are replaced, never changed.
type pauses struct{ known, stored []model.StoredPause }

// load drops what has run out. If this host's clock is wrong about that, the others tell it again.
func (p *pauses) load(stored []model.StoredPause, now time.Time) {
	for _, pause := range stored {
		// A clock that has been set back makes no pause longer than it was.
		if left := min(pause.Until.Sub(now), pause.Until.Sub(pause.From)); left > 0 {
			p.known = append(p.known, model.StoredPause{ID: pause.ID, From: now, Until: now.Add(left), Ended: pause.Ended})
		}
	}
	p.stored = p.known
}

// take also keeps what has run out, so that a peer whose timer is a moment behind cannot revive it.
func (p *pauses) take(heard []model.Pause, now time.Time) (changed bool) {
	known := slices.Clone(p.known)
	for _, pause := range heard {
		if i := slices.IndexFunc(known, func(k model.StoredPause) bool { return k.ID == pause.ID }); i >= 0 {
			known[i].Ended = known[i].Ended || pause.Ended
		} else if pause.Left > 0 {
			known = append(known, model.StoredPause{ID: pause.ID, From: now, Until: now.Add(min(pause.Left, model.MaxPause)), Ended: pause.Ended})
		}
	}
	for len(known) > model.MaxPauses {
		over := max(0, slices.IndexFunc(known, func(k model.StoredPause) bool { return k.Ended || !k.Until.After(now) }))
		known = slices.Delete(known, over, over+1)
	}
	changed = !slices.Equal(known, p.known)
	p.known = known
	return changed
}

func (p *pauses) report(now time.Time) (report []model.Pause) {
	for _, pause := range p.known {
		if left := pause.Until.Sub(now); left > 0 {
			report = append(report, model.Pause{ID: pause.ID, Left: left, Ended: pause.Ended, Stored: slices.Contains(p.stored, pause)})
		}
	}
	return report
}

func (a *Agent) takePauses(heard []model.Pause) {
	var changed bool
	a.host.update(func() { changed = a.host.pauses.take(heard, a.host.Clock.Now()) })
	if changed {
		a.Wake()
	}
}

// StorePauses begins each Step, and must not be called during one. Until it works, this host's report shows that it has not.
func (a *Agent) StorePauses() {
	h := a.host
	var now pauses
	h.update(func() { now = h.pauses })
	if !slices.Equal(now.known, now.stored) && h.Disk.SavePauses(now.known) == nil {
		h.update(func() { h.pauses.stored = now.known })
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
