package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
)

var errAhead = errors.New("ahead of this member")

func behind(state dbfile.DBState, o object) bool {
	return state.Revision < o.Revision || state.Index < o.Index
}

// join finds where the store's log ends, at first and whenever the store is not as we left it.
func (s *backupRun) join(ctx context.Context) error {
	if s.joined && !s.checkIsDue(ctx) {
		return nil
	}
	if s.generation.Lineage == "" {
		return errors.New("this member does not know its lineage yet")
	}
	if err := s.repo.claim(ctx, s.generation); err != nil {
		return err
	}
	if err := s.archive.loadSnapshots(ctx); err != nil {
		return err
	}
	if s.joined && s.end.name != "" {
		if err := s.check(ctx); err != nil {
			return err
		}
	}
	if !s.joined {
		s.end, s.leasesAndAuth, s.trail, s.voters = object{}, nil, nil, nil
		if err := s.repo.checkRecipients(ctx, s.generation.Lineage); err != nil {
			s.setEncrypted(errors.Is(err, errKey) || s.State().Encrypted)
			return err
		}
		if err := s.resume(ctx); err != nil {
			return err
		}
	}
	// Also a busy cluster probes a metered store, since that is how an idle one learns of it.
	if s.repo.store.Metered() && time.Since(s.probed) >= checkEvery {
		if _, err := s.probe(ctx); err != nil {
			return err
		}
	}
	s.joined, s.checked, s.idleAt, s.probedLast = true, time.Now(), s.end.name, false
	s.showNotes()
	return nil
}

// resume carries on from the store's last object, if this etcd's history does.
func (s *backupRun) resume(ctx context.Context) error {
	a := s.archive
	last, err := a.end(ctx)
	if err != nil || last.name == "" {
		return err
	}
	state, err := s.feed.State()
	if err != nil {
		return err
	}
	if behind(state, last) {
		return fmt.Errorf("%s is at revision %d and Raft index %d, %w; if that lasts, a copy of this cluster writes there, or the cluster's disks were put back to an older state: give it a new --backup",
			a, last.Revision, last.Index, errAhead)
	}
	s.stamped = last
	steps, err := a.plan(ctx, Target{}, nil)
	if failure, ok := unreachable(err); ok {
		s.breakOff(failure.why)
		return nil
	} else if err != nil {
		return err
	}
	end, base := steps.last(), a.snapshots[len(a.snapshots)-1]
	var h header
	if _, err = a.peek(ctx, base.name); err == nil {
		h, err = a.readOne(ctx, end, func(frame) error {
			if end.snapshot {
				return errEnough
			}
			return nil
		})
	}
	if lost(err) || errors.Is(err, errKey) {
		s.breakOff(err.Error())
		return nil
	} else if err != nil {
		return err
	}
	revisionHash, err := s.feed.RevisionHash(end.Revision)
	if err != nil {
		return err
	}
	if differ(revisionHash, h.RevisionHash) {
		s.breakOff(fmt.Sprintf("its revision %d is not this cluster's: a copy of this cluster writes to %s, or the disks were put back to an older state", end.Revision, a))
		return nil
	}
	s.end, s.leasesAndAuthSum, s.trail = end, h.LeasesAndAuthSum, steps[1:]
	// Once set, the snapshot's age goes by the monotonic clock. A time in the future says nothing of it.
	age := s.now().Sub(base.when())
	s.setBase(base, time.Now().Add(-max(age, 0)))
	s.wanted = s.wanted || age < -clockSkew || !h.encrypted && a.keys.recipient != nil
	s.setEncrypted(h.encrypted)
	s.holds(end.Revision, time.Now().Add(-s.now().Sub(end.when()).Abs()))
	return nil
}

// setBase leaves in the trail only the segments that come after the snapshot.
func (s *backupRun) setBase(base object, taken time.Time) {
	s.base, s.baseTaken = base, taken
	s.trail = slices.DeleteFunc(s.trail, func(o object) bool { return inOrder(o, base) < 0 })
}
