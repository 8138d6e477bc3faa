package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// This file has all of the agent's goroutines.

const (
	// maxSkips keeps it known whether a host that calls this one can be called too.
	maxSkips = 9
	// restStep is the time between steps at rest. It bounds how late a change to the disk or the roster is seen.
	restStep = time.Second
	// witnessPoll is how often a witness is asked while a decision may hang on its answer.
	witnessPoll = time.Second
	// lingerLimit leaves time to exit within a second.
	lingerLimit = 800 * time.Millisecond
	// exitTimeout is how long an exit waits for etcd, which a defrag may be holding.
	// Its files are safe to leave at any moment.
	exitTimeout = 5 * time.Second
)

// Fatal marks an action's error as one that only a person can mend, so that Run returns it.
type Fatal interface {
	error
	Fatal()
}

var errExit = errors.New("plan has decided to exit")

// Run looks after this host until ctx ends or a person has removed it, and then stops etcd. An error is one
// that a restart would not cure, such as a directory that cannot be read.
func (a *Agent) Run(ctx context.Context) error {
	// The peers are called until etcd has stopped, since one of them is to lead next.
	calling, stopCalling := context.WithCancel(context.WithoutCancel(ctx))
	defer stopCalling()
	defer a.stopForExit(calling)
	stepping, stopStepping := context.WithCancel(calling)
	defer stopStepping()
	defer context.AfterFunc(ctx, func() {
		a.linger(stepping)
		stopStepping()
	})()

	a.host.update(func() { a.host.diskSince = a.host.Clock.Now() }) // only now can others call this host
	for i := range a.witnesses.all {
		go a.keepAsking(stepping, i)
	}
	go func() {
		for a.AskStock(stepping); pause(stepping, CallInterval); a.AskStock(stepping) {
			if etcd := a.Etcd(); etcd != nil {
				select {
				case <-etcd.Stopped():
				case <-stepping.Done():
				}
			}
		}
	}()

	ticker := time.NewTicker(CallInterval)
	defer ticker.Stop()
	for stepping.Err() == nil {
		ticker.Reset(CallInterval)
		again, err := a.stepAndKeepDeciding(stepping, calling, ticker.C)
		if errors.Is(err, errExit) {
			return nil
		} else if err != nil {
			return err
		}
		if a.peers.isAtRest() {
			ticker.Reset(restStep)
		}
		if a.startCallers(calling); !again {
			select {
			case <-a.wakeups:
			case <-ticker.C:
			case <-stepping.Done():
			}
		}
	}
	return nil
}

// stepAndKeepDeciding takes one Step. It goes on deciding meanwhile, so that the host stays
// live and its peers informed during a long copy. again means that the next Step is due at once.
func (a *Agent) stepAndKeepDeciding(ctx, calling context.Context, ticks <-chan time.Time) (again bool, err error) {
	var outcome Outcome
	var stepErr error
	done := make(chan struct{})
	go func() {
		defer close(done)
		outcome, stepErr = a.Step(ctx)
	}()
	for {
		select {
		case <-done:
			if fatal, ok := errors.AsType[Fatal](outcome.Failure); ok {
				return false, fatal
			}
			if _, exits := outcome.Action.(plan.Exit); exits {
				return false, errExit
			}
			return again || outcome.Tried, stepErr
		case <-a.wakeups:
			again = true
		case <-ticks:
		}
		a.Decide()
		a.startCallers(calling)
	}
}

func (a *Agent) startCallers(ctx context.Context) {
	t := a.peers
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.peers {
		if !p.hasCaller {
			p.hasCaller = true
			go a.keepCalling(ctx, p)
		}
	}
}

func (a *Agent) keepCalling(ctx context.Context, p *peer) {
	interval := CallInterval
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		a.Call(ctx, p.Address)
		for skipped, due := 0, false; !due; skipped++ {
			if next := a.peers.intervalFor(p); next != interval {
				interval = next
				ticker.Reset(interval)
			}
			select {
			case <-ticker.C:
				due = skipped == maxSkips || !a.peers.callsUs(p, interval)
			case _, due = <-p.callNow:
				if !due {
					return // it has been forgotten
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

func (t *peerTracker) isAtRest() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.atRest
}

// intervalFor is long only for a member. A blank host must be called while it listens for a cluster (rule 1).
// A member that cannot call this host hears it only through these calls, so it needs them often.
func (t *peerTracker) intervalFor(p *peer) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.atRest && p.Answers() && p.Report.Ready && slices.Contains(p.latest.Reaches, t.host.Address) {
		return restInterval
	}
	return CallInterval
}

// callsUs reports whether a peer's own calls make ours needless for now. Of each
// pair, the one with the lower address does most of the calling.
func (t *peerTracker) callsUs(p *peer, interval time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return p.Address < t.host.Address && p.Reachable && t.host.Clock.Now().Sub(p.heardAt) < interval+interval/4
}

func (a *Agent) keepAsking(ctx context.Context, i int) {
	store, isBackup := a.witnesses.all[i].(Backup)
	var asked time.Time
	var askedIn model.ID
	for running := true; running; running = pause(ctx, witnessPoll) {
		needs := a.witnesses.needs()
		if answers, _ := a.witnesses.latest(); needs.Due(answers[i], askedIn, time.Since(asked), isBackup && store.Quiet()) {
			asked, askedIn = time.Now(), needs.Serving
			a.witnesses.ask(ctx, i)
		}
	}
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// linger holds an exit for as long as plan asks.
func (a *Agent) linger(ctx context.Context) {
	// A pod that was scaled away is removed first, within the kubelet's grace period.
	if source, ok := a.host.Roster.(roster.Refresher); ok && a.Report().RosterKind == model.Ordinals {
		asking, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		source.Refresh(asking)
		a.Wake()
		if err := a.Await(ctx, plan.MayExit); err != nil {
			a.journal.log.Warn("exit while still a member", "reason", err)
		}
	}
	// At the end of a quick rolling restart, this may be the only member that clients are connected to.
	ctx, cancel := context.WithTimeout(ctx, lingerLimit)
	defer cancel()
	_ = a.Await(ctx, func(o plan.Observation) bool {
		needed := plan.Needed(o)
		if needed {
			a.Refresh(ctx)
		}
		return !needed
	}) // clients then wait a moment, and lose nothing
}

// stopForExit passes no gate, since nobody can refuse to be stopped.
func (a *Agent) stopForExit(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, exitTimeout)
	go func() {
		defer cancel()
		if err := a.executor.stopWithoutFiles(ctx, plan.NeedsCopyAtExit(a.Observe()), "autoetcd was told to exit"); err != nil {
			a.journal.log.Error("etcd ran on deleted files, which are now gone", "error", err)
		}
	}()
	<-ctx.Done()
}
