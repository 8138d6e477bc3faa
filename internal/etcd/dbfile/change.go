package dbfile

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"

	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"google.golang.org/protobuf/encoding/protowire"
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

// Key is the change's key in the key bucket.
func (c Change) Key() []byte {
	key := mvcc.RevToBytes(mvcc.Revision{Main: c.Revision, Sub: c.Sub}, mvcc.NewRevBytes())
	if c.Deleted {
		key = append(key, 't')
	}
	return key
}

// ChangeAt reads a record of the key bucket. It does not copy data.
func ChangeAt(key, data []byte) Change {
	at := mvcc.BytesToRev(key)
	return Change{Revision: at.Main, Sub: at.Sub, Deleted: mvcc.IsTombstone(key), Data: data}
}

// Sizes returns the change's key, and the length of its value. Unlike decoding Data, it copies neither.
func (c Change) Sizes() (key []byte, valueSize int) {
	const keyField, valueField = 1, 5
	for data := c.Data; len(data) > 0; {
		field, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			break
		}
		if kind == protowire.BytesType {
			_, _, tagLength := protowire.ConsumeTag(data)
			switch content, _ := protowire.ConsumeBytes(data[tagLength:]); field {
			case keyField:
				key = content
			case valueField:
				valueSize = len(content)
			}
		}
		data = data[length:]
	}
	return key, valueSize
}

// setSum hashes distinct entries in any order.
type setSum [sha256.Size]byte

func (s *setSum) add(entry []byte) {
	hash := sha256.Sum256(entry)
	subtle.XORBytes(s[:], s[:], hash[:])
}

func (s *setSum) String() string { return hex.EncodeToString(s[:]) }
