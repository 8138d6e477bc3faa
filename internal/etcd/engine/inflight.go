package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// dropGrace is how long a request from before a leader change may still take,
// once the new leader has committed.
const dropGrace = 10 * time.Millisecond

// inFlight groups the requests that were proposed to one leader. If it dies or steps
// down they may be dropped in silence, and etcd would let them wait seven seconds.
type inFlight struct {
	now atomic.Pointer[epoch]

	mu sync.Mutex
	// past are the epochs whose requests may be dropped.
	past []*epoch
	// A leader that comes before forewarnedUntil is the first that the present epoch knows.
	forewarnedUntil time.Time
}

type epoch struct {
	context.Context
	end context.CancelFunc
}

func (r *inFlight) current() context.Context { return r.now.Load().Context }

// newEpoch is called when the leader changes: requests from here on do not go to the old leader.
func (r *inFlight) newEpoch() {
	ctx, cancel := context.WithCancel(context.Background())
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.now.Swap(&epoch{ctx, cancel}); last != nil {
		r.past = append(r.past, last)
	}
}

// forewarn notes that from now on requests wait for the next leader, who is due within timeout.
func (r *inFlight) forewarn(timeout time.Duration) {
	r.newEpoch()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forewarnedUntil = time.Now().Add(timeout)
}

// dropWarning reports whether there was one.
func (r *inFlight) dropWarning() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	warned := time.Now().Before(r.forewarnedUntil)
	r.forewarnedUntil = time.Time{}
	return warned
}

// failPast fails whatever is left of earlier epochs after grace.
func (r *inFlight) failPast(grace time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, past := range r.past {
		time.AfterFunc(grace, past.end)
	}
	r.past = nil
}

// failDropped gives requests until a new leader has committed all that it
// inherited. On a member that is cut off they wait as on stock etcd: some clients
// try another member only after a timeout, and would ask this one again after an error.
func (e *Engine) failDropped() {
	committed := e.server.FirstCommitInTermNotify()
	for {
		select {
		case <-committed:
			committed = e.server.FirstCommitInTermNotify()
			// If the old leader's end was noticed in time, the present epoch never knew it.
			if !e.inFlight.dropWarning() {
				e.inFlight.newEpoch()
			}
			e.inFlight.failPast(dropGrace)
		case <-e.server.StoppingNotify():
			return
		}
	}
}
