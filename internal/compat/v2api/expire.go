package v2api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// expiryInterval is how late a key may expire. etcd's own v2 store took up to 500 ms.
	expiryInterval = 100 * time.Millisecond
	// expiryBacklog is the most keys that expire strictly in order. More, as after
	// a restore, are removed this many at a time, because requests wait for them.
	expiryBacklog = 64
	// expiryRound is how many keys are removed before the others are looked at again.
	expiryRound = 2048
)

// expire removes keys whose time has come, each as an event of its own. The
// guard makes it harmless if two members should both think that they lead.
func (s *Server) expire(ctx context.Context) {
	for more := false; more || pause(ctx, expiryInterval); {
		more = s.cluster.Leads() && s.expireRound(ctx)
	}
}

// expireRound reports whether it went well and has left more to do.
func (s *Server) expireRound(ctx context.Context) bool {
	s.mu.RLock()
	removals := s.tree.dueRemovals(time.Now())
	s.mu.RUnlock()
	atOnce := 1
	if len(removals) > expiryBacklog {
		atOnce = expiryBacklog
	}
	for batch := range slices.Chunk(removals, atOnce) {
		if !s.commitAll(ctx, batch) {
			return false
		}
	}
	return len(removals) == expiryRound
}

// commitAll reports whether the cluster answered each write.
func (s *Server) commitAll(ctx context.Context, writes []*write) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var group sync.WaitGroup
	var failed atomic.Bool
	for _, w := range writes {
		group.Go(func() {
			if _, err := s.commit(ctx, w); err != nil && !errors.Is(err, errStale) {
				failed.Store(true)
			}
		})
	}
	group.Wait()
	return !failed.Load()
}

func (t *tree) dueRemovals(now time.Time) (removals []*write) {
	due := slices.DeleteFunc(slices.Collect(maps.Keys(t.timed)), func(e *entry) bool { return !e.overdue(now) })
	slices.SortFunc(due, func(a, b *entry) int { return a.Expires.Compare(b.Expires) })
	if len(due) > expiryRound {
		due = inTurns(due)[:expiryRound]
	}
	for _, e := range due {
		removals = append(removals, t.removal(e, actionExpire, e.unchanged()))
	}
	return removals
}

// inTurns takes entries from each directory in turn, and from the end. So a lock
// waits neither for a crowd in another directory, nor for one that expired before it.
func inTurns(entries []*entry) []*entry {
	var turns [][]*entry
	taken := map[string]int{}
	for _, e := range slices.Backward(entries) {
		dir, _ := split(e.path)
		turn := taken[dir]
		if taken[dir]++; turn == len(turns) {
			turns = append(turns, nil)
		}
		turns[turn] = append(turns[turn], e)
	}
	return slices.Concat(turns...)
}

// lockUnexpired takes the read lock once nothing at path, above it or within depth
// levels below it is overdue. It waits for the leader to remove such a key. Were any
// member to remove or hide it, one with a fast clock or an old tree could end a lock
// that is still held.
func (s *Server) lockUnexpired(ctx context.Context, path string, depth int) error {
	for now := time.Now(); ; {
		s.mu.RLock()
		e, updated := s.tree.findOverdue(path, depth, now), s.updated
		if e == nil {
			return nil
		}
		s.mu.RUnlock()
		select {
		case <-updated:
		case <-s.running.Done():
			return errors.New("this member is stopping; use another")
		case <-ctx.Done():
			return fmt.Errorf("%.200q is past its TTL by this member's clock, but the leader has not removed it; check `autoetcd status` and the hosts' clocks", e.path)
		}
	}
}

func (r record) overdue(now time.Time) bool { return !r.Expires.IsZero() && !r.Expires.After(now) }

func (t *tree) findOverdue(path string, depth int, now time.Time) *entry {
	if len(t.timed) == 0 {
		return nil
	}
	at := t.root
	for _, name := range strings.Split(path, "/")[1:] {
		if at = at.children[name]; at == nil || at.overdue(now) {
			return at
		}
	}
	return at.overdueBelow(depth, now)
}

// overdueBelow goes down depth levels; all, if negative.
func (e *entry) overdueBelow(depth int, now time.Time) *entry {
	if depth == 0 {
		return nil
	}
	for _, child := range e.children {
		if child.overdue(now) {
			return child
		}
		if below := child.overdueBelow(depth-1, now); below != nil {
			return below
		}
	}
	return nil
}
