package backup

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	// After a failure, snapshots take at most about a tenth of the time.
	restFactor = 10
	maxRest    = 5 * time.Minute
)

// snapshots is a run's state for taking them, one at a time, beside the log.
type snapshots struct {
	// base is the newest in the store.
	base      object
	baseTaken time.Time
	// wanted asks for one although it is not time.
	wanted bool
	// taking delivers the one under way; it is nil if there is none.
	taking chan outcome
	// Callers of Now are waiting for the next one, or served by the one under way.
	waiting, served []chan outcome
	began, rested   time.Time
	snapshotErr     error
}

type outcome struct {
	object
	leasesAndAuthSum string
	err              error
}

func answer(callers []chan outcome, result outcome) []chan outcome {
	for _, reply := range callers {
		reply <- result
	}
	return nil
}

func (s *backupRun) snapshotDue() bool {
	every := s.options.SnapshotEvery
	// Also when idle, since a store's own rules may archive or expire an old one.
	stale := every > 0 && time.Since(s.baseTaken) >= every
	return s.taking == nil && (len(s.waiting) > 0 || time.Now().After(s.rested) && (s.end.name == "" || s.wanted || stale))
}

// startSnapshot returns once the snapshot's instant is fixed, between two
// segments. The next one has the leases and auth in full, so that it can follow either.
func (s *backupRun) startSnapshot(ctx context.Context) {
	taking := make(chan outcome, 1)
	s.taking, s.served, s.waiting, s.began = taking, s.waiting, nil, time.Now()
	state, err := s.feed.State()
	if err != nil {
		taking <- outcome{err: err}
		return
	}
	// The job owns the run until it calls release.
	fixed := make(chan struct{})
	release := sync.OnceFunc(func() { close(fixed) })
	result := outcome{object: object{snapshot: true, Position: state.Position, after: s.end.Revision}}
	s.jobs.Go(func() {
		defer release()
		result.err = s.takeSnapshot(ctx, &result, func() {
			result.time, s.leasesAndAuth = s.stamp(state.Position), nil
			release()
		})
		taking <- result
	})
	<-fixed
}

// takeSnapshot spools to a local file first: a slow store must not keep a
// transaction of etcd's open.
func (s *backupRun) takeSnapshot(ctx context.Context, result *outcome, fixed func()) error {
	// A store that is down fails here, before the database is read.
	if err := s.record(ctx); err != nil {
		return err
	}
	dir, err := makeScratch(s.options.Scratch)
	if err != nil {
		return err
	}
	defer files.RemoveScratch(dir)
	spool, err := os.OpenFile(filepath.Join(dir, "db"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer spool.Close()
	err = s.feed.Snapshot(untilDone{ctx, spool}, func(size int64) error {
		fixed()
		return checkRoom(filepath.Dir(dir), size)
	})
	if err != nil {
		return err
	}
	state, err := dbfile.ReadState(spool.Name())
	if err != nil {
		return fmt.Errorf("the copy of etcd's database does not open: %w", err)
	}
	result.Revision, result.leasesAndAuthSum = state.Revision, state.LeasesAndAuth.Sum()
	result.name = s.archive.nameOf(result.object)
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return s.repo.write(ctx, header{Name: result.name, RevisionHash: state.RevisionHash, LeasesAndAuthSum: result.leasesAndAuthSum}, func(w *frameWriter) error {
		_, err := io.Copy(w, files.Interruptible(ctx, spool))
		return err
	})
}

func (s *backupRun) finishSnapshot(ctx context.Context, result outcome) {
	defer func() { s.served = answer(s.served, result) }()
	s.taking, s.snapshotErr = nil, result.err
	if result.err != nil {
		s.rested = time.Now().Add(min(maxRest, flushEvery/2+restFactor*time.Since(s.began)))
		if s.end.name != "" && ctx.Err() == nil {
			s.warn("snapshot", fmt.Sprintf("the backup's log goes on, but a snapshot failed: %v", result.err))
		}
		return
	}
	s.warn("snapshot", "")
	s.log.Info(fmt.Sprintf("backed up a snapshot of revision %d to %s", result.Revision, s.repo))
	s.setBase(result.object, s.began)
	s.setEncrypted(s.repo.keys.recipient != nil)
	s.wanted, s.wrote = false, time.Now()
	if s.end.name == "" {
		s.end, s.leasesAndAuth, s.leasesAndAuthSum = result.object, nil, result.leasesAndAuthSum
	}
	s.holds(result.Revision, s.began)
	tell(s.stored)
}
