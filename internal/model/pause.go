package model

import "time"

// The limits of a pause, and of how many a host keeps.
const (
	MaxPause  = 7 * 24 * time.Hour
	MaxPauses = 32
)

// Pause is one `autoetcd pause`, as the hosts pass it on (rule 20).
type Pause struct {
	ID ID `json:"id"`
	// Left is how long it has to run. Hosts tell each other no times, since their clocks may differ.
	Left time.Duration `json:"left"`
	// Ended means that a resume, or a later pause, has ended it early.
	Ended bool `json:"ended,omitempty"`
	// Stored means that it is on the reporting host's disk as it is here.
	Stored bool `json:"stored,omitempty"`
}

// StoredPause is a pause as one host keeps it, by its own clock.
type StoredPause struct {
	ID    ID        `json:"id"`
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	Ended bool      `json:"ended,omitempty"`
}

// PauseOutcome says how far a pause or a resume has spread.
type PauseOutcome struct {
	// WasPaused means that a pause was in force before.
	WasPaused bool `json:"was_paused"`
	// Stored are the addresses of the hosts that have it on their disks, and Missing describes the others.
	Stored  []string `json:"stored"`
	Missing []string `json:"missing"`
	// Unstored means that one of those answers, so that it may act against the command after a restart.
	Unstored bool `json:"unstored"`
}

// PausedFor is how long this host still holds back unasked changes; zero if it does not.
func (r *Report) PausedFor() (left time.Duration) {
	for _, p := range r.Pauses {
		if !p.Ended {
			left = max(left, p.Left)
		}
	}
	return left
}
