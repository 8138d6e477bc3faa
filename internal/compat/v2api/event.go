package v2api

import (
	"iter"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// The actions, as the API spells them.
const (
	actionGet              = "get"
	actionSet              = "set"
	actionCreate           = "create"
	actionUpdate           = "update"
	actionCompareAndSwap   = "compareAndSwap"
	actionDelete           = "delete"
	actionCompareAndDelete = "compareAndDelete"
	actionExpire           = "expire"
)

// Event is the body of every successful reply.
type Event struct {
	Action   string `json:"action"`
	Node     *Node  `json:"node,omitempty"`
	PrevNode *Node  `json:"prevNode,omitempty"`
	Refresh  bool   `json:"-"`

	// removed are the paths that went with a directory.
	removed []string
}

func (e *Event) index() uint64 { return e.Node.ModifiedIndex }

func (e *Event) created() bool {
	return e.Action == actionCreate || e.Action == actionSet && e.PrevNode == nil
}

func isRemoval(action string) bool {
	return action == actionDelete || action == actionCompareAndDelete || action == actionExpire
}

// newEvent describes a write, given what was at its path before, if anything.
func newEvent(path string, written record, before *record, now time.Time) *Event {
	e := &Event{Action: written.Action, Refresh: written.Refresh}
	if before != nil {
		e.PrevNode = before.node(path, now)
	}
	if isRemoval(e.Action) && before != nil {
		e.Node = &Node{Key: path, Dir: before.dir, CreatedIndex: before.Created}
	} else {
		e.Node = written.node(path, now)
	}
	e.Node.ModifiedIndex = written.index()
	return e
}

// concerns says whether a past event is one for a watcher of path.
func (e *Event) concerns(path string, recursive bool) bool {
	key := e.Node.Key
	return !e.Refresh && (key == path || recursive && isBelow(key, path) || isRemoval(e.Action) && e.Node.Dir && isBelow(path, key))
}

// byRevision yields the changes of each revision.
func byRevision(changes []*clientv3.Event) iter.Seq2[int64, []*clientv3.Event] {
	return func(yield func(int64, []*clientv3.Event) bool) {
		for rest := changes; len(rest) > 0; {
			revision := rest[0].Kv.ModRevision
			n := slices.IndexFunc(rest, func(c *clientv3.Event) bool { return c.Kv.ModRevision != revision })
			if n < 0 {
				n = len(rest)
			}
			if !yield(revision, rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// advance applies what v3 reports, and passes on the event of each revision that has one.
func (t *tree) advance(changes []*clientv3.Event, now time.Time, announce func(*Event)) error {
	for revision, changes := range byRevision(changes) {
		event, err := t.applyRevision(changes, now)
		if err != nil {
			return err
		}
		if t.revision = revision; event != nil {
			announce(event)
		}
	}
	return nil
}

// applyRevision relies on a removal's transaction writing its mark before it deletes.
func (t *tree) applyRevision(changes []*clientv3.Event, now time.Time) (event *Event, err error) {
	for _, change := range changes {
		path, isNode := strings.CutPrefix(string(change.Kv.Key), nodesPrefix)
		if isNode = isNode && strings.HasPrefix(path, "/"); change.Type == mvccpb.DELETE {
			if isNode {
				t.remove(path)
			}
			if isNode && event != nil && path != event.Node.Key {
				event.removed = append(event.removed, path)
			}
			continue
		}
		var before *record
		if isNode {
			before = t.recordAt(path)
		}
		path, written, err := t.put(change.Kv)
		if err != nil {
			return nil, err
		}
		if !isNode {
			before = t.recordAt(path)
		}
		if written.Action != "" {
			event = newEvent(path, written, before, now)
		}
	}
	return event, nil
}
