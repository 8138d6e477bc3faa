package agent

import (
	"context"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/etcd/engine"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/roster"
)

const (
	// redialDelay is how long gRPC clients leave an endpoint alone that has refused them.
	redialDelay = time.Second
	// lingerLimit leaves time to exit within a second.
	lingerLimit = 800 * time.Millisecond
	// exitPatience is how long an exit waits for etcd, which a defrag may be holding.
	// Its files are safe to leave at any moment.
	exitPatience = 5 * time.Second
)

// lingerIfScaledAway finds out why this pod is being stopped, and holds its exit
// for as long as plan asks, within the kubelet's grace period.
func (a *Agent) lingerIfScaledAway(ctx context.Context) {
	if source, ok := a.config.Roster.(roster.Refresher); ok && a.report().RosterKind == model.Ordinals {
		asking, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		source.Refresh(asking)
		a.wake()
		if err := a.await(ctx, plan.MayExit); err != nil {
			a.log.Warn("exit while still a member", "reason", err)
		}
	}
}

// lingerIfNeeded goes on serving through the end of a quick rolling restart.
func (a *Agent) lingerIfNeeded(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lingerLimit)
	defer cancel()
	_ = a.await(ctx, func(o plan.Observation) bool {
		needed := plan.Needed(o)
		if needed {
			a.survey.refresh(ctx, lingerLimit)
		}
		return !needed
	}) // clients then wait a moment, and lose nothing
}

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
	if heir, ok := plan.Transferee(a.observe()); ok {
		_ = a.handOver(ctx, e, heir) // failing that, the others hold an election
	}
	a.backups.stop()
	e.Stop()
}

func (a *Agent) stopForExit() {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if plan.NeedsCopyAtExit(a.observe()) {
			if err := a.stopKeepingCopy(context.Background(), "autoetcd was told to exit"); err != nil {
				a.log.Error("etcd ran on deleted files, which are now gone", "error", err)
			}
		}
		a.stopEngine()
	}()
	select {
	case <-stopped:
	case <-time.After(exitPatience):
	}
}

// handOver first has every member finish its writes and hold back new ones.
func (a *Agent) handOver(ctx context.Context, e *engine.Engine, heir model.Member) error {
	holding, cancel := context.WithTimeout(ctx, e.SettleTimeout())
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
	return e.TransferLeadership(ctx, heir.ID)
}

func (a *Agent) holdRequests(ctx context.Context, clusterID model.ID) (struct{}, error) {
	if e := a.runningEngine(); e != nil && e.ClusterID() == clusterID {
		e.HoldRequests(ctx)
	}
	return struct{}{}, nil
}
