package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/etcd/inventory"
	"github.com/autoetcd/autoetcd/internal/model"
)

const (
	// recentTime is how far back writes count as recent.
	recentTime = 10 * time.Minute
	markEvery  = 10 * time.Second
	// usageRest is how many times as long as it works a count rests, while clients write.
	usageRest = 15
	// pageRecords is how many revisions are read at a time. They lie side by side, so they cost less than keys.
	pageRecords = 4 * pageKeys
)

// marks remember which revision was current when, since etcd's revisions have no times.
type marks struct {
	mu   sync.Mutex
	list []mark
}

type mark struct {
	at       time.Time
	revision int64
}

func (m *marks) note(revision int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.list) == 0 || time.Since(m.list[len(m.list)-1].at) >= markEvery {
		m.list = append(slices.DeleteFunc(m.list, func(old mark) bool { return time.Since(old.at) > recentTime }), mark{time.Now(), revision})
	}
}

func (m *marks) oldest() mark {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.list[0]
}

// Usage counts what this member has applied, so it needs no quorum and works under NOSPACE. It reads
// the stored revisions in order, a page at a time, and leaves etcd's index alone.
func (e *Engine) Usage(ctx context.Context, query model.UsageQuery) (model.Usage, error) {
	select {
	case e.counting <- struct{}{}:
		defer func() { <-e.counting }()
	case <-ctx.Done():
		return model.Usage{}, ctx.Err()
	}
	tally, since, revision := inventory.NewTally(query), e.marks.oldest(), e.server.KV().Rev()
	window := time.Since(since.at)
	compacted, err := e.eachRevision(revision, e.restBetweenPages(ctx), func(change dbfile.Change) {
		key, size := change.Sizes()
		tally.Note(key, size, change.Deleted, change.Revision > since.revision)
	})
	usage, first := tally.Usage(), e.server.KV().FirstRev()
	usage.Revision, usage.RecentSeconds = revision, int64(window.Seconds())
	usage.RecentCompacted, usage.Compacting = first > since.revision, first > compacted
	return usage, err
}

// eachRevision visits every change that the database still holds, up to a revision.
// It returns the revision of the last compaction that had finished when it began.
func (e *Engine) eachRevision(through int64, rest func() error, visit func(dbfile.Change)) (compacted int64, err error) {
	feed := e.Feed()
	// A read with a limit skips records while its range is partly in etcd's buffer. A commit empties that.
	err = errors.Join(feed.attached(func() error { e.server.Backend().ForceCommit(); return nil }), feed.read(func(tx backend.ReadTx, _ int64) error {
		compacted, _ = mvcc.UnsafeReadFinishedCompact(tx)
		return nil
	}))
	for from, end := (dbfile.Change{}).Key(), (dbfile.Change{Revision: through + 1}).Key(); err == nil && from != nil; {
		err = feed.read(func(tx backend.ReadTx, _ int64) error {
			keys, values := tx.UnsafeRange(schema.Key, from, end, pageRecords)
			for i, key := range keys {
				visit(dbfile.ChangeAt(key, values[i]))
			}
			if from = nil; len(keys) == pageRecords {
				from = slices.Concat(keys[len(keys)-1], []byte{0})
			}
			return nil
		})
		if err == nil {
			err = rest()
		}
	}
	return compacted, err
}

// restBetweenPages returns what to call after each page. It rests only as long as it worked while nobody writes.
func (e *Engine) restBetweenPages(ctx context.Context) func() error {
	var owed time.Duration
	var wroteAt time.Time
	began, applied := time.Now(), e.server.AppliedIndex()
	return func() error {
		if now := e.server.AppliedIndex(); now != applied {
			applied, wroteAt = now, time.Now()
		}
		rest := time.Since(began)
		if time.Since(wroteAt) < maxRest {
			rest *= usageRest
		}
		owed = e.rest(owed + rest)
		began = time.Now()
		return ctx.Err()
	}
}
