package v2api

import (
	"maps"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// tree is the v2 store as of one revision.
type tree struct {
	root *entry
	// timed are the entries that expire.
	timed map[*entry]bool
	// index is that of the last write, and revision how far v3 has been followed.
	index    uint64
	revision int64
	base     record
}

// entry is a key or a directory.
type entry struct {
	record
	path     string
	children map[string]*entry
	// lastRemoval is the index at which a child last went.
	lastRemoval uint64
}

func newTree() *tree {
	return &tree{root: &entry{record: record{dir: true}, children: map[string]*entry{}}, timed: map[*entry]bool{}}
}

// nearest returns the entry at path or, failing that, its closest ancestor, and
// the names that are missing below that.
func (t *tree) nearest(path string) (*entry, []string) {
	at, names := t.root, strings.Split(path, "/")[1:]
	for len(names) > 0 && at.children[names[0]] != nil {
		at, names = at.children[names[0]], names[1:]
	}
	return at, names
}

func (t *tree) find(path string) (*entry, *Error) {
	at, missing := t.nearest(path)
	switch {
	case len(missing) == 0:
		return at, nil
	case !at.dir:
		return nil, t.fail(codeNotDir, at.path)
	default:
		return nil, t.fail(codeKeyNotFound, at.path+"/"+missing[0])
	}
}

// recordAt returns a copy, or nil.
func (t *tree) recordAt(path string) *record {
	if e, missing := t.nearest(path); len(missing) == 0 && path != "" {
		return new(e.record)
	}
	return nil
}

func (t *tree) fail(code int, cause string) *Error { return newError(code, cause, t.index) }

// put takes in one stored key, and returns the path and record of a node or a removal.
func (t *tree) put(kv *mvccpb.KeyValue) (string, record, error) {
	r, err := decodeRecord(kv)
	if err != nil {
		return "", r, err
	}
	t.index = max(t.index, r.index())
	key := string(kv.Key)
	if path, ok := strings.CutPrefix(key, nodesPrefix); ok && strings.HasPrefix(path, "/") {
		t.place(path, r)
		return path, r, nil
	}
	if dir, ok := strings.CutPrefix(key, gonePrefix); ok && strings.HasPrefix(dir, "/") {
		if at, missing := t.nearest(strings.TrimSuffix(dir, "/")); len(missing) == 0 {
			at.lastRemoval = r.index()
		}
		return dir + r.value, r, nil
	}
	if key == baseKey {
		t.base = r
	}
	return "", record{}, nil
}

// place makes the parents too, in case somebody has deleted their v3 keys.
func (t *tree) place(path string, r record) {
	at, missing := t.nearest(path)
	for _, name := range missing {
		if at.children == nil {
			at.children = map[string]*entry{}
		}
		child := &entry{path: at.path + "/" + name, record: record{dir: true}}
		at.children[name], at = child, child
	}
	at.record = r
	if delete(t.timed, at); !r.Expires.IsZero() {
		t.timed[at] = true
	}
}

func (t *tree) remove(path string) {
	dir, name := split(path)
	if parent, missing := t.nearest(dir); len(missing) == 0 && parent.children[name] != nil {
		parent.children[name].walk(func(e *entry) { delete(t.timed, e) })
		delete(parent.children, name)
	}
}

func (e *entry) walk(visit func(*entry)) {
	visit(e)
	for _, child := range e.children {
		child.walk(visit)
	}
}

// changedSince reports whether a watcher of path may have had an event at index
// or later. It needs no history, and errs only about which sibling was removed.
func (t *tree) changedSince(path string, recursive bool, index uint64) bool {
	at, missing := t.nearest(path)
	changed := false
	switch {
	case len(missing) > 0:
		changed = at.lastRemoval >= index
	case recursive:
		at.walk(func(e *entry) { changed = changed || e.Announced >= index || e.lastRemoval >= index })
	default:
		changed = at.Announced >= index
	}
	// What is younger than the index may have taken the place of something removed.
	for !changed && at != t.root && at.Created >= index {
		dir, _ := split(at.path)
		at, _ = t.nearest(dir)
		changed = at.lastRemoval >= index
	}
	return changed
}

// Node is a key or a directory as the API shows it.
type Node struct {
	Key           string     `json:"key,omitempty"`
	Value         *string    `json:"value,omitempty"`
	Dir           bool       `json:"dir,omitempty"`
	Expiration    *time.Time `json:"expiration,omitempty"`
	TTL           int64      `json:"ttl,omitempty"`
	Nodes         []*Node    `json:"nodes,omitempty"`
	ModifiedIndex uint64     `json:"modifiedIndex,omitempty"`
	CreatedIndex  uint64     `json:"createdIndex,omitempty"`
}

func (r record) node(path string, now time.Time) *Node {
	n := &Node{Key: path, Dir: r.dir, ModifiedIndex: r.Modified, CreatedIndex: r.Created}
	if !r.dir {
		n.Value = &r.value
	}
	if !r.Expires.IsZero() {
		left := max(0, r.Expires.Sub(now))
		n.Expiration, n.TTL = new(r.Expires.UTC()), int64(left/time.Second)
		if left%time.Second > 0 {
			n.TTL++
		}
	}
	return n
}

// list leaves out hidden names, and goes down depth levels; all, if negative.
func (e *entry) list(depth int, now time.Time) *Node {
	n := e.node(e.path, now)
	if depth == 0 {
		return n
	}
	for _, name := range slices.Sorted(maps.Keys(e.children)) {
		if !strings.HasPrefix(name, "_") {
			n.Nodes = append(n.Nodes, e.children[name].list(depth-1, now))
		}
	}
	return n
}
