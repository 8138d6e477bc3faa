package dbfile

import (
	"fmt"
	"runtime/debug"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/schema"
)

const (
	// replayBatch is about how much memory a transaction holds.
	replayBatch = 16 << 20
	// recordOverhead is what bbolt keeps in memory for a record besides its data.
	recordOverhead = 150
	// replayMapSize is address space, reserved so that growth needs no remapping.
	replayMapSize = 10 << 30
)

// Replay brings a copy of an etcd database forward, with no etcd running. The
// file is of no use unless Finish succeeds.
type Replay struct {
	db       *bbolt.DB
	tx       *bbolt.Tx
	keys     *bbolt.Bucket
	pending  int
	revision int64
}

func (r *Replay) begin() (err error) {
	if r.tx, err = r.db.Begin(true); err != nil {
		return err
	}
	if r.keys = r.tx.Bucket(schema.Key.Name()); r.keys == nil {
		return errNoKeys
	}
	r.keys.FillPercent, r.pending = 0.9, 0 // as etcd, which also only appends
	return nil
}

// Revision is that of the last change.
func (r *Replay) Revision() int64 { return r.revision }

// Append adds the next change, and keeps its data.
func (r *Replay) Append(c Change) error {
	if continues := c.Revision == r.revision && c.Sub > 0 || c.Revision == r.revision+1 && c.Sub == 0; !continues {
		return fmt.Errorf("change %d of revision %d cannot follow revision %d", c.Sub, c.Revision, r.revision)
	}
	r.revision = c.Revision
	if err := r.keys.Put(c.Key(), c.Data); err != nil {
		return err
	}
	if r.pending += len(c.Data) + recordOverhead; r.pending < replayBatch {
		return nil
	}
	if err := r.tx.Commit(); err != nil {
		return err
	}
	return r.begin()
}

// ClearLeasesAndAuth removes every lease, user and role.
func (r *Replay) ClearLeasesAndAuth() error {
	for _, bucket := range leaseAndAuthBuckets {
		if err := r.clear(bucket); err != nil {
			return err
		}
	}
	return nil
}

func (r *Replay) clear(bucket backend.Bucket) error {
	if r.tx.Bucket(bucket.Name()) != nil {
		if err := r.tx.DeleteBucket(bucket.Name()); err != nil {
			return err
		}
	}
	_, err := r.tx.CreateBucket(bucket.Name())
	return err
}

// SetLeaseOrAuth sets an entry of the leases and auth, or removes it if value is nil.
func (r *Replay) SetLeaseOrAuth(key string, value []byte) error {
	if len(key) < 2 || leaseAndAuthBuckets[key[0]] == nil {
		return fmt.Errorf("%.40q is not a lease, user or role", key)
	}
	bucket, err := r.tx.CreateBucketIfNotExists(leaseAndAuthBuckets[key[0]].Name())
	if err != nil {
		return err
	}
	if value == nil {
		return bucket.Delete([]byte(key[1:]))
	}
	return bucket.Put([]byte(key[1:]), value)
}

// State describes the database as it now stands.
func (r *Replay) State() (DBState, error) { return stateOf(r.tx) }

// Finish makes the database durable and closes it. Alarms are dropped: they
// belong to members that the restored cluster does not have.
func (r *Replay) Finish() error {
	defer r.Close()
	if err := r.clear(schema.Alarm); err != nil {
		return err
	}
	if err := r.tx.Commit(); err != nil {
		return err
	}
	return r.db.Sync()
}

// Close abandons the work, unless it is finished.
func (r *Replay) Close() {
	if r.tx != nil {
		_ = r.tx.Rollback() // fails if it is over already
	}
	_ = r.db.Close()
}

// OpenReplay opens a database that has no trailing hash.
func OpenReplay(path string) (_ *Replay, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer RecoverAs(&err)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout: LockTimeout, NoSync: true, NoGrowSync: true, NoFreelistSync: true,
		FreelistType: bbolt.FreelistMapType, InitialMmapSize: replayMapSize,
	})
	if err != nil {
		return nil, err
	}
	r := &Replay{db: db}
	if err := r.begin(); err != nil {
		r.Close()
		return nil, err
	}
	r.revision = storedRevision(r.tx)
	return r, nil
}
