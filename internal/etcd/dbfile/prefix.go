package dbfile

import (
	"bytes"
	"slices"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"
)

// ReadKeys returns, in order, the keys of a database file that exist and are wanted.
func ReadKeys(path string, wanted func(key []byte) bool) (kvs []*mvccpb.KeyValue, err error) {
	seen := map[string]bool{}
	err = viewKeys(path, func(tx *bbolt.Tx) error {
		cursor := tx.Bucket(schema.Key.Name()).Cursor()
		for at, data := cursor.Last(); at != nil; at, data = cursor.Prev() {
			kv := new(mvccpb.KeyValue)
			if err := proto.Unmarshal(data, kv); err != nil {
				return err
			}
			// A record with no key only marks a raised revision.
			if len(kv.Key) == 0 || !wanted(kv.Key) || seen[string(kv.Key)] {
				continue
			}
			if seen[string(kv.Key)] = true; !mvcc.IsTombstone(at) {
				kvs = append(kvs, kv)
			}
		}
		return nil
	})
	slices.SortFunc(kvs, func(a, b *mvccpb.KeyValue) int { return bytes.Compare(a.Key, b.Key) })
	return kvs, err
}
