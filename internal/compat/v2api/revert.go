package v2api

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Reversal puts one key or directory back as it was, in a transaction of its own, which watchers see as a v2 write.
type Reversal struct {
	// Key is its v3 key.
	Key string
	// Existed is about then, and Exists about now.
	Existed, Exists bool
	// Guards hold while it is as it is now.
	Guards []clientv3.Cmp
	Ops    []clientv3.Op
	// Obstacle, if set, is why it has to stay as it is.
	Obstacle string
}

// KeyOf returns the v3 key of a v2 path.
func KeyOf(path string) string { return nodeKey(path) }

// Revert takes every v3 key under Prefix as it was and as it is. It returns, in the order in which to apply them, the
// reversals for the v3 keys that begin with prefix. What has a TTL is left out unless it outlasts validUntil.
func Revert(then, now []*mvccpb.KeyValue, prefix string, validUntil time.Time) ([]Reversal, error) {
	past, err := treeOf(then)
	if err != nil {
		return nil, err
	}
	present, err := treeOf(now)
	if err != nil {
		return nil, err
	}
	r := &reverter{present: present, prefix: prefix, validUntil: validUntil}
	r.children(past.root, present.root)
	return r.reversals, nil
}

func treeOf(stored []*mvccpb.KeyValue) (*tree, error) {
	t := newTree()
	for _, kv := range stored {
		if _, _, err := t.put(kv); err != nil {
			return nil, err
		}
	}
	return t, nil
}

type reverter struct {
	present    *tree
	prefix     string
	validUntil time.Time
	reversals  []Reversal
}

// children takes a directory as it was and as it is. Either may be nil.
func (r *reverter) children(was, is *entry) {
	var then, now map[string]*entry
	if was != nil {
		then = was.children
	}
	if is != nil {
		now = is.children
	}
	names := slices.Concat(slices.Collect(maps.Keys(then)), slices.Collect(maps.Keys(now)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		r.node(then[name], now[name])
	}
}

func (r *reverter) node(was, is *entry) {
	key := nodeKey(cmp.Or(was, is).path)
	if !strings.HasPrefix(key, r.prefix) {
		if strings.HasPrefix(r.prefix, key+"/") {
			r.above(key, was, is)
		}
		return
	}
	same := was != nil && is != nil && was.dir == is.dir && was.value == is.value && was.Expires.Equal(is.Expires)
	switch {
	case same:
	case was != nil && r.hasEnded(was):
		r.leave(key, "it had a TTL, which has run out or is to be dropped")
		return
	case is != nil && (was == nil || was.dir != is.dir):
		r.children(nil, is)
		empty := unchanged(key+"/", 0).WithPrefix()
		r.add(key, false, true, r.present.removal(is, actionDelete, is.unchanged(), empty))
		if is = nil; was == nil {
			return
		}
		fallthrough
	default:
		r.put(key, was, is)
	}
	r.children(was, is)
}

// above is node for a directory on the way to the prefix, which is made again only if something is to go into it.
func (r *reverter) above(key string, was, is *entry) {
	start := len(r.reversals)
	if is == nil && was.dir {
		r.put(key, was, nil)
	}
	inner := len(r.reversals)
	r.children(was, is)
	switch empty := len(r.reversals) == inner; {
	case empty:
		r.reversals = r.reversals[:start]
	case is == nil && r.hasEnded(was):
		r.reversals = r.reversals[:start]
		r.leave(key, "it had a TTL, which has run out or is to be dropped")
	case is != nil && !is.dir:
		r.reversals = r.reversals[:start]
		r.leave(key, "it was a directory, and is now a key outside the prefix")
	}
}

func (r *reverter) hasEnded(e *entry) bool {
	return !e.Expires.IsZero() && e.Expires.Before(r.validUntil)
}

func (r *reverter) leave(key, why string) {
	r.reversals = append(r.reversals, Reversal{Key: key, Obstacle: why})
}

func (r *reverter) add(key string, existed, exists bool, w *write) {
	r.reversals = append(r.reversals, Reversal{Key: key, Existed: existed, Exists: exists, Guards: w.guards, Ops: w.ops})
}

func (r *reverter) put(key string, was, is *entry) {
	written, revision := record{Action: actionSet, dir: was.dir, value: was.value, Expires: was.Expires}, int64(0)
	switch {
	case is != nil && is.dir:
		written.Action, written.Created, written.Modified, revision = actionUpdate, is.Created, is.Modified, is.revision
	case is != nil:
		revision = is.revision
	case len(was.children) > 0:
		written.Action = "" // as when a key's directories come with it
	}
	guards := []clientv3.Cmp{unchanged(key, revision)}
	if dir, _ := split(was.path); dir != "" && is == nil {
		guards = append(guards, (&entry{path: dir, record: record{dir: true, revision: 1}}).stillThere())
	}
	r.add(key, true, is != nil, r.present.newWrite(was.path, written, guards...).put())
}
