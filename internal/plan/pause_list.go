package plan

import (
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Pauses are all that this host has heard of (rule 20). A resume ends only those that it has
// seen, so no order among commands is needed. Both lists are replaced, never changed.
type Pauses struct{ Known, Stored []model.StoredPause }

// LoadPauses drops what has run out. If this host's clock is wrong about that, the others tell it again.
func LoadPauses(stored []model.StoredPause, now time.Time) (p Pauses) {
	for _, pause := range stored {
		// A clock that has been set back makes no pause longer than it was.
		if left := min(pause.Until.Sub(now), pause.Until.Sub(pause.From)); left > 0 {
			p.Known = append(p.Known, model.StoredPause{ID: pause.ID, From: now, Until: now.Add(left), Ended: pause.Ended})
		}
	}
	p.Stored = p.Known
	return p
}

// Take also keeps what has run out, so that a peer whose timer is a moment behind cannot revive it.
func (p *Pauses) Take(heard []model.Pause, now time.Time) (changed bool) {
	known := slices.Clone(p.Known)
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
	changed = !slices.Equal(known, p.Known)
	p.Known = known
	return changed
}

// Report has the pauses as they are told to other hosts.
func (p *Pauses) Report(now time.Time) (report []model.Pause) {
	for _, pause := range p.Known {
		if left := pause.Until.Sub(now); left > 0 {
			report = append(report, model.Pause{ID: pause.ID, Left: left, Ended: pause.Ended, Stored: slices.Contains(p.Stored, pause)})
		}
	}
	return report
}
