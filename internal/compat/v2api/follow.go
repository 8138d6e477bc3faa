package v2api

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	loadPage = 2000
	// progressDelay is how long an event may be on its way before the watch is asked how far it is.
	progressDelay = time.Millisecond
	reloadPause   = 50 * time.Millisecond
)

// follow keeps the tree current through one v3 watch, whatever the number of v2 watchers.
func (s *Server) follow(ctx context.Context) {
	for logged := ""; ; {
		err := s.followOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		s.update(func() { s.problem = err })
		if err.Error() != logged && !s.cluster.AuthEnabled() && !errors.Is(err, rpctypes.ErrLeaderChanged) {
			logged = err.Error()
			s.log.Warn("the v2 API has to load its keys again", "reason", err)
		}
		if !pause(ctx, reloadPause) {
			return
		}
	}
}

func (s *Server) followOnce(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t, err := loadTree(ctx, s.client, 0)
	if err != nil {
		return err
	}
	changes := s.client.Watch(ctx, Prefix, clientv3.WithPrefix(), clientv3.WithRev(t.revision+1))
	s.update(func() {
		s.tree, s.problem, s.history = t, nil, history{since: t.index + 1}
		s.watchers.endAll()
	})

	for response := range changes {
		s.update(func() {
			imported := t.base.revision
			err = errors.Join(response.Err(), t.advance(response.Events, time.Now(), func(e *Event) {
				s.history.add(e)
				s.watchers.notify(e)
			}))
			if response.IsProgressNotify() {
				t.revision = max(t.revision, response.Header.GetRevision())
			}
			if t.base.revision != imported {
				s.history = history{since: t.index + 1}
				s.watchers.endAll()
			}
		})
		if err != nil {
			return err
		}
	}
	return errors.New("the v3 watch has ended")
}

// update changes the tree, and wakes whoever awaits it.
func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.updated)
	s.updated = make(chan struct{})
}

// await waits until the tree has reached a revision. One that may be a v3
// client's raises no event here, so the watch has to be asked.
func (s *Server) await(ctx context.Context, revision int64, mayBeForeign bool) error {
	var ask <-chan time.Time
	for delay := progressDelay; ; {
		s.mu.RLock()
		reached, updated := s.problem == nil && s.tree.revision >= revision, s.updated
		s.mu.RUnlock()
		if reached {
			return nil
		}
		if ask == nil && mayBeForeign {
			ask, delay = time.After(delay), 2*delay
		}
		select {
		case <-updated:
		case <-ask:
			ask = nil
			_ = s.client.RequestProgress(s.running) // it is asked again
		case <-ctx.Done():
			s.mu.RLock()
			defer s.mu.RUnlock()
			return errors.Join(s.problem, ctx.Err())
		}
	}
}

// loadTree reads the tree at a revision, or at the latest if that is zero.
func loadTree(ctx context.Context, kv clientv3.KV, revision int64) (*tree, error) {
	t, end := newTree(), clientv3.GetPrefixRangeEnd(Prefix)
	var marks []*mvccpb.KeyValue
	for from, more := Prefix, true; more; {
		page, err := kv.Get(ctx, from, clientv3.WithRange(end), clientv3.WithRev(revision), clientv3.WithLimit(loadPage))
		if err != nil {
			return nil, err
		}
		if revision == 0 {
			revision = page.Header.GetRevision()
		}
		for _, stored := range page.Kvs {
			// Marks of removal sort before the directories that they belong to.
			if from = string(stored.Key) + "\x00"; from < nodesPrefix {
				marks = append(marks, stored)
			} else if _, _, err := t.put(stored); err != nil {
				return nil, err
			}
		}
		more = page.More
	}
	for _, stored := range marks {
		if _, _, err := t.put(stored); err != nil {
			return nil, err
		}
	}
	t.revision = revision
	return t, nil
}
