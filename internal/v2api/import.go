package v2api

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A batch stays within etcd's default limits on a transaction.
const (
	batchKeys  = 100
	batchBytes = 256 << 10
)

// Imported counts what Import did.
type Imported struct {
	Keys, Directories int
	// Present were there already, or had been written or removed here since an earlier import.
	Present int
	Expired int
	// Clashes are paths that are a key on one side and a directory on the other.
	Clashes []string
	// Index is below that of every later write.
	Index uint64
}

// Import adds a tree from an old etcd, with its indexes and expiry times. index is
// the old store's X-Etcd-Index, if known. Nothing that is there is overwritten.
func Import(ctx context.Context, kv clientv3.KV, root *Node, index uint64) (Imported, error) {
	nodes, err := flatten(root, "")
	if err != nil {
		return Imported{}, err
	}
	for _, n := range nodes {
		index = max(index, n.ModifiedIndex, n.CreatedIndex)
	}
	for {
		t, err := loadTree(ctx, kv, 0)
		if err != nil {
			return Imported{}, err
		}
		if imported, err := t.adopt(ctx, kv, nodes, index); !errors.Is(err, errStale) {
			return imported, err
		}
	}
}

// flatten lists the nodes, parents first, and refuses a tree that etcd could not have sent.
func flatten(n *Node, parent string) (nodes []*Node, err error) {
	if n == nil {
		return nil, errors.New("the tree has a null node")
	}
	path, value := cleanPath(n.Key), ""
	if n.Value != nil {
		value = *n.Value
	}
	if err := checkLimits(path, value); err != nil {
		return nil, fmt.Errorf("%.200q: %w", n.Key, err)
	}
	if !n.Dir && (len(n.Nodes) > 0 || path == "") || parent != "" && !isBelow(path, parent) {
		return nil, fmt.Errorf("%.200q is out of place in the tree", n.Key)
	}
	if path != "" {
		nodes = append(nodes, n)
	}
	for _, child := range n.Nodes {
		below, err := flatten(child, path)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, below...)
	}
	return nodes, nil
}

// adopt raises the base first, so that no index goes backwards even if it is cut
// short, and writes it again last, with the index up to which the import is whole.
func (t *tree) adopt(ctx context.Context, kv clientv3.KV, nodes []*Node, index uint64) (Imported, error) {
	base := t.base
	base.Base = max(base.Base, index-min(index, uint64(t.revision)))
	var done uint64
	_, _ = fmt.Sscan(base.value, &done) // zero before the first import
	imported := Imported{Index: base.Base + uint64(t.revision)}

	batch, wrote := importBatch{kv: kv, guards: []clientv3.Cmp{unchanged(baseKey, t.base.revision)}}, false
	if base.Base != t.base.Base {
		batch.ops = append(batch.ops, clientv3.OpPut(baseKey, record{Base: base.Base, value: base.value}.encode()))
	}
	expired := "\x00"
	for _, n := range nodes {
		path := cleanPath(n.Key)
		r := record{Base: base.Base, Created: max(1, n.CreatedIndex), Modified: max(1, n.ModifiedIndex), Announced: max(1, n.ModifiedIndex), dir: n.Dir}
		if n.Value != nil && !n.Dir {
			r.value = *n.Value
		}
		if n.Expiration != nil {
			r.Expires = n.Expiration.UTC()
		}
		at, missing := t.nearest(path)
		switch {
		case isBelow(path, expired):
			imported.Expired++
		case len(missing) == 0 && at.dir != n.Dir || len(missing) > 0 && !at.dir:
			imported.Clashes = append(imported.Clashes, path)
		case len(missing) == 0 || r.Modified <= done && at.lastRemoval > done:
			imported.Present++
		case !r.Expires.IsZero() && r.Expires.Before(time.Now()):
			imported.Expired, expired = imported.Expired+1, path
		default:
			if err := batch.add(ctx, t, path, r); err != nil {
				return imported, err
			}
			if wrote = true; n.Dir {
				imported.Directories++
			} else {
				imported.Keys++
			}
		}
	}
	if err := batch.flush(ctx); err != nil || !wrote && done >= index {
		return imported, err
	}
	batch.ops = []clientv3.Op{clientv3.OpPut(baseKey, record{Base: base.Base, value: fmt.Sprint(max(done, index))}.encode())}
	return imported, batch.flush(ctx)
}

type importBatch struct {
	kv     clientv3.KV
	guards []clientv3.Cmp
	ops    []clientv3.Op
	bytes  int
}

// add puts a node, and any parents that the saved tree left out, into t and into the batch.
func (b *importBatch) add(ctx context.Context, t *tree, path string, r record) error {
	at, missing := t.nearest(path)
	if len(missing) > 1 {
		dir, _ := split(path)
		if err := b.add(ctx, t, dir, record{Base: r.Base, Created: r.Created, Modified: r.Created, Announced: r.Created, dir: true}); err != nil {
			return err
		}
		return b.add(ctx, t, path, r)
	}
	stored := r.encode()
	if len(b.guards) >= batchKeys || b.bytes+len(stored) > batchBytes {
		if err := b.flush(ctx); err != nil {
			return err
		}
	}
	if at.revision != 0 {
		b.guards = append(b.guards, at.stillThere())
	}
	b.guards, b.ops = append(b.guards, unchanged(nodeKey(path), 0)), append(b.ops, clientv3.OpPut(nodeKey(path), stored))
	b.bytes += len(stored) + 3*len(path)
	t.place(path, r)
	return nil
}

func (b *importBatch) flush(ctx context.Context) error {
	if len(b.ops) == 0 {
		return nil
	}
	response, err := b.kv.Txn(ctx).If(b.guards...).Then(b.ops...).Commit()
	if err != nil {
		return err
	}
	if *b = (importBatch{kv: b.kv}); !response.Succeeded {
		return errStale
	}
	return nil
}
