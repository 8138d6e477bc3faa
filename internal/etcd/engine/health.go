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
	// readinessInterval is the pause between a member's checks of itself. While nothing is written
	// and heartbeats flow, a read would prove little more, and restingInterval takes its place.
	readinessInterval  = 250 * time.Millisecond
	restingInterval    = 5 * time.Second
	announcementChecks = 3
)

// Check makes a linearizable read barrier, and so proves that this member has a
// quorum and has caught up. It needs no credentials and touches no key.
func (e *Engine) Check(ctx context.Context) error { return e.checkWithin(ctx, e.electionTimeout()) }

func (e *Engine) checkWithin(ctx context.Context, timeout time.Duration) error {
	if !e.published() {
		return errors.New("etcd has not reached a leader since it started")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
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

// Probes returns stock's /health, /livez and /readyz. It is nil during planned work:
// a defrag that nobody asked for must not fail a liveness probe.
func (e *Engine) Probes() http.Handler {
	if e.leaving.Load() || e.defragging.Load() {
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
		// A slow read is still a read, for as long as etcd lets a client's take.
		e.pace.beginRead(time.Now())
		ready := e.checkWithin(context.Background(), e.server.Cfg.ReqTimeout()) == nil
		if ready {
			e.pace.endRead(time.Now(), e.electionTimeout())
		}
		if e.ready.Swap(ready) != ready {
			e.changed()
		}
		next, due := restingInterval, e.readDue
		if !ready {
			next, due = readinessInterval, nil
		}
		select {
		case <-published:
			published = nil
		case <-due:
		case <-time.After(next):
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
