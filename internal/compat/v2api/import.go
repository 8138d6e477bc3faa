package v2api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// A batch stays within etcd's default limits on a transaction.
	batchKeys  = 100
	batchBytes = 256 << 10
	// maxImportedIndex leaves room for every later write.
	maxImportedIndex = 1 << 62
)

// Imported says what Import did.
type Imported struct {
	Keys, Directories int
	// Present were there already, and Expired had run out.
	Present, Expired int
	// Differ are keys that were there with another value, which they keep.
	Differ []string
	// Removed seem to have been removed here since an earlier import, and stay so.
	Removed []string
	// Clashes need a key where there is a directory, or the reverse.
	Clashes []string
	// Index is below that of every later write.
	Index uint64
}

// Import adds a tree from an old etcd, with its indexes and expiry times. index is
// the old store's X-Etcd-Index, if known. Nothing that is there is overwritten.
func Import(ctx context.Context, kv clientv3.KV, root *Node, index uint64) (Imported, error) {
	nodes, err := flatten(root, nil)
	if err != nil {
		return Imported{}, err
	}
	job := importJob{kv: kv, top: cleanPath(root.Key) + "/", nodes: nodes, written: map[string]bool{}}
	for _, n := range nodes {
		job.newest = max(job.newest, n.ModifiedIndex, n.CreatedIndex, 1)
	}
	if job.index = max(index, job.newest); job.index > maxImportedIndex {
		return Imported{}, fmt.Errorf("the index %d is above the limit of 2^62", job.index)
	}
	for {
		t, err := loadTree(ctx, kv, 0)
		if err != nil {
			return Imported{}, err
		}
		if imported, err := job.run(ctx, t); !errors.Is(err, errStale) {
			return imported, err
		}
	}
}

// CheckTree says why Import would refuse a tree, if it would.
func CheckTree(root *Node) error {
	_, err := flatten(root, nil)
	return err
}

// flatten lists the nodes, parents first, and refuses a tree that etcd could not have sent.
func flatten(n, parent *Node) (nodes []*Node, err error) {
	if n == nil {
		return nil, errors.New("the tree has a null node")
	}
	path := cleanPath(n.Key)
	if err := checkLimits(path, importedRecord(n, 0).value); err != nil {
		return nil, fmt.Errorf("%.200q: %w", n.Key, err)
	}
	switch {
	case !n.Dir && (len(n.Nodes) > 0 || path == ""), parent != nil && !isBelow(path, cleanPath(parent.Key)):
		return nil, fmt.Errorf("%.200q is out of place in the tree", n.Key)
	case !n.Dir && n.Value == nil:
		return nil, fmt.Errorf("%.200q has no value, and is not a directory", n.Key)
	case max(n.ModifiedIndex, n.CreatedIndex) > maxImportedIndex:
		return nil, fmt.Errorf("%.200q has an index above the limit of 2^62", n.Key)
	case path != "":
		nodes = append(nodes, n)
	}
	for _, child := range n.Nodes {
		below, err := flatten(child, n)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, below...)
	}
	return nodes, nil
}

func importedRecord(n *Node, base uint64) record {
	modified := max(1, n.ModifiedIndex)
	r := record{Base: base, Created: max(1, n.CreatedIndex), Modified: modified, Announced: modified, dir: n.Dir}
	if n.Value != nil && !n.Dir {
		r.value = *n.Value
	}
	if n.Expiration != nil {
		r.Expires = n.Expiration.UTC()
	}
	if latest := time.Now().AddDate(100, 0, 0); r.Expires.After(latest) {
		r.Expires = latest.UTC()
	}
	return r
}

// importJob is an import, which starts over whenever a client's write gets in its way.
type importJob struct {
	kv    clientv3.KV
	top   string
	nodes []*Node
	// newest is the highest index of a node, and index that of the old store.
	newest, index uint64
	// written are the paths that any attempt has stored.
	written map[string]bool
}

// run raises the base first, so that no index goes backwards even if it is cut
// short. It writes it again last, with the index up to which the tree is whole.
// That is noted for each top, since a hidden tree may come long after the rest.
func (j *importJob) run(ctx context.Context, t *tree) (Imported, error) {
	whole := map[string]uint64{}
	if t.base.value != "" && (json.Unmarshal([]byte(t.base.value), &whole) != nil || whole == nil) {
		return Imported{}, fmt.Errorf("the v3 key %s has an unreadable list of imports; restore it from a backup", baseKey)
	}
	base := max(t.base.Base, j.index-min(j.index, uint64(t.revision)))
	batch := importBatch{kv: j.kv, written: j.written, guards: []clientv3.Cmp{unchanged(baseKey, t.base.revision)}}
	if base != t.base.Base {
		batch.ops = append(batch.ops, clientv3.OpPut(baseKey, record{Base: base, value: t.base.value}.encode()))
	}
	imported, err := j.addNodes(ctx, t, &batch, base, whole[j.top])
	if err != nil {
		return imported, err
	}
	imported.Index = base + uint64(t.revision)
	if len(j.written)+len(batch.ops) == 0 && whole[j.top] >= j.newest && t.index >= j.index {
		return imported, nil
	}
	if err := batch.flush(ctx); err != nil {
		return imported, err
	}
	// Another import may have raised the base meanwhile.
	latest, err := j.kv.Get(ctx, baseKey)
	if err != nil {
		return imported, err
	}
	var stored record
	if len(latest.Kvs) > 0 {
		if stored, err = decodeRecord(latest.Kvs[0]); err != nil {
			return imported, err
		}
	}
	if stored.Base != base || stored.value != t.base.value {
		return imported, errStale
	}
	whole[j.top] = max(whole[j.top], j.newest)
	list, _ := json.Marshal(whole) // strings and numbers cannot fail
	batch.guards = []clientv3.Cmp{unchanged(baseKey, stored.revision)}
	batch.ops = []clientv3.Op{clientv3.OpPut(baseKey, record{Base: base, value: string(list)}.encode())}
	return imported, batch.flush(ctx)
}

// addNodes batches what t lacks. An earlier import has dealt with the nodes up to the index whole.
func (j *importJob) addNodes(ctx context.Context, t *tree, batch *importBatch, base, whole uint64) (imported Imported, err error) {
	expired := "\x00"
	for _, n := range j.nodes {
		path, r := cleanPath(n.Key), importedRecord(n, base)
		at, missing := t.nearest(path)
		present := len(missing) == 0
		switch {
		case j.written[path]:
			imported.count(n)
		case present && at.dir != n.Dir || !present && !at.dir:
			imported.Clashes = append(imported.Clashes, path)
		case present && at.value != r.value:
			imported.Differ = append(imported.Differ, path)
		case present:
			imported.Present++
		case isBelow(path, expired):
			imported.Expired++
		case !r.Expires.IsZero() && r.Expires.Before(time.Now()):
			imported.Expired, expired = imported.Expired+1, path
		case r.Modified <= whole && t.changedSince(path, false, whole+1):
			imported.Removed = append(imported.Removed, path)
		default:
			if err := batch.add(ctx, t, path, r); err != nil {
				return imported, err
			}
			imported.count(n)
		}
	}
	return imported, nil
}

func (i *Imported) count(n *Node) {
	if n.Dir {
		i.Directories++
	} else {
		i.Keys++
	}
}

type importBatch struct {
	kv      clientv3.KV
	written map[string]bool
	paths   []string
	guards  []clientv3.Cmp
	ops     []clientv3.Op
	bytes   int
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
	b.paths = append(b.paths, path)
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
	if !response.Succeeded {
		return errStale
	}
	for _, path := range b.paths {
		b.written[path] = true
	}
	*b = importBatch{kv: b.kv, written: b.written}
	return nil
}
