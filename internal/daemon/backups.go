package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/backup"
	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/etcd/engine"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// backupStall is how long the store may take no write, and give no error, before that is a problem.
const backupStall = 30 * time.Second

// backups runs the shipper while this host is the one that writes to its store.
type backups struct {
	// repository is nil without --backup.
	repository *backup.Repository
	options    backup.Options
	log        *slog.Logger

	mu      sync.Mutex
	shipper *backup.Shipper
	halt    func()
	// revision, wholeAt and encrypted are the latest that any shipper to this store has reported.
	revision  int64
	wholeAt   time.Time
	encrypted *bool
	// lineage is this member's, as last observed.
	lineage  string
	mayMerge atomic.Bool
}

func newBackups(cfg *config.Member, log *slog.Logger) (b *backups, err error) {
	b = &backups{log: log, wholeAt: time.Now(), options: backup.Options{
		Retention: cfg.BackupRetention, SnapshotEvery: cfg.BackupSnapshotEvery, VerifyEvery: cfg.BackupVerifyEvery,
	}}
	b.options.MayMerge = b.mayMerge.Load
	if cfg.Backup == "" {
		return b, nil
	}
	if b.repository, err = backup.Open(cfg.Backup, cfg.BackupKey, cfg.Cluster); err == nil {
		b.repository.RememberIn(filepath.Join(cfg.DataDir, "autoetcd", "backup-store.json"))
	}
	return b, err
}

// follow starts or stops the shipper as plan says. e is the running etcd, if any.
func (b *backups) follow(o plan.Observation, e *engine.Engine) {
	shipper, ok := plan.Shipper(o)
	if !ok || shipper.Address != o.Self.Address || e == nil {
		b.stop()
	} else {
		b.mayMerge.Store(plan.MayMerge(o))
		b.start(e, o.Self.Generation)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lineage = o.Self.Generation.Lineage
	if ok && shipper.Shipping.Revision > 0 {
		b.encrypted = shipper.Shipping.Encrypted
		b.revision, b.wholeAt = shipper.Shipping.Revision, time.Now().Add(-shipper.Shipping.Lag)
	} else if head, ok := plan.OwnBackup(o); ok && head.Position.Revision > b.revision {
		b.revision, b.wholeAt = head.Position.Revision, time.Now().Add(-time.Since(head.Time).Abs())
	}
}

func (b *backups) start(e *engine.Engine, generation model.Generation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.shipper != nil {
		return
	}
	b.log.Info("back up to "+b.repository.String(), "reason", "of the ready voters that share this store, this one comes first")
	shipper := backup.NewShipper(b.repository, e.Feed(), generation, b.options, b.log)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { shipper.Run(ctx) })
	b.shipper, b.halt = shipper, func() {
		cancel()
		running.Wait()
	}
}

// stop returns after the shipper's last flush.
func (b *backups) stop() {
	b.mu.Lock()
	halt := b.halt
	b.shipper, b.halt = nil, nil
	b.mu.Unlock()
	if halt != nil {
		halt()
	}
}

// shipRest ships what the database of a stopped etcd holds beyond the store's end.
// A store that belongs to another lineage is left alone, and is no error.
func (b *backups) shipRest(ctx context.Context, dbPath string, generation model.Generation, voters []string) error {
	if b.repository == nil || generation.Lineage == "" {
		return nil
	}
	b.stop()
	err := backup.NewShipper(b.repository, dbfile.NewFileFeed(dbPath, voters), generation, b.options, b.log).Once(ctx)
	if errors.Is(err, backup.ErrForeign) {
		b.log.Warn("this member's last writes are not backed up: " + err.Error())
		return nil
	}
	return err
}

func (b *backups) running() *backup.Shipper {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.shipper
}

func (b *backups) shipping() model.Shipping {
	if b.repository == nil {
		return model.Shipping{}
	}
	b.mu.Lock()
	shipper, lineage, last := b.shipper, b.lineage, model.BackupAge{Revision: b.revision, Age: time.Since(b.wholeAt)}
	b.mu.Unlock()
	shipping := model.Shipping{Store: b.repository.StoreID(), Problem: b.repository.Problem(lineage), Loss: b.repository.Loss(), Last: last}
	if shipper == nil {
		return shipping
	}
	state := shipper.State()
	shipping.Revision, shipping.Lag, shipping.Warnings = state.Revision, time.Since(state.Time), slices.Clone(state.Warnings)
	if state.Revision > 0 || state.Encrypted {
		shipping.Encrypted = &state.Encrypted
	}
	if state.Problem == "" && state.Revision > 0 && shipping.Lag > backupStall {
		state.Problem = fmt.Sprintf("%s has lacked some writes for more than %s; check the store and the network", b.repository, backupStall)
	}
	if state.Problem != "" {
		shipping.Warnings = append(shipping.Warnings, "the backup is falling behind: "+state.Problem)
	}
	shipping.Problem = cmp.Or(state.Problem, shipping.Problem)
	return shipping
}

func (b *backups) status(o plan.Observation) *status.Backup {
	if b.repository == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	newest := plan.NewestBackup(o)
	s := &status.Backup{Revision: newest.Revision, AgeSeconds: newest.Age.Seconds(), Encrypted: b.encrypted, Problem: plan.BackupProblem(o)}
	if shipper, ok := plan.Shipper(o); ok {
		s.Encrypted = cmp.Or(shipper.Shipping.Encrypted, s.Encrypted)
	}
	return s
}

// BackupNow takes a snapshot, here or at the member that ships for this host.
func (d rpcHost) BackupNow(ctx context.Context, forwarded bool) (int64, error) {
	if d.backups.repository == nil {
		return 0, errors.New("this member runs without --backup")
	}
	var shipper *model.Report
	if err := d.agent.Await(ctx, func(o plan.Observation) (ok bool) {
		shipper, ok = plan.Shipper(o)
		return ok && (shipper.Address != o.Self.Address || d.backups.running() != nil)
	}); err != nil {
		return 0, fmt.Errorf("no ready voter can reach the store (%w); `autoetcd status` says more", err)
	}
	if here := d.backups.running(); here != nil {
		point, err := here.Now(ctx)
		return point.Revision, err
	}
	if forwarded {
		return 0, errors.New("the leader is changing; try again")
	}
	return d.client.ForwardBackup(ctx, shipper.Address)
}
