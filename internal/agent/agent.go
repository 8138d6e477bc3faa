// Package agent observes this host and its peers, asks plan what to do, and does it.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/etcd/engine"
	"github.com/autoetcd/autoetcd/internal/kube"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/sys/keeper"
)

// Agent runs one host.
type Agent struct {
	config      *config.Member
	log         *slog.Logger
	dir         *datadir.Dir
	client      *Client
	survey      *survey
	journal     *journal
	timeline    timeline
	spare       *forwarder
	credentials *credentials
	witnesses   *witnesses
	backups     *backups

	adopter adopter
	askers  askers

	wakeups chan struct{}
	// turned is when the loop last came round.
	turned atomic.Pointer[time.Time]
	// obstacle is what keeps the agent from starting, until it has.
	obstacle atomic.Pointer[string]

	// ordering admits one recovery or restore at a time.
	ordering sync.Mutex

	mu sync.Mutex
	// disk is as last inspected; while etcd runs, only its record is kept current.
	disk   model.Contents
	engine *engine.Engine
	// retrying means that etcd has been started again without having served.
	retrying  bool
	startedAt time.Time
	run       model.ID
	// loaded are the CA editions that the running etcd started with.
	loaded  []string
	offer   model.ID
	grant   model.ID
	hasTurn bool
	// blankSince is when this host began to listen as a blank one.
	blankSince time.Time
	// asked are the retirements that operators have requested here.
	asked  []model.ID
	upkeep upkeep
	// condemned is damage that does not show at rest. It is judged afresh after a restart.
	condemned  string
	order      *model.Request
	proposed   bool
	failure    *model.Failure
	buildError string
	trouble    string
	timer      string
	timerSince time.Time
	silences   plan.UnreachableSince
	sequence   uint64
}

// Run looks after this host until ctx ends. An error is one that a restart
// would not cure, such as a port in use or an unreadable directory.
func Run(ctx context.Context, cfg *config.Member, log *slog.Logger) error {
	a := &Agent{
		config: cfg, log: log, spare: newForwarder(cfg, log),
		wakeups: make(chan struct{}, 1), offer: randomID(),
	}
	a.journal = &journal{log: log, address: cfg.Address, timeline: &a.timeline}
	a.obstacle.Store(new("starting"))
	var err error
	if a.backups, err = newBackups(cfg, log); err != nil {
		return err
	}
	a.witnesses = newWitnesses(a.listWitnesses(), a.wake)
	var resources held
	defer resources.release()
	if err := a.open(ctx, &resources); err != nil || ctx.Err() != nil {
		return err
	}
	earlier, err := a.dir.Decisions()
	if err != nil {
		return err
	}
	a.timeline.put(earlier...)
	// No order outlives the process that took it.
	if err := a.dir.DropUploads(); err != nil {
		return err
	}
	var saving sync.WaitGroup
	defer saving.Wait()
	defer a.stopForExit()
	defer a.spare.stop()

	running, exit := context.WithCancel(context.WithoutCancel(ctx))
	defer exit()
	saving.Go(func() { a.timeline.keepSaving(running, a.dir) })
	context.AfterFunc(ctx, func() {
		a.lingerIfScaledAway(running)
		a.lingerIfNeeded(running)
		exit()
	})
	a.judgeCrash(keeper.LastCrash())
	a.witnesses.poll(running, func() bool { return a.report().Ready })
	return a.loop(running)
}

func (a *Agent) listWitnesses() (all []Witness) {
	if a.config.KubeWitness != "" {
		configMap := kube.NewWitness(a.config.KubeWitness)
		configMap.Cluster = a.config.Cluster
		all = append(all, configMap)
	}
	if a.backups.repository != nil {
		all = append(all, a.backups.repository)
	}
	return all
}

// wake makes the loop look again at once.
func (a *Agent) wake() {
	select {
	case a.wakeups <- struct{}{}:
	default:
	}
}

// loop takes one action at a time. The action runs beside it, so that the host
// stays live and keeps its peers informed during a long copy.
func (a *Agent) loop(ctx context.Context) error {
	ticker := time.NewTicker(callInterval)
	defer ticker.Stop()
	var acting chan error
	for {
		a.turned.Store(new(time.Now()))
		if acting == nil {
			if err := a.inspectAtRest(); err != nil {
				return err
			}
		}
		if decision := a.decide(ctx); acting == nil && a.journal.begin(decision) {
			acting = make(chan error, 1)
			go func(result chan<- error) { result <- a.act(ctx, decision) }(acting)
		}

		select {
		case err := <-acting:
			acting = nil
			if _, fatal := errors.AsType[*portError](err); fatal {
				return err
			}
			a.journal.end(err)
		case <-a.wakeups:
		case <-ticker.C:
		case <-ctx.Done():
			if acting != nil {
				<-acting
			}
			return nil
		}
	}
}

// decide makes one observation, and keeps up all that follows from it unasked.
func (a *Agent) decide(ctx context.Context) plan.Decision {
	a.survey.follow(ctx, a.report())
	observation := a.observe()
	decision := plan.Next(observation)
	trouble := a.journal.failure(decision.Action)
	a.update(func() {
		if a.trouble = ""; trouble != "" {
			a.trouble = fmt.Sprintf("cannot %s: %.500s", decision.Action, trouble)
		}
		if observation.Self.Ready {
			a.disk.LogIsCut = false
		}
		if a.timer != decision.Timer {
			a.timer, a.timerSince = decision.Timer, time.Now()
		}
		if a.grant != decision.LockHolder {
			a.grant = decision.LockHolder
			a.wake()
		}
	})
	a.credentials.refresh(observation)
	a.backups.follow(observation, a.runningEngine())
	a.followAdoption(ctx, observation)
	a.journal.note(decision, a.warnings(plan.Summarize(observation)))
	a.spare.follow(decision.Spare, observation)
	return decision
}

func (a *Agent) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

func (a *Agent) runningEngine() *engine.Engine {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.engine
}
