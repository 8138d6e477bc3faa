// Package daemon opens the real ports, disk and etcd, and runs the agent on them.
// It also does what follows from the agent's observations without being a step:
// it renews certificates, ships the backup, forwards a spare's clients and serves status.
package daemon

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/rpc"

	"github.com/autoetcd/autoetcd/internal/agent"
	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/etcd/engine"
	"github.com/autoetcd/autoetcd/internal/etcd/server"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/sys/heap"
	"github.com/autoetcd/autoetcd/internal/sys/keeper"
	"github.com/autoetcd/autoetcd/internal/sys/version"
)

// saveInterval is how often the timeline of decisions is saved, if it has changed.
const saveInterval = time.Second

// readyTimeout is how long systemd is kept waiting for a cluster. The other hosts may be
// off for days, and this one's boot must go on. Its status line then says what it waits for.
const readyTimeout = 15 * time.Second

// Daemon is one host's process.
type Daemon struct {
	config *config.Member
	log    *slog.Logger
	agent  *agent.Agent
	dir    *datadir.Dir
	// disk is what the directory held when it was opened.
	disk   model.Contents
	client *rpc.Client
	ports  *server.Ports
	// portWarnings name the default status ports that could not be bound.
	portWarnings []string

	// started means that etcd has run in this process.
	started bool

	credentials *credentials
	users       *declaredUsers // nil if none are declared
	backups     *backups
	spare       *forwarder
	verdicts    verdictLog
	askers      askers

	// obstacle is what keeps the agent from starting, until it has.
	obstacle atomic.Pointer[string]
	// hangs means that etcd does, although the agent runs.
	hangs atomic.Bool
}

func newDaemon(cfg *config.Member, log *slog.Logger) (*Daemon, error) {
	credentials, err := newCredentials(cfg)
	if err != nil {
		return nil, err
	}
	if err := engine.Validate(cfg.Etcd); err != nil {
		return nil, err
	}
	if cfg.Mode == config.Stock {
		log = engine.StockLog(cfg.Etcd)
	}
	log.Info("autoetcd starts", "version", version.String(), "cluster", cfg.Cluster, "address", cfg.Address, "data-dir", cfg.DataDir)
	d := &Daemon{config: cfg, log: log, credentials: credentials, spare: &forwarder{log: log}, verdicts: verdictLog{log: log}}
	d.obstacle.Store(new("starting"))
	if d.users, err = newDeclaredUsers(cfg, log); err != nil {
		return nil, err
	}
	d.backups, err = newBackups(cfg, log)
	return d, err
}

// Run looks after this host until ctx ends. Called as etcd, it writes to etcd's log instead. An error is one that a restart
// would not cure, such as a port in use or an unreadable directory.
func Run(ctx context.Context, cfg *config.Member, log *slog.Logger) error {
	d, err := newDaemon(cfg, log)
	if err != nil {
		return err
	}
	go heap.Pace(ctx, cfg.MemoryLimit)
	defer time.AfterFunc(readyTimeout, keeper.NotifyReady).Stop()
	var resources held
	defer resources.release()
	if err := d.open(ctx, &resources); err != nil || ctx.Err() != nil {
		return err
	}
	defer context.AfterFunc(ctx, d.ports.ExpectNoRestart)()
	go keeper.ReportLife(ctx, func() bool { return d.Live() == nil })
	if d.users != nil {
		go d.users.run(ctx, d.agent.Wake)
	}
	// No recovery request outlives the process that took it.
	if err := d.dir.DropUploads(); err != nil {
		return err
	}
	earlier, err := d.dir.Decisions()
	if err != nil {
		return err
	}
	d.agent.RestoreDecisions(earlier)

	saving, stopSaving := context.WithCancel(context.WithoutCancel(ctx))
	var saver sync.WaitGroup
	saver.Go(func() { d.keepSavingDecisions(saving) })
	defer saver.Wait()
	defer stopSaving()
	defer d.spare.stop()
	d.agent.NoteCrash(keeper.LastCrash().Cause)
	return d.agent.Run(ctx)
}

// follow is handed each of the agent's observations.
func (d *Daemon) follow(o plan.Observation, decision plan.Decision) {
	d.hangs.Store(plan.Hangs(o))
	d.credentials.refresh(o)
	d.backups.follow(o, d.runningEngine())
	if d.users != nil {
		d.users.follow(o, d.runningEngine())
	}
	d.verdicts.note(decision, d.warnings(plan.Summarize(o)))
	d.spare.follow(d.ports, decision.Spare, o)
}

// keepSavingDecisions runs apart from the agent, which a slow disk must not hold up.
func (d *Daemon) keepSavingDecisions(ctx context.Context) {
	for saved := d.agent.Decisions(); ctx.Err() == nil; {
		select {
		case <-time.After(saveInterval):
		case <-ctx.Done():
		}
		if decisions := d.agent.Decisions(); !slices.Equal(decisions, saved) {
			saved = decisions
			_ = d.dir.SaveDecisions(decisions) // they are in the log too
		}
	}
}
