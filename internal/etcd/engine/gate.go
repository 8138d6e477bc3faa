package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// gate knows the short requests that are inside etcd, and can keep new ones
// out. On the usual path it costs a request two atomic operations.
type gate struct {
	inside atomic.Int64
	// held, if set, is closed when requests may go on.
	held atomic.Pointer[chan struct{}]
	// away is set while clients should use another member.
	away atomic.Bool

	mu sync.Mutex
	// stay ends when clients are sent away.
	stay    context.Context
	endStay context.CancelFunc
}

func newGate() *gate {
	g := &gate{}
	g.welcome()
	return g
}

// enter waits out a hold, and reports false if the request should go elsewhere.
// After true, or if it goes in regardless, the caller must leave.
func (g *gate) enter(ctx context.Context) bool {
	for {
		// Counting before looking means that whoever has closed the gate sees this request, or it sees the gate.
		g.inside.Add(1)
		held := g.held.Load()
		if held == nil {
			return !g.away.Load()
		}
		g.leave()
		select {
		case <-*held:
		case <-ctx.Done():
			g.inside.Add(1)
			return true // etcd answers with the context's error
		}
	}
}

func (g *gate) leave() { g.inside.Add(-1) }

// hold keeps new requests waiting until release is called.
func (g *gate) hold() (release func()) {
	held := make(chan struct{})
	g.held.Store(&held)
	return sync.OnceFunc(func() {
		g.held.CompareAndSwap(&held, nil)
		close(held)
	})
}

// awaitEmpty returns once the requests inside have finished, or ctx ends.
func (g *gate) awaitEmpty(ctx context.Context) {
	for g.inside.Load() > 0 && ctx.Err() == nil {
		time.Sleep(200 * time.Microsecond)
	}
}

func (g *gate) sendAway() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.away.Store(true)
	g.endStay()
}

func (g *gate) welcome() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stay, g.endStay = context.WithCancel(context.Background())
	g.away.Store(false)
}

func (g *gate) currentStay() context.Context {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.stay
}
