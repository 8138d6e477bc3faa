package engine

import (
	"context"
	"fmt"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"

	"github.com/autoetcd/autoetcd/internal/model"
)

// stopBudget is more than all the waits of a stop together. It follows the election
// timeout, which is how operators say that their disks or network are slow.
func (e *Engine) stopBudget() time.Duration {
	return min(max(e.electionTimeout(), time.Second), 5*time.Second)
}

// SettleTimeout is how long requests in flight are waited for.
func (e *Engine) SettleTimeout() time.Duration { return e.stopBudget() * 2 / 10 }

// transferTimeout bounds a leader's pause, and so a hold.
func (e *Engine) transferTimeout() time.Duration { return e.stopBudget() * 3 / 10 }

func (e *Engine) goodbyeTimeout() time.Duration { return e.stopBudget() / 10 }

// Leave makes this member unready for good, and sends its clients elsewhere.
func (e *Engine) Leave(ctx context.Context) {
	e.leaving.Store(true)
	e.streams.endAll()
	e.changed()
	e.settle(ctx)
}

// settle waits for the requests in flight.
func (e *Engine) settle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, e.SettleTimeout())
	defer cancel()
	e.gate.awaitEmpty(ctx)
}

// HoldRequests keeps new requests waiting until the next leader has committed,
// and returns when those in flight have finished. A leader that is transferring leadership
// drops proposals in silence, so it first asks this of every member.
func (e *Engine) HoldRequests(ctx context.Context) {
	committed := e.server.FirstCommitInTermNotify()
	release, timeout := e.gate.hold(), e.SettleTimeout()+e.transferTimeout()
	go func() {
		defer release()
		select {
		case <-committed:
		case <-time.After(timeout):
			e.inFlight.dropWarning()
		}
	}()
	e.settle(ctx)
	e.inFlight.forewarn(timeout)
}

// TransferLeadership passes leadership to another voter. With keepLeases, each ends when it would have.
func (e *Engine) TransferLeadership(ctx context.Context, to model.ID, keepLeases bool) error {
	if keepLeases {
		undo, err := e.checkpointLeases(ctx)
		defer undo()
		if err != nil {
			return fmt.Errorf("the time that leases have left was not recorded: %w", err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, e.transferTimeout())
	defer cancel()
	committed := e.server.FirstCommitInTermNotify()
	e.node.TransferLeadership(ctx, uint64(e.server.MemberID()), uint64(to))
	select {
	case <-committed:
		return nil
	case <-e.server.StoppingNotify():
		return errStopping
	case <-ctx.Done():
		return fmt.Errorf("member %s did not take over: %w", to, ctx.Err())
	}
}

// Stop ends etcd. On return its files are free, and the ports are ready for another.
func (e *Engine) Stop() {
	e.stopOnce.Do(func() {
		e.leaving.Store(true)
		e.streams.endAll()
		e.closing.Store(true)
		close(e.stopping)
		e.etcd.Stop(e.goodbyeTimeout())
		e.peers.CloseIdleConnections()
	})
}

// Stopping is closed when Stop begins.
func (e *Engine) Stopping() <-chan struct{} { return e.stopping }

// Stopped is closed once etcd has ended, which it also does by itself when it
// learns that its member was removed.
func (e *Engine) Stopped() <-chan struct{} { return e.server.StopNotify() }

func (e *Engine) linked(id types.ID) bool { return !e.transport.ActiveSince(id).IsZero() }
