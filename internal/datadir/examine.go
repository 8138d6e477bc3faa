package datadir

import (
	"errors"
	"fmt"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"
)

// Examine reads every record of the database, which Inspect does not, and
// returns what is wrong with it, if anything. It is for after a crash.
func (d *Dir) Examine() (damage string) {
	err := viewDatabase(dbPath(d.member()), func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
			holdsKeys := string(name) == string(schema.Key.Name())
			var previous []byte
			return bucket.ForEach(func(key, value []byte) error {
				if previous != nil && string(key) <= string(previous) {
					return errors.New("its records are out of order")
				}
				if previous = key; holdsKeys {
					return proto.Unmarshal(value, &mvccpb.KeyValue{})
				}
				return nil
			})
		})
	})
	if err == nil || isAccessError(err) {
		return ""
	}
	return fmt.Sprintf("the database cannot be read to its end: %.200s", err)
}
