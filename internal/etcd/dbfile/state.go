package dbfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"hash/maphash"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/model"
)

// storedRevision is the revision at which etcd would start on this database.
func storedRevision(tx *bbolt.Tx) int64 {
	last, _ := tx.Bucket(schema.Key.Name()).Cursor().Last()
	marks := [][]byte{last}
	if meta := tx.Bucket(schema.Meta.Name()); meta != nil {
		marks = append(marks, meta.Get(schema.ScheduledCompactKeyName), meta.Get(schema.FinishedCompactKeyName))
	}
	revision := int64(1)
	for _, mark := range marks {
		if mark != nil {
			revision = max(revision, mvcc.BytesToRev(mark).Main)
		}
	}
	return revision
}

// Keyspace sums up the keys that exist, with their values, revisions, versions
// and leases. Compaction does not change it.
type Keyspace struct {
	Keys int
	Sum  string
}

// ReadKeyspace reads every record of a database file.
func ReadKeyspace(path string) (space Keyspace, err error) {
	var sum setSum
	seeds := [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	seen := map[[2]uint64]struct{}{}
	err = viewKeys(path, func(tx *bbolt.Tx) error {
		var kv mvccpb.KeyValue
		cursor := tx.Bucket(schema.Key.Name()).Cursor()
		for key, data := cursor.Last(); key != nil; key, data = cursor.Prev() {
			if err := proto.Unmarshal(data, &kv); err != nil {
				return err
			}
			id := [2]uint64{maphash.Bytes(seeds[0], kv.Key), maphash.Bytes(seeds[1], kv.Key)}
			// A record with no key only marks a raised revision.
			if _, superseded := seen[id]; !superseded && !mvcc.IsTombstone(key) && len(kv.Key) > 0 {
				space.Keys++
				sum.add(data)
			}
			seen[id] = struct{}{}
		}
		return nil
	})
	space.Sum = sum.String()
	return space, err
}

// DBState is a store at one instant. Its term and index may be of an earlier one.
type DBState struct {
	model.Position
	LeasesAndAuth LeasesAndAuth
	RevisionHash  string
}

// ReadState describes a database file, which may have a trailing hash.
func ReadState(path string) (state DBState, err error) {
	err = viewKeys(path, func(tx *bbolt.Tx) error {
		state, err = stateOf(tx)
		return err
	})
	return state, err
}

func stateOf(tx *bbolt.Tx) (state DBState, err error) {
	state.Revision = storedRevision(tx)
	state.RevisionHash = revisionHashAt(tx, state.Revision)
	state.LeasesAndAuth, err = ReadLeasesAndAuth(func(bucket backend.Bucket, visit func(key, value []byte) error) error {
		return ForEach(tx, bucket, visit)
	})
	return state, err
}

func revisionHashAt(tx *bbolt.Tx, revision int64) string {
	first := Change{Revision: revision}.Key()
	if key, data := tx.Bucket(schema.Key.Name()).Cursor().Seek(first); bytes.HasPrefix(key, first) {
		return RevisionHash(data)
	}
	return ""
}

// RevisionHash hashes the first record of a revision, which tells one history from
// another at that revision. It is empty if there is no such record.
func RevisionHash(data []byte) string {
	if data == nil {
		return ""
	}
	hash := sha256.Sum256(data)
	return hex.EncodeToString(hash[:])
}
