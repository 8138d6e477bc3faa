package v2api

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// expiryInterval is how late a key may expire. etcd's own v2 store took up to 500 ms.
const expiryInterval = 100 * time.Millisecond

// get reads this member's tree; with quorum, after it has caught up.
func (s *Server) get(ctx context.Context, r request) (*Event, uint64, error) {
	if r.quorum {
		if err := s.catchUp(ctx); err != nil {
			return nil, 0, err
		}
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	e, err := s.tree.find(r.path)
	if err != nil {
		return nil, 0, err
	}
	depth := 1
	if r.recursive {
		depth = -1
	}
	return &Event{Action: actionGet, Node: e.list(depth, time.Now())}, s.tree.index, nil
}

// change decides on this member's tree, and decides again if that was stale.
func (s *Server) change(ctx context.Context, r request) (*Event, error) {
	for current := false; ; current = true {
		s.mu.RLock()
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

// expire removes keys whose time has come, each as an event of its own. The
// guard makes it harmless if two members should both think that they lead.
func (s *Server) expire(ctx context.Context) {
	for pause(ctx, expiryInterval) {
		if !s.cluster.Leads() {
			continue
		}
		for _, w := range s.dueRemovals(time.Now()) {
			attempt, cancel := context.WithTimeout(ctx, requestTimeout)
			_, err := s.commit(attempt, w)
			cancel()
			if err != nil && !errors.Is(err, errStale) {
				break // the next round tries again
			}
		}
	}
}

func (s *Server) dueRemovals(now time.Time) []*write {
	s.mu.RLock()
	defer s.mu.RUnlock()
	due := slices.DeleteFunc(slices.Collect(maps.Keys(s.tree.timed)), func(e *entry) bool { return e.Expires.After(now) })
	slices.SortFunc(due, func(a, b *entry) int { return a.Expires.Compare(b.Expires) })
	var removals []*write
	for _, e := range due {
		removals = append(removals, s.tree.removal(e, actionExpire, e.unchanged()))
	}
	return removals
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
