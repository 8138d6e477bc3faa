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
}

// enter waits out a hold. The caller must leave.
func (g *gate) enter(ctx context.Context) {
	for {
		// Counting before looking means that whoever has closed the gate sees this request, or it sees the gate.
		g.inside.Add(1)
		held := g.held.Load()
		if held == nil || ctx.Err() != nil { // etcd answers with the context's error
			return
		}
		g.leave()
		select {
		case <-*held:
		case <-ctx.Done():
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
