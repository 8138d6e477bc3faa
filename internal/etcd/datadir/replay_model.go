package datadir

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"errors"

	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"

	"github.com/autoetcd/autoetcd/internal/model"
)

// ErrCompacted means that changes were asked for which etcd no longer has.
var ErrCompacted = errors.New("etcd has compacted these revisions")

// Change is one record of etcd's key bucket: a put or a deletion of one key.
type Change struct {
	Revision, Sub int64
	Deleted       bool
	// Data is an mvccpb.KeyValue, as etcd stores it.
	Data []byte
}

// ChangeAt reads a record of the key bucket. It does not copy data.
func ChangeAt(key, data []byte) Change {
	at := mvcc.BytesToRev(key)
	return Change{Revision: at.Main, Sub: at.Sub, Deleted: mvcc.IsTombstone(key), Data: data}
}

// Key is the change's key in the key bucket.
func (c Change) Key() []byte {
	key := mvcc.RevToBytes(mvcc.Revision{Main: c.Revision, Sub: c.Sub}, mvcc.NewRevBytes())
	if c.Deleted {
		key = append(key, 't')
	}
	return key
}

// Side is the state that changes without a revision: leases, users, roles and
// whether auth is on. A key is the tag of a bucket and then the key within it.
type Side map[string]string

const leaseTag = 'l'

// The tags are part of the backup format.
var sideBuckets = map[byte]backend.Bucket{leaseTag: schema.Lease, 'a': schema.Auth, 'u': schema.AuthUsers, 'r': schema.AuthRoles}

// ReadSide collects the side state through a function that walks a bucket.
func ReadSide(walk func(backend.Bucket, func(key, value []byte) error) error) (Side, error) {
	side := Side{}
	for tag, bucket := range sideBuckets {
		err := walk(bucket, func(key, value []byte) error {
			side[string(rune(tag))+string(key)] = string(value)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return side, nil
}

// Sum is equal for equal states.
func (s Side) Sum() string {
	var sum setSum
	var entry []byte
	for key, value := range s {
		entry = append(append(binary.AppendUvarint(entry[:0], uint64(len(key))), key...), value...)
		sum.add(entry)
	}
	return sum.String()
}

// setSum hashes distinct entries in any order.
type setSum [sha256.Size]byte

func (s *setSum) add(entry []byte) {
	hash := sha256.Sum256(entry)
	subtle.XORBytes(s[:], s[:], hash[:])
}

func (s *setSum) String() string { return hex.EncodeToString(s[:]) }

// TipOf hashes the first record of a revision, which tells one history from
// another at that revision. It is empty if there is no such record.
func TipOf(data []byte) string {
	if data == nil {
		return ""
	}
	hash := sha256.Sum256(data)
	return hex.EncodeToString(hash[:])
}

// Look is a store at one instant. Its term and index may be of an earlier one.
type Look struct {
	model.Position
	Side Side
	Tip  string
}
