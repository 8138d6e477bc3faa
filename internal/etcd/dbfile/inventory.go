package dbfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/authpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/pkg/v3/traceutil"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/compat/v2api"
	"github.com/autoetcd/autoetcd/internal/etcd/inventory"
)

// ReadInventory reads a database file, which may end in a snapshot's hash.
func ReadInventory(path string) (inventory.Inventory, error) {
	var (
		enabled bool
		users   []*authpb.User
		roles   []*authpb.Role
		holders = inventory.Holders{}
	)
	err := View(path, func(tx *bbolt.Tx) error {
		if auth := tx.Bucket(schema.Auth.Name()); auth != nil {
			enabled = bytes.Equal(auth.Get(schema.AuthEnabledKeyName), []byte{1})
		}
		return errors.Join(
			forEachMessage(tx, schema.AuthUsers, func(u *authpb.User) { users = append(users, u) }),
			forEachMessage(tx, schema.AuthRoles, func(r *authpb.Role) { roles = append(roles, r) }),
			forEachMessage(tx, schema.Key, holders.Note),
		)
	})
	if err != nil {
		return inventory.Inventory{}, fmt.Errorf("cannot read the users and leases in %s: %w", path, err)
	}
	return inventory.New(enabled, users, roles, holders), nil
}

// forEachMessage decodes the values of a bucket. Those of schema.Key come oldest first.
func forEachMessage[T any, M interface {
	*T
	proto.Message
}](tx *bbolt.Tx, bucket backend.Bucket, visit func(M)) error {
	return ForEach(tx, bucket, func(_, value []byte) error {
		message := M(new(T))
		if err := proto.Unmarshal(value, message); err != nil {
			return err
		}
		visit(message)
		return nil
	})
}

// DropLeasedKeys revokes every lease in a database file that has no trailing hash,
// and expires every v2 key that has a TTL. These are ordinary deletions, so it
// returns the revision that they lead to.
func DropLeasedKeys(path string) (dropped int, revision int64, err error) {
	leased := map[string]bool{}
	err = View(path, func(tx *bbolt.Tx) error {
		return forEachMessage(tx, schema.Key, func(kv *mvccpb.KeyValue) {
			if kv.Lease != 0 {
				leased[string(kv.Key)] = true
			} else {
				delete(leased, string(kv.Key))
			}
		})
	})
	if err == nil {
		err = Edit(path, func(be backend.Backend) error {
			kv := mvcc.NewStore(zap.NewNop(), be, &lease.FakeLessor{}, mvcc.StoreConfig{})
			defer kv.Close()
			for _, key := range slices.Sorted(maps.Keys(leased)) {
				kv.DeleteRange([]byte(key), nil)
			}
			timed, err := expireV2Keys(kv)
			dropped, revision = len(leased)+timed, kv.Rev()

			tx := be.BatchTx()
			tx.LockOutsideApply()
			defer tx.Unlock()
			tx.UnsafeDeleteBucket(schema.Lease)
			tx.UnsafeCreateBucket(schema.Lease)
			return err
		})
	}
	if err != nil {
		return 0, 0, fmt.Errorf("cannot drop the leased keys in %s: %w", path, err)
	}
	return dropped, revision, nil
}

func expireV2Keys(kv mvcc.KV) (int, error) {
	stored, err := kv.Range(context.Background(), []byte(v2api.Prefix), []byte(clientv3.GetPrefixRangeEnd(v2api.Prefix)), mvcc.RangeOptions{})
	if err != nil {
		return 0, err
	}
	transactions, timed, err := v2api.ExpireAll(stored.KVs)
	for _, ops := range transactions {
		write := kv.Write(traceutil.TODO())
		for _, op := range ops {
			if op.IsPut() {
				write.Put(op.KeyBytes(), op.ValueBytes(), lease.NoLease)
			} else {
				write.DeleteRange(op.KeyBytes(), op.RangeBytes())
			}
		}
		write.End()
	}
	return timed, err
}
