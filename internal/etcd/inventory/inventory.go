// Package inventory describes what a restore changes besides values: who may log
// in, and who holds the keys that serve as locks.
package inventory

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/authpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/autoetcd/autoetcd/internal/compat/v2api"
)

// Inventory is the auth state and the leased keys of one database.
type Inventory struct {
	AuthEnabled bool            `json:"auth_enabled,omitempty"`
	Users       map[string]User `json:"users,omitempty"`
	// Roles has the sorted permissions of each role.
	Roles map[string][]string `json:"roles,omitempty"`
	// Leased has, for each leased key, a digest of its name and one of its holder.
	// That is 16 bytes of JSON for each key.
	Leased []byte `json:"leased,omitempty"`
}

// User is one of etcd's users.
type User struct {
	Roles []string `json:"roles,omitempty"`
	// Password is a digest of the salted hash. Without the salt, no guess can be tested against it.
	Password string `json:"password,omitempty"`
}

const (
	keySize    = 8
	holderSize = 4
)

// Holders maps each leased key to its holder: the lease of a v3 key, or the value
// of a v2 key with a TTL.
type Holders map[[keySize]byte][holderSize]byte

// Note takes in the latest state of a key. A tombstone counts as a key without a lease.
func (h Holders) Note(kv *mvccpb.KeyValue) {
	holder, leased := v2api.TimedValue(kv)
	if kv.Lease != 0 {
		holder, leased = binary.BigEndian.AppendUint64(nil, uint64(kv.Lease)), true
	}
	if key := [keySize]byte(digest(kv.Key)); leased {
		h[key] = [holderSize]byte(digest(holder))
	} else {
		delete(h, key)
	}
}

// New sums up what was read from a database.
func New(authEnabled bool, users []*authpb.User, roles []*authpb.Role, holders Holders) Inventory {
	inv := Inventory{AuthEnabled: authEnabled, Users: map[string]User{}, Roles: map[string][]string{}}
	for _, u := range users {
		user := User{Roles: slices.Sorted(slices.Values(u.Roles))}
		if len(u.Password) > 0 {
			user.Password = hex.EncodeToString(digest(u.Password)[:8])
		}
		inv.Users[string(u.Name)] = user
	}
	for _, r := range roles {
		var permissions []string
		for _, p := range r.KeyPermission {
			permissions = append(permissions, fmt.Sprintf("%s %q %q", p.PermType, p.Key, p.RangeEnd))
		}
		slices.Sort(permissions)
		inv.Roles[string(r.Name)] = permissions
	}
	entries := make([][]byte, 0, len(holders))
	for key, holder := range holders {
		entries = append(entries, slices.Concat(key[:], holder[:]))
	}
	slices.SortFunc(entries, bytes.Compare)
	inv.Leased = slices.Concat(entries...)
	return inv
}

func (inv Inventory) holders() Holders {
	holders := Holders{}
	for rest := inv.Leased; len(rest) >= keySize+holderSize; rest = rest[keySize+holderSize:] {
		holders[[keySize]byte(rest)] = [holderSize]byte(rest[keySize:])
	}
	return holders
}

func digest(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}
