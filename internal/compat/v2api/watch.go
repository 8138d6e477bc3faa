package v2api

import (
	"context"
	"errors"
	"fmt"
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
