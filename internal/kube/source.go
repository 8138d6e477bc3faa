package kube

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/roster"
)

const (
	pollInterval = 2 * time.Second
	// Nodes are large and seldom change.
	nodeInterval = 10 * time.Second
	// One poll may take several calls.
	pollTimeout = 30 * time.Second
)

// A Source is a roster.Source that follows a workload. It polls from the first call to Roster on.
type Source struct {
	fetch    func(context.Context) (roster.Roster, error)
	interval time.Duration // after a good answer
	start    func()
	stop     context.CancelFunc

	mu              sync.Mutex
	asked, answered uint64 // polls are numbered, so that a slow one cannot undo a later one
	good            roster.Roster
	err             error
}

var _ roster.Refresher = (*Source)(nil)

func newSource(workload object, kind roster.Kind, interval time.Duration, fetch func(context.Context) (roster.Roster, error)) *Source {
	ctx, stop := context.WithCancel(context.Background())
	s := &Source{
		fetch: fetch, interval: interval, stop: stop,
		good: roster.Roster{Kind: kind},
		err:  fmt.Errorf("the Kubernetes API has not yet answered about %s; if this lasts, check the API server", workload),
	}
	s.start = sync.OnceFunc(func() { go s.poll(ctx) })
	return s
}

// Roster returns the last good roster, which is empty at first, and the last poll's error.
func (s *Source) Roster() (roster.Roster, error) {
	s.start()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.good, s.err
}

// Refresh polls at once, without waiting for a poll that is under way.
func (s *Source) Refresh(ctx context.Context) {
	s.mu.Lock()
	s.asked++
	number := s.asked
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	r, err := s.fetch(ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	if number < s.answered {
		return
	}
	if s.err = err; err == nil {
		r.Kind = s.good.Kind
		s.good, s.answered = r, number
	}
}

// Close ends the polling.
func (s *Source) Close() { s.stop() }

func (s *Source) poll(ctx context.Context) {
	for ctx.Err() == nil {
		s.Refresh(ctx)
		pause := s.interval
		if _, err := s.Roster(); err != nil {
			pause = pollInterval
		}
		sleep(ctx, pause)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
