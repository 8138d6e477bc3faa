package v2api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// watch registers a watcher, or gives it a past event at once. It also returns the present index.
func (s *Server) watch(ctx context.Context, r request) (*watcher, uint64, error) {
	for {
		w, index, searchTo, err := s.watchRecent(r)
		if w != nil || err != nil {
			return w, index, err
		}
		event, err := s.searchV3(ctx, r, searchTo)
		if err != nil {
			if refusal, ok := errors.AsType[*Error](err); ok {
				refusal.Index = index
			}
			return nil, 0, err
		}
		if event != nil {
			return answered(r, event), index, nil
		}
		r.waitIndex = index + 1
	}
}

func answered(r request, e *Event) *watcher {
	w := &watcher{request: r, events: make(chan *Event, 1)}
	w.events <- e
	close(w.events)
	return w
}

// watchRecent answers from memory. If that does not reach back far enough, it
// returns instead the revision up to which v3's history has to be searched.
func (s *Server) watchRecent(r request) (w *watcher, index uint64, searchTo int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tree
	switch {
	case r.waitIndex == 0:
		r.waitIndex = t.index + 1
	case r.waitIndex >= s.history.since:
		if e := s.history.first(r); e != nil {
			return answered(r, e), t.index, 0, nil
		}
	case t.changedSince(r.path, r.recursive, r.waitIndex):
		return nil, t.index, int64(t.index - t.base.Base), nil
	}
	if s.watchers.count >= maxWatchers {
		return nil, 0, 0, t.fail(codeInternal, fmt.Sprintf("this member has its limit of %d watchers; use another", maxWatchers))
	}
	w = &watcher{request: r, events: make(chan *Event, 1)}
	if r.stream {
		w.events = make(chan *Event, streamBacklog)
	}
	s.watchers.add(w)
	return w, t.index, 0, nil
}

// searchV3 replays v3's history up to a revision that wrote the tree, for the
// first event that concerns a watcher. It starts from the oldest tree that is
// left, and fails only if that shows an event to have been compacted away.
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
	// An import replaces history, as a compaction does.
	from := max(1, base.revision, int64(r.waitIndex-1-min(base.Base, r.waitIndex-1)))
	for {
		event, compacted, err := s.replay(ctx, r, from, until)
		if compacted == 0 {
			return event, err
		}
		from = compacted
	}
}

func (s *Server) replay(ctx context.Context, r request, from, until int64) (found *Event, compacted int64, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t, err := loadTree(ctx, s.client, from)
	if errors.Is(err, rpctypes.ErrCompacted) {
		// Only a watch says where history begins.
		response := <-s.client.Watch(ctx, baseKey, clientv3.WithRev(from))
		return nil, response.CompactRevision, errors.Join(err, ctx.Err())
	} else if err != nil {
		return nil, 0, err
	}
	if t.changedSince(r.path, r.recursive, r.waitIndex) {
		cause := fmt.Sprintf("the requested history has been cleared [%d/%d]", t.base.Base+uint64(from)+1, r.waitIndex)
		return nil, 0, newError(codeIndexCleared, cause, 0)
	}
	if from >= until {
		return nil, 0, nil
	}

	for response := range s.client.Watch(ctx, Prefix, clientv3.WithPrefix(), clientv3.WithRev(from+1)) {
		if response.Err() != nil {
			return nil, response.CompactRevision, response.Err()
		}
		err := t.advance(response.Events, time.Now(), func(e *Event) {
			if found == nil && e.index() >= r.waitIndex && e.concerns(r.path, r.recursive) {
				found = e
			}
		})
		if err != nil || found != nil || t.revision >= until {
			return found, 0, err
		}
	}
	return nil, 0, errors.Join(errors.New("the v3 watch has ended"), ctx.Err())
}
