package engine

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/etcd/pkg/v3/traceutil"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"

	"github.com/autoetcd/autoetcd/internal/inventory"
)

// Inventory reads what this member has applied, so it needs no quorum. Keys are
// read a page at a time, each at the latest revision, so that writes go on and a
// compaction does not fail it.
func (e *Engine) Inventory() (inventory.Inventory, error) {
	holders := inventory.Holders{}
	var owed time.Duration
	for from := []byte{0}; ; {
		began := time.Now()
		page, err := e.latestKeys(from)
		if err != nil {
			return inventory.Inventory{}, err
		}
		for _, kv := range page.KVs {
			holders.Note(kv)
		}
		if len(page.KVs) < hashPage {
			break
		}
		from = slices.Concat(page.KVs[hashPage-1].Key, []byte{0})
		if owed += time.Since(began); owed > 5*time.Millisecond {
			e.pause(owed)
			owed = 0
		}
	}

	var inv inventory.Inventory
	if !e.whileOpen(func() {
		auth := schema.NewAuthBackend(e.server.Logger(), e.server.Backend()).ReadTx()
		auth.RLock()
		enabled, users, roles := auth.UnsafeReadAuthEnabled(), auth.UnsafeGetAllUsers(), auth.UnsafeGetAllRoles()
		auth.RUnlock()
		inv = inventory.New(enabled, users, roles, holders)
	}) {
		return inventory.Inventory{}, errStopping
	}
	return inv, nil
}

func (e *Engine) latestKeys(from []byte) (page *mvcc.RangeResult, err error) {
	if !e.whileOpen(func() {
		read := e.server.KV().Read(mvcc.SharedBufReadTxMode, traceutil.TODO())
		defer read.End()
		page, err = read.Range(context.Background(), from, []byte{}, mvcc.RangeOptions{Limit: hashPage})
	}) {
		return nil, errStopping
	}
	return page, err
}
