package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	etcderrors "go.etcd.io/etcd/server/v3/etcdserver/errors"
)

const (
	// readinessInterval is the pause between a member's checks of itself.
	readinessInterval  = 250 * time.Millisecond
	announcementChecks = 3
)

// Check makes a linearizable read barrier, and so proves that this member has a
// quorum and has caught up. It needs no credentials and touches no key.
func (e *Engine) Check(ctx context.Context) error {
	select {
	case <-e.server.ReadyNotify():
	default:
		return errors.New("etcd has not reached a leader since it started")
	}
	ctx, cancel := context.WithTimeout(ctx, e.electionTimeout())
	defer cancel()
	for {
		err := e.server.LinearizableReadNotify(ctx)
		if err == nil {
			return nil
		}
		if !errors.Is(err, etcderrors.ErrLeaderChanged) {
			return fmt.Errorf("a linearizable read failed: %w", err)
		}
	}
}

// Probes returns stock's /health, /livez and /readyz. It is nil while clients are sent away:
// a defrag that nobody asked for must not fail a liveness probe.
func (e *Engine) Probes() http.Handler {
	if e.gate.away.Load() || e.defragging.Load() {
		return nil
	}
	return e.probes
}

func (e *Engine) trackReadiness() {
	defer func() {
		e.ready.Store(false)
		<-e.Stopped()
		e.changed()
	}()
	published := e.server.ReadyNotify()
	for {
		newLeader := e.server.LeaderChangedNotify()
		leader, committed := e.server.Leader(), e.server.CommittedIndex()
		err := e.Check(context.Background())
		ready := err == nil
		if e.ready.Swap(ready) != ready {
			e.changed()
		}
		// A leader that has neither answered nor committed for a whole election timeout
		// is due for replacing. Raft would wait up to as long again, at random.
		if errors.Is(err, context.DeadlineExceeded) && e.server.AppliedIndex() == committed && e.server.CommittedIndex() == committed {
			e.suspect(leader)
		}
		select {
		case <-published:
			published = nil
		case <-time.After(readinessInterval):
		case <-newLeader:
			e.changed()
		case <-e.server.StoppingNotify():
			return
		}
	}
}

// watchAnnouncement finds out if the one proposal that etcd must commit before it
// serves clients has been lost in a leader change. etcd would wait seven seconds.
func (e *Engine) watchAnnouncement() {
	for caughtUp := 0; caughtUp < announcementChecks; caughtUp++ {
		select {
		case <-time.After(readinessInterval):
		case <-e.server.ReadyNotify():
			return
		case <-e.server.StoppingNotify():
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), readinessInterval)
		if e.server.Lead() == 0 || e.server.LinearizableReadNotify(ctx) != nil {
			caughtUp = -1
		}
		cancel()
	}
	e.unannounced.Store(true)
	e.changed()
	select {
	case <-e.server.ReadyNotify():
		e.unannounced.Store(false)
	case <-e.server.StoppingNotify():
	}
}
