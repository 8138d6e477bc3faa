package datadir

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"
)

// LookAt describes a database file, which may have a trailing hash.
func LookAt(path string) (look Look, err error) {
	err = viewFile(path, func(tx *bbolt.Tx) error {
		look, err = lookAt(tx)
		return err
	})
	return look, err
}

func lookAt(tx *bbolt.Tx) (look Look, err error) {
	look.Revision = storedRevision(tx)
	look.Tip = tipAt(tx, look.Revision)
	look.Side, err = ReadSide(func(bucket backend.Bucket, visit func(key, value []byte) error) error {
		return forEach(tx, bucket, visit)
	})
	return look, err
}

func tipAt(tx *bbolt.Tx, revision int64) string {
	first := Change{Revision: revision}.Key()
	if key, data := tx.Bucket(schema.Key.Name()).Cursor().Seek(first); bytes.HasPrefix(key, first) {
		return TipOf(data)
	}
	return ""
}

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
	err = viewFile(path, func(tx *bbolt.Tx) error {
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

func viewFile(path string, view func(*bbolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer recoverAs(&err)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return errors.New("it is empty")
	}
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: lockPatience})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return fmt.Errorf("it is cut short, at %d of %d bytes", info.Size(), tx.Size())
		}
		if tx.Bucket(schema.Key.Name()) == nil {
			return errNoKeys
		}
		return view(tx)
	})
}
