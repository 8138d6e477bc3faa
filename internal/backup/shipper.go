package backup

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

const (
	flushEvery = time.Second
	// maxPause is the longest wait after a failed flush, which rereads its backlog.
	maxPause  = 5 * time.Second
	lastFlush = 300 * time.Millisecond
)

// Feed is an etcd, running or at rest, as a shipper sees it; *engine.Feed documents the methods.
type Feed interface {
	Follow(ctx context.Context)
	Voters() []string
	State() (dbfile.DBState, error)
	RevisionHash(revision int64) (string, error)
	Changes(after, through int64) ([]dbfile.Change, error)
	Forget(through int64)
	Snapshot(w io.Writer, begin func(size int64) error) error
}

// Options tune a shipper. A duration of 0 means never.
type Options struct {
	Retention, SnapshotEvery, VerifyEvery time.Duration
	// Scratch is a directory of this member's alone, with room for a copy of the database.
	Scratch string
	// MayMerge, if set, says whether every member can read merged objects.
	MayMerge func() bool
}

// State is how the backup stands.
type State struct {
	Revision int64
	// Time is when the store was last known to hold everything.
	Time time.Time
	// Encrypted is about the latest state.
	Encrypted bool
	// Problem is why it is falling behind.
	Problem string
	// Warnings tell of gaps, and of snapshots, pruning or verification that failed.
	Warnings []string
}

// Shipper keeps the backup of one generation current.
type Shipper struct {
	repo       *Repository
	feed       Feed
	generation model.Generation
	options    Options
	log        *slog.Logger
	requests   chan chan outcome
	// now is the wall clock.
	now func() time.Time

	mu       sync.Mutex
	state    State
	warnings map[string]string
	// stopped is closed while no Run is under way, once there has been one.
	stopped chan struct{}
}

// NewShipper starts nothing.
func NewShipper(repo *Repository, feed Feed, generation model.Generation, options Options, log *slog.Logger) *Shipper {
	return &Shipper{
		repo: repo, feed: feed, generation: generation, options: options, log: log, now: time.Now,
		requests: make(chan chan outcome), warnings: map[string]string{}, stopped: make(chan struct{}),
	}
}

// Run ships until ctx ends. It then flushes once more, but returns within 300 ms
// even if the store hangs.
func (s *Shipper) Run(ctx context.Context) {
	defer close(s.start())
	flushing, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	clearScratch(s.options.Scratch)
	s.feed.Follow(flushing)

	var work sync.WaitGroup
	run := s.newRun()
	work.Go(func() { run.loop(ctx, flushing) })
	work.Go(func() { run.maintain(ctx) })
	done := make(chan struct{})
	go func() {
		work.Wait()
		run.jobs.Wait()
		close(done)
	}()
	<-ctx.Done()
	select {
	case <-done:
	case <-time.After(lastFlush):
	}
}

func (s *Shipper) start() chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.stopped:
		s.stopped = make(chan struct{})
	default:
	}
	return s.stopped
}

// Now takes a snapshot, and returns once the store has it.
func (s *Shipper) Now(ctx context.Context) (Point, error) {
	s.mu.Lock()
	stopped := s.stopped
	s.mu.Unlock()
	requests, reply := s.requests, make(chan outcome, 1)
	for {
		select {
		case requests <- reply:
			requests = nil
		case result := <-reply:
			return s.repo.archiveOf(s.generation).point(result.object), result.err
		case <-stopped:
			return Point{}, errors.New("this member has stopped shipping the backup; try again")
		case <-ctx.Done():
			return Point{}, ctx.Err()
		}
	}
}

// State never waits for the store.
func (s *Shipper) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.state
	state.Warnings = slices.Sorted(maps.Values(s.warnings))
	return state
}

func (s *Shipper) holds(revision int64, asOf time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Revision = max(s.state.Revision, revision)
	if asOf.After(s.state.Time) {
		s.state.Time = asOf
	}
}

func (s *Shipper) setEncrypted(encrypted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Encrypted = encrypted
}

func (s *Shipper) setProblem(err error) {
	problem := ""
	if err != nil {
		problem = err.Error()
	}
	s.mu.Lock()
	was := s.state.Problem
	s.state.Problem = problem
	s.mu.Unlock()
	switch {
	case was == "" && problem != "":
		s.log.Warn("the backup is falling behind: " + problem)
	case was != "" && problem == "":
		s.log.Info("the backup has caught up")
	}
}

// warn keeps one warning for each topic; an empty text clears it.
func (s *Shipper) warn(topic, text string) {
	s.mu.Lock()
	was := s.warnings[topic]
	if s.warnings[topic] = text; text == "" {
		delete(s.warnings, topic)
	}
	s.mu.Unlock()
	if text != "" && text != was {
		s.log.Warn(text)
	}
}
