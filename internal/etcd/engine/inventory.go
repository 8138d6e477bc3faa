package engine

import (
	"context"
	"time"

	"go.etcd.io/etcd/api/v3/authpb"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/etcd/inventory"
)

// Inventory reads what this member has applied, so it needs no quorum. Keys are
// read a page at a time, each at the latest revision, so that writes go on and a
// compaction does not fail it.
func (e *Engine) Inventory() (inventory.Inventory, error) {
	holders := inventory.Holders{}
	var owed time.Duration
	for pages := (pager{engine: e, from: allKeys, end: allKeys}); !pages.done; {
		began := time.Now()
		page, err := pages.next(context.Background(), pageKeys)
		if err != nil {
			return inventory.Inventory{}, err
		}
		for _, kv := range page {
			holders.Note(kv)
		}
		if owed += time.Since(began); owed > 5*time.Millisecond {
			e.pause(owed)
			owed = 0
		}
	}

	var (
		users []*authpb.User
		roles []*authpb.Role
		err   error
	)
	if !e.whileOpen(func() {
		be := e.server.Backend()
		users = schema.NewAuthBackend(e.server.Logger(), be).GetAllUsers()
		roles, err = readRoles(be)
	}) {
		return inventory.Inventory{}, errStopping
	}
	return inventory.New(e.AuthEnabled(), users, roles, holders), err
}

// readRoles is ours, since etcd's reader takes the write lock, and panics in a read transaction.
func readRoles(be backend.Backend) (roles []*authpb.Role, err error) {
	tx := be.ReadTx()
	tx.RLock()
	defer tx.RUnlock()
	err = tx.UnsafeForEach(schema.AuthRoles, func(_, value []byte) error {
		roles = append(roles, &authpb.Role{})
		return proto.Unmarshal(value, roles[len(roles)-1])
	})
	return roles, err
}
