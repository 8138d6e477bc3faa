package dbfile

import (
	"encoding/binary"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/lease/leasepb"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"
)

// StandInLease returns the entry for the lease that a change attaches its
// key to, with the given TTL. The key is empty if there is no lease.
func StandInLease(c Change, ttl int64) (key string, value []byte, err error) {
	var kv mvccpb.KeyValue
	if err := proto.Unmarshal(c.Data, &kv); err != nil || kv.Lease == 0 {
		return "", nil, err
	}
	value, err = proto.Marshal(&leasepb.Lease{ID: kv.Lease, TTL: ttl})
	return string(binary.BigEndian.AppendUint64([]byte{leaseTag}, uint64(kv.Lease))), value, err
}

const leaseTag = 'l'

// LeasesAndAuth is the state that changes without a revision: leases, users, roles and
// whether auth is on. A key is the tag of a bucket and then the key within it.
type LeasesAndAuth map[string]string

// Sum is equal for equal states.
func (s LeasesAndAuth) Sum() string {
	var sum setSum
	var entry []byte
	for key, value := range s {
		entry = append(append(binary.AppendUvarint(entry[:0], uint64(len(key))), key...), value...)
		sum.add(entry)
	}
	return sum.String()
}

// ReadLeasesAndAuth collects the leases and auth through a function that walks a bucket.
func ReadLeasesAndAuth(walk func(backend.Bucket, func(key, value []byte) error) error) (LeasesAndAuth, error) {
	leasesAndAuth := LeasesAndAuth{}
	for tag, bucket := range leaseAndAuthBuckets {
		err := walk(bucket, func(key, value []byte) error {
			leasesAndAuth[string(rune(tag))+string(key)] = string(value)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return leasesAndAuth, nil
}

// The tags are part of the backup format.
var leaseAndAuthBuckets = map[byte]backend.Bucket{leaseTag: schema.Lease, 'a': schema.Auth, 'u': schema.AuthUsers, 'r': schema.AuthRoles}
