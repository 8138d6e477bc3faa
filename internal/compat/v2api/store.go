package v2api

import (
	"context"
	"errors"
	"net/http"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// get reads this member's tree; with quorum, after it has caught up.
func (s *Server) get(ctx context.Context, r request) (*Event, uint64, error) {
	if r.quorum {
		if err := s.catchUp(ctx); err != nil {
			return nil, 0, err
		}
	}
	depth := 1
	if r.recursive {
		depth = -1
	}
	if err := s.lockUnexpired(ctx, r.path, depth); err != nil {
		return nil, 0, err
	}
	defer s.mu.RUnlock()
	e, err := s.tree.find(r.path)
	if err != nil {
		return nil, 0, err
	}
	return &Event{Action: actionGet, Node: e.list(depth, time.Now())}, s.tree.index, nil
}

// change decides on this member's tree, and decides again if that was stale.
func (s *Server) change(ctx context.Context, r request) (*Event, error) {
	depth := 0
	if r.method == http.MethodDelete && !r.recursive {
		depth = 1 // whether a directory is empty
	}
	for current := false; ; current = true {
		if err := s.lockUnexpired(ctx, r.path, depth); err != nil {
			return nil, err
		}
		w, refusal := s.tree.decide(r)
		s.mu.RUnlock()
		switch {
		case refusal == nil:
			if event, err := s.commit(ctx, w); !errors.Is(err, errStale) {
				return event, err
			}
		case current:
			return nil, refusal
		default:
			if err := s.catchUp(ctx); err != nil {
				return nil, err
			}
		}
	}
}

var errStale = errors.New("the tree has changed")

// commit returns once this member's tree shows the write, or what prevented it.
func (s *Server) commit(ctx context.Context, w *write) (*Event, error) {
	response, err := s.client.Txn(ctx).If(w.guards...).Then(w.ops...).Commit()
	if err != nil {
		return nil, err
	}
	revision := response.Header.GetRevision()
	if !response.Succeeded {
		if err := s.await(ctx, revision, true); err != nil {
			return nil, err
		}
		return nil, errStale
	}

	// The write stands however late the tree is, but only the tree knows for sure what it replaced.
	_ = s.await(ctx, revision, false)
	written := w.written.at(revision)
	s.mu.RLock()
	defer s.mu.RUnlock()
	if events := s.history.from(written.index()); len(events) > 0 && events[0].index() == written.index() {
		return events[0], nil
	}
	return newEvent(w.path, written, w.before, time.Now()), nil
}

// catchUp waits until the tree has every write that was acknowledged before the call.
func (s *Server) catchUp(ctx context.Context) error {
	response, err := s.client.Get(ctx, baseKey, clientv3.WithCountOnly())
	if err != nil {
		return err
	}
	return s.await(ctx, response.Header.GetRevision(), true)
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
