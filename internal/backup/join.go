package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
)

const (
	// checkEvery is how often the store is asked whether it still has what we wrote.
	checkEvery = 20 * time.Second
	// probeAfter is how old the last write must be for a check to try one.
	probeAfter = 10 * time.Second
	// checkedSegments is how many one check looks for: about one page of a listing.
	checkedSegments = 900
	maxTrail        = 1 << 14
)

var errAhead = errors.New("ahead of this member")

func behind(state dbfile.DBState, o object) bool {
	return state.Revision < o.Revision || state.Index < o.Index
}

// join finds where the store's log ends, at first and whenever the store is not as we left it.
func (s *backupRun) join(ctx context.Context) error {
	if s.joined && time.Since(s.checked) < checkEvery {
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
	s.joined, s.checked = true, time.Now()
	return nil
}

// check ends the joining if the store lacks what the latest state rests on, or
// holds more than we wrote. It fails if the store takes no writes.
func (s *backupRun) check(ctx context.Context) error {
	a := s.archive
	if _, err := a.peek(ctx, s.base.name); lost(err) {
		s.reportLoss(fmt.Sprintf("the backup has lost its latest snapshot: %v", err))
		s.joined, s.wanted = false, true
		return nil
	} else if err != nil {
		return err
	}
	tail, err := a.segments(ctx, s.end.Revision, nil)
	if err != nil {
		return err
	}
	missing, err := s.findMissing(ctx, tail)
	if err != nil {
		return err
	}
	if missing != nil {
		s.reportLoss(fmt.Sprintf("%s has lost the backup's log after revision %d", a, missing.after))
		s.joined, s.wanted = false, true
		return nil
	}
	otherSnapshot := s.taking == nil && len(a.snapshots) > 0 && a.snapshots[len(a.snapshots)-1].name != s.base.name
	if otherSnapshot || len(tail) > 0 && inOrder(tail[len(tail)-1], s.end) > 0 {
		s.joined = false
		return nil
	}
	if time.Since(s.wrote) >= probeAfter {
		if err := a.store.Probe(ctx, a.logPrefix(s.end.Revision)); err != nil {
			return err
		}
		s.wrote = time.Now()
	}
	return nil
}

// findMissing looks for the last segment in tail, and for the next stretch of the others in the store.
func (s *backupRun) findMissing(ctx context.Context, tail []object) (*object, error) {
	if len(s.trail) == 0 {
		return nil, nil
	}
	if s.cursor >= len(s.trail) {
		s.cursor = 0
	}
	stretch := s.trail[s.cursor:min(s.cursor+checkedSegments, len(s.trail))]
	listed, through := tail, stretch[len(stretch)-1].Revision
	if from := stretch[0].Revision; from < s.end.Revision {
		earlier, err := s.archive.segments(ctx, from, func(o object) bool { return o.Revision > through })
		if err != nil {
			return nil, err
		}
		listed = slices.Concat(earlier, tail)
	}
	s.cursor += len(stretch)
	present := map[string]bool{}
	for _, o := range listed {
		present[o.name] = true
	}
	for _, o := range slices.Concat(stretch, s.trail[len(s.trail)-1:]) {
		if !present[o.name] {
			return &o, nil
		}
	}
	return nil, nil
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
		h, err = a.read(ctx, end.name, func(frame) error {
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
