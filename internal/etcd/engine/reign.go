package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// strandGrace is how long a request from before a leader change may still take,
// once the new leader has committed.
const strandGrace = 10 * time.Millisecond

// reign groups the requests that were proposed to one leader. If it dies or steps
// down they may be dropped in silence, and etcd would let them wait seven seconds.
type reign struct {
	now atomic.Pointer[era]

	mu sync.Mutex
	// past are the eras whose requests may be stranded.
	past []*era
	// A leader that comes before forewarnedUntil is the first that the present era knows.
	forewarnedUntil time.Time
}

type era struct {
	context.Context
	end context.CancelFunc
}

func (r *reign) current() context.Context { return r.now.Load().Context }

// turn begins an era: requests from here on do not go to the old leader.
func (r *reign) turn() {
	ctx, cancel := context.WithCancel(context.Background())
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.now.Swap(&era{ctx, cancel}); last != nil {
		r.past = append(r.past, last)
	}
}

// forewarn notes that from now on requests wait for the next leader, who is due within patience.
func (r *reign) forewarn(patience time.Duration) {
	r.turn()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forewarnedUntil = time.Now().Add(patience)
}

// dropWarning reports whether there was one.
func (r *reign) dropWarning() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	warned := time.Now().Before(r.forewarnedUntil)
	r.forewarnedUntil = time.Time{}
	return warned
}

// failPast fails whatever is left of earlier eras after grace.
func (r *reign) failPast(grace time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, past := range r.past {
		time.AfterFunc(grace, past.end)
	}
	r.past = nil
}

// failStranded gives requests until a new leader has committed all that it
// inherited. On a member that is cut off they get two election timeouts or so.
func (e *Engine) failStranded() {
	check := time.NewTicker(e.electionTimeout())
	defer check.Stop()
	committed := e.server.FirstCommitInTermNotify()
	for {
		select {
		case <-committed:
			committed = e.server.FirstCommitInTermNotify()
			// If the old leader's end was noticed in time, the present era never knew it.
			if !e.reign.dropWarning() {
				e.reign.turn()
			}
			e.reign.failPast(strandGrace)
		case <-check.C:
			if e.server.Lead() == 0 {
				e.reign.turn()
				e.reign.failPast(e.electionTimeout())
			}
		case <-e.server.StoppingNotify():
			return
		}
	}
}
