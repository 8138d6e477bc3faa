package agent

import (
	"context"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/engine"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// exitPatience is how long an exit waits for etcd, which a defrag may be holding.
// Its files are safe to leave at any moment.
const exitPatience = 5 * time.Second

// stopEngine ends etcd so that no client notices: it goes unready, sends its
// clients elsewhere, lets their writes finish, and hands leadership over.
func (a *Agent) stopEngine() {
	e := a.runningEngine()
	if e == nil {
		return
	}
	ctx := context.Background()
	e.Leave(ctx)
	a.survey.announce()
	if heir, ok := plan.Heir(a.observe()); ok {
		_ = a.handOver(ctx, e, heir) // failing that, the others hold an election
	}
	a.backups.stop()
	e.Stop()
}

func (a *Agent) stopForExit() {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		a.stopEngine()
	}()
	select {
	case <-stopped:
	case <-time.After(exitPatience):
	}
}

// handOver first has every member finish its writes and hold back new ones.
func (a *Agent) handOver(ctx context.Context, e *engine.Engine, heir plan.Member) error {
	holding, cancel := context.WithTimeout(ctx, engine.SettleTimeout)
	defer cancel()
	var holds sync.WaitGroup
	holds.Go(func() { e.HoldRequests(holding) })
	for _, p := range a.observe().Peers {
		if p.Reachable && p.Report != nil && p.Report.Running {
			// A member that does not answer in time has its writes failed instead.
			holds.Go(func() { _, _ = call[struct{}](holding, a.client, p.Address, holdPath, e.ClusterID()) })
		}
	}
	holds.Wait()
	return e.HandOver(ctx, heir.ID)
}

func (a *Agent) holdRequests(ctx context.Context, clusterID plan.ID) (struct{}, error) {
	if e := a.runningEngine(); e != nil && e.ClusterID() == clusterID {
		e.HoldRequests(ctx)
	}
	return struct{}{}, nil
}
