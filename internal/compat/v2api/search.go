package v2api

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// maxSearches is how many watchers may be reading v3's history at once.
	maxSearches = 64
	// oldTreeLife is how long the oldest tree is kept for more watchers that are behind.
	oldTreeLife = 10 * time.Second
)

// searchV3 reads v3's history up to a revision that wrote the tree, for the first event
// that concerns a watcher. It fails only if an event has been compacted away.
func (s *Server) searchV3(ctx context.Context, r request, until int64) (*Event, error) {
	select {
	case s.searches <- struct{}{}:
		defer func() { <-s.searches }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s.mu.RLock()
	base := s.tree.base
	s.mu.RUnlock()
	wanted := max(1, int64(r.waitIndex-1-min(base.Base, r.waitIndex-1)))
	// An import replaces history, as a compaction does.
	for from := max(wanted, base.revision); ; {
		var event *Event
		var err error
		if from > wanted {
			err = s.checkNothingMissed(ctx, r, from)
		}
		if err == nil && from < until {
			event, err = s.firstEvent(ctx, r, from, until)
		}
		if !errors.Is(err, rpctypes.ErrCompacted) {
			return event, err
		}
		// Only a watch says where history begins.
		if from = s.compactRevision(ctx, from); from == 0 {
			return nil, errors.Join(err, ctx.Err())
		}
	}
}

// compactRevision needs a revision that has been compacted. It returns zero if ctx ends.
func (s *Server) compactRevision(ctx context.Context, compacted int64) int64 {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return (<-s.client.Watch(ctx, baseKey, clientv3.WithRev(compacted))).CompactRevision
}

// checkNothingMissed asks the oldest tree that is left whether the watcher had an event before it.
func (s *Server) checkNothingMissed(ctx context.Context, r request, oldest int64) error {
	t, err := s.oldTree.at(ctx, s.client, oldest)
	if err != nil || !t.changedSince(r.path, r.recursive, r.waitIndex) {
		return err
	}
	cause := fmt.Sprintf("the requested history has been cleared [%d/%d]", t.base.Base+uint64(oldest)+1, r.waitIndex)
	return newError(codeIndexCleared, cause, 0)
}

// firstEvent looks at the revisions after from.
func (s *Server) firstEvent(ctx context.Context, r request, from, until int64) (*Event, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The watch starts one revision early, so that it fails if what the events replaced is gone.
	for response := range s.client.Watch(ctx, Prefix, clientv3.WithPrefix(), clientv3.WithRev(from)) {
		if response.Err() != nil {
			return nil, response.Err()
		}
		for revision, changes := range byRevision(response.Events) {
			if revision > from && touches(changes, r) {
				event, err := s.pastEvent(ctx, revision, changes)
				if err != nil || event != nil && event.index() >= r.waitIndex && event.concerns(r.path, r.recursive) {
					return event, err
				}
			}
			if revision >= until {
				return nil, nil
			}
		}
	}
	return nil, errors.Join(errors.New("the v3 watch has ended"), ctx.Err())
}

// touches rules out most revisions by their keys alone.
func touches(changes []*clientv3.Event, r request) bool {
	for _, change := range changes {
		path, isNode := strings.CutPrefix(string(change.Kv.Key), nodesPrefix)
		if isNode && (path == r.path || r.recursive && isBelow(path, r.path) || isBelow(r.path, path)) {
			return true
		}
	}
	return false
}

// pastEvent needs no tree of that time, but only the node that the revision replaced.
func (s *Server) pastEvent(ctx context.Context, revision int64, changes []*clientv3.Event) (*Event, error) {
	event, err := newTree().applyRevision(changes, time.Now())
	if err != nil || event == nil {
		return nil, err
	}
	replaced, err := s.client.Get(ctx, nodeKey(event.Node.Key), clientv3.WithRev(revision-1), clientv3.WithSerializable())
	if err != nil {
		return nil, err
	}
	before := newTree()
	for _, stored := range replaced.Kvs {
		if _, _, err := before.put(stored); err != nil {
			return nil, err
		}
	}
	return before.applyRevision(changes, time.Now())
}

// sharedTree is a past tree, which is loaded once for all the watchers that return after a restart.
type sharedTree struct {
	mu   sync.Mutex
	tree *tree
}

// at returns a tree that must not be changed.
func (s *sharedTree) at(ctx context.Context, kv clientv3.KV, revision int64) (*tree, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tree == nil || s.tree.revision != revision {
		loaded, err := loadTree(ctx, kv, revision)
		if err != nil {
			return nil, err
		}
		s.tree = loaded
		time.AfterFunc(oldTreeLife, s.forget)
	}
	return s.tree, nil
}

func (s *sharedTree) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tree = nil
}
