package dbfile

import (
	"bytes"
	"context"
	"io"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
)

// feedBatch is about how many bytes one call of Changes returns.
const feedBatch = 4 << 20

// FileFeed reads the database of a stopped etcd for a backup, as engine.Feed
// reads that of a running one. It holds the file open only within a call.
type FileFeed struct {
	path   string
	voters []string
}

// Follow has nothing to do, since the file does not change.
func (FileFeed) Follow(context.Context) {}

// Forget has nothing to do, since nothing is kept in memory.
func (FileFeed) Forget(int64) {}

// Voters are those that the feed was given.
func (f FileFeed) Voters() []string { return f.voters }

// State gives the term and index of the last entry that was applied.
func (f FileFeed) State() (state DBState, err error) {
	err = viewKeys(f.path, func(tx *bbolt.Tx) error {
		if state, err = stateOf(tx); err != nil {
			return err
		}
		if meta := tx.Bucket(schema.Meta.Name()); meta != nil {
			state.Index, state.Term = Uint64(meta.Get(schema.MetaConsistentIndexKeyName)), Uint64(meta.Get(schema.MetaTermKeyName))
		}
		return nil
	})
	return state, err
}

// RevisionHash is what State returned at an earlier revision, or empty if that is compacted.
func (f FileFeed) RevisionHash(revision int64) (hash string, err error) {
	err = viewKeys(f.path, func(tx *bbolt.Tx) error {
		hash = revisionHashAt(tx, revision)
		return nil
	})
	return hash, err
}

// Changes returns the next whole revisions after one, and none beyond through.
func (f FileFeed) Changes(after, through int64) (changes []Change, err error) {
	err = viewKeys(f.path, func(tx *bbolt.Tx) error {
		if meta := tx.Bucket(schema.Meta.Name()); meta != nil {
			if mark := meta.Get(schema.ScheduledCompactKeyName); mark != nil && mvcc.BytesToRev(mark).Main > after {
				return ErrCompacted
			}
		}
		cursor, size := tx.Bucket(schema.Key.Name()).Cursor(), 0
		for key, data := cursor.Seek(Change{Revision: after + 1}.Key()); key != nil; key, data = cursor.Next() {
			change := ChangeAt(key, bytes.Clone(data))
			if change.Revision > through || change.Sub == 0 && size >= feedBatch {
				break
			}
			changes, size = append(changes, change), size+len(data)+recordOverhead
		}
		return nil
	})
	return changes, err
}

// Snapshot writes the database, with no hash, once begin has accepted its size.
func (f FileFeed) Snapshot(w io.Writer, begin func(size int64) error) error {
	return viewKeys(f.path, func(tx *bbolt.Tx) error {
		if err := begin(tx.Size()); err != nil {
			return err
		}
		_, err := tx.WriteTo(w)
		return err
	})
}

// NewFileFeed opens nothing yet.
func NewFileFeed(path string, voters []string) FileFeed { return FileFeed{path, voters} }
