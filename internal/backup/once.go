package backup

import (
	"context"
	"errors"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
)

// Once ships all that the feed holds beyond the store's end, and nothing if it
// holds no more. It returns when ctx ends, even if the store hangs.
func (s *Shipper) Once(ctx context.Context) error {
	done := make(chan error, 1)
	go func() { done <- s.newRun().once(ctx) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *backupRun) once(ctx context.Context) error {
	state, err := s.feed.State()
	if err != nil {
		return err
	}
	if err := s.archive.loadSnapshots(ctx); err != nil {
		return err
	}
	last, err := s.archive.end(ctx)
	if err != nil || behind(state, last) {
		return err
	}
	if err := s.join(ctx); errors.Is(err, errAhead) {
		return nil // another host has shipped meanwhile
	} else if err != nil {
		return err
	}
	// At the same index, the store's leases and auth may be the later ones.
	if s.end.name != "" && state.Revision == s.end.Revision && state.Index == s.end.Index {
		return nil
	}
	if s.end.name != "" {
		if err := s.record(ctx); err != nil {
			return err
		}
		if err := s.flush(ctx); !errors.Is(err, dbfile.ErrCompacted) {
			return err
		}
		s.end = object{}
	}
	s.startSnapshot(ctx)
	s.finishSnapshot(ctx, <-s.taking)
	return s.snapshotErr
}
