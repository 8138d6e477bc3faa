package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/authpb"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/lease/leasepb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
)

// Examine reads every page and record of the database, which Inspect does not,
// and returns what is wrong with it, if anything. It is for after a crash.
func (d *Dir) Examine() (damage string) {
	var db database
	err := dbfile.ViewWritable(d.Database(), func(tx *bbolt.Tx) error {
		if err := checkPages(tx); err != nil {
			return err
		}
		return errors.Join(checkRecords(tx), db.read(tx))
	})
	switch {
	case dbfile.IsAccessError(err):
		return ""
	case err != nil:
		return fmt.Sprintf("the database cannot be read to its end: %.200s", err)
	}
	return d.gapAfter(db)
}

func checkRecords(tx *bbolt.Tx) error {
	return errors.Join(
		dbfile.ForEach(tx, schema.Key, func(key, value []byte) error {
			mvcc.BytesToBucketKey(key) // panics unless it is a revision
			return proto.Unmarshal(value, &mvccpb.KeyValue{})
		}),
		dbfile.ForEach(tx, schema.Lease, func(_, value []byte) error { return proto.Unmarshal(value, &leasepb.Lease{}) }),
		dbfile.ForEach(tx, schema.AuthUsers, func(_, value []byte) error { return proto.Unmarshal(value, &authpb.User{}) }),
		dbfile.ForEach(tx, schema.AuthRoles, func(_, value []byte) error { return proto.Unmarshal(value, &authpb.Role{}) }),
		dbfile.ForEach(tx, schema.Alarm, func(key, _ []byte) error { return proto.Unmarshal(key, &etcdserverpb.AlarmMember{}) }),
	)
}

// gapAfter finds a database that ends before the WAL's last snapshot, unless
// the leader's copy for that snapshot is there for etcd to put in its place.
func (d *Dir) gapAfter(db database) (damage string) {
	log, err := readWAL(d.wal())
	start := log.start.GetIndex()
	if err != nil || start <= db.index {
		return ""
	}
	if _, err := os.Stat(filepath.Join(d.snap(), fmt.Sprintf("%016x.snap.db", start))); !errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return fmt.Sprintf("the database ends at log index %d, but the WAL begins at %d", db.index, start)
}
