package engine

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/schema"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
)

// One call of Changes reads at most this much, in whole revisions.
const (
	batchRevisions = 1024
	batchBytes     = 1 << 20
)

// Feed reads what this member has applied, for one backup shipper. It needs no
// credentials, and never holds the database open while its caller waits.
//
// Changes come from the database in small batches. A watch that had to catch
// up would instead load its whole backlog, and block writes while it did.
type Feed struct {
	engine *Engine
	recent recent
	last   dbfile.DBState
}

// Feed returns a new feed. It costs nothing until Follow is called.
func (e *Engine) Feed() *Feed { return &Feed{engine: e} }

// State reads the revision and the side state of one instant. The term and index
// are read first, so that they never overstate it.
func (f *Feed) State() (state dbfile.DBState, err error) {
	server := f.engine.server
	state.Term = server.Term()
	state.Index = server.AppliedIndex()
	// etcd answers a write before it raises the applied index, but after the commit index.
	if last := f.lastState(); last.LeasesAndAuth != nil && last.Index == state.Index && state.Index >= server.CommittedIndex() {
		return last, nil
	}
	err = f.read(func(tx backend.ReadTx, revision int64) error {
		state.Revision = revision
		if keys, _ := between(tx, revision, math.MaxInt64-1); len(keys) > 0 {
			state.Revision = dbfile.ChangeAt(keys[len(keys)-1], nil).Revision
		}
		state.RevisionHash = revisionHash(tx, state.Revision)
		state.LeasesAndAuth, err = dbfile.ReadLeasesAndAuth(tx.UnsafeForEach)
		return err
	})
	if err == nil {
		f.recent.mu.Lock()
		defer f.recent.mu.Unlock()
		f.last = state
	}
	return state, err
}

func (f *Feed) lastState() dbfile.DBState {
	f.recent.mu.Lock()
	defer f.recent.mu.Unlock()
	return f.last
}

// Voters are the addresses of the voting members, sorted.
func (f *Feed) Voters() (addresses []string) {
	for _, m := range f.engine.members() {
		if !m.Learner {
			addresses = append(addresses, m.Address)
		}
	}
	return addresses
}

// RevisionHash is what State returned at an earlier revision, or empty if that is compacted.
func (f *Feed) RevisionHash(revision int64) (hash string, err error) {
	err = f.read(func(tx backend.ReadTx, _ int64) error {
		hash = revisionHash(tx, revision)
		return nil
	})
	return hash, err
}

// Changes returns the next whole revisions after one, and none beyond through,
// which State has seen. It fails with datadir.ErrCompacted if they are gone.
func (f *Feed) Changes(after, through int64) (changes []dbfile.Change, err error) {
	through = min(through, after+batchRevisions)
	err = f.read(func(tx backend.ReadTx, _ int64) error {
		keys, values := between(tx, after, through)
		size := 0
		for i, key := range keys {
			change := dbfile.ChangeAt(key, values[i])
			if change.Sub == 0 && size >= batchBytes {
				break
			}
			change.Data = bytes.Clone(change.Data)
			changes, size = append(changes, change), size+len(change.Data)
		}
		return nil
	})
	// Compaction announces itself before it deletes, so otherwise nothing was missing.
	if err == nil && f.engine.server.KV().FirstRev() > after {
		return f.recent.changes(after, through)
	}
	return changes, err
}

// Snapshot writes the database, with no hash. It calls begin once the instant
// is fixed. Writes to etcd may wait for it, so w must be a local file.
func (f *Feed) Snapshot(w io.Writer, begin func(size int64) error) error {
	return f.attached(func() (err error) {
		snapshot := f.engine.server.Backend().Snapshot()
		defer func() { err = errors.Join(err, snapshot.Close()) }()
		if err := begin(snapshot.Size()); err != nil {
			return err
		}
		_, err = snapshot.WriteTo(io.MultiWriter(untilStopping{f.engine}, w))
		return err
	})
}

// read gives view the database at revision or later. Writes wait meanwhile.
// ConcurrentReadTx would spare them that, but can pair the database with a
// buffer from before its last commit, which repeats records and revives deleted ones.
func (f *Feed) read(view func(tx backend.ReadTx, revision int64) error) error {
	return f.attached(func() error {
		revision := f.engine.server.KV().Rev()
		tx := f.engine.server.Backend().ReadTx()
		tx.RLock()
		defer tx.RUnlock()
		return view(tx, revision)
	})
}

// attached is whileOpen for a function that can fail. A follower that is sent a
// Raft snapshot closes its old database regardless, which shows as a panic.
func (f *Feed) attached(use func() error) error {
	result := make(chan error, 1)
	ran := f.engine.whileOpen(func() {
		defer func() {
			if cause := recover(); cause != nil {
				result <- fmt.Errorf("reading etcd's database: %v", cause)
			}
		}()
		result <- use()
	})
	if !ran {
		return errStopping
	}
	return <-result
}

// between takes no limit: with one, etcd returns records from both ends of the range.
func between(tx backend.ReadTx, after, through int64) (keys, values [][]byte) {
	return tx.UnsafeRange(schema.Key, dbfile.Change{Revision: after + 1}.Key(), dbfile.Change{Revision: through + 1}.Key(), 0)
}

func revisionHash(tx backend.ReadTx, revision int64) string {
	_, values := tx.UnsafeRange(schema.Key, dbfile.Change{Revision: revision}.Key(), dbfile.Change{Revision: revision, Sub: 1}.Key(), 0)
	if len(values) == 0 {
		return ""
	}
	return dbfile.RevisionHash(values[0])
}
