package model

import "time"

// Pace is how promptly a running member works, by its own clock. Members judge each other by it (rule 18).
type Pace struct {
	// Waiting is how long it has been without an answer to its own linearizable read.
	// It stays zero until it has had a first one.
	Waiting time.Duration `json:"waiting,omitempty"`
	// Read is the longest that such a read has taken in the last second.
	Read time.Duration `json:"read,omitempty"`
	// SinceLate is the time since one last waited for an election timeout.
	SinceLate time.Duration `json:"since_late,omitempty"`
	// Sync is what a sync of its WAL took in the last seconds that had any; zero if there were too few.
	Sync time.Duration `json:"sync,omitempty"`
	// Syncing is how long a sync of its files has not returned.
	Syncing time.Duration `json:"syncing,omitempty"`
	// Unheard is how many followers have sent this leader nothing for some heartbeats.
	Unheard int `json:"unheard,omitempty"`
}

// Slowest is the longest of its present and recent waits.
func (p Pace) Slowest() time.Duration { return max(p.Waiting, p.Read, p.Sync, p.Syncing) }
