package backup

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// checkEvery is how often the store is asked whether it still has what we wrote.
	checkEvery = 20 * time.Second
	// glanceEvery is how often an idle cluster makes one request to a metered store. Two in turn find what a check would.
	glanceEvery = 25 * time.Second
	// probeAfter is how old the last write must be for a check to try one.
	probeAfter = 10 * time.Second
	// checkedSegments is how many one check looks for: about one page of a listing.
	checkedSegments = 900
	maxTrail        = 1 << 14
)

// checkIsDue spares a metered store the full check for as long as nothing is written and a glance finds nothing.
func (s *backupRun) checkIsDue(ctx context.Context) bool {
	if idle := s.end.name != "" && s.end.name == s.idleAt; !idle || !s.repo.store.Metered() {
		return time.Since(s.checked) >= checkEvery
	}
	if time.Since(s.checked) < glanceEvery {
		return false
	}
	var disturbed bool
	var err error
	if s.probedLast = !s.probedLast; s.probedLast {
		disturbed, err = s.probe(ctx)
	} else {
		_, err = s.repo.peek(ctx, s.base.name)
	}
	if disturbed || err != nil {
		s.idleAt = ""
		return true
	}
	s.checked = time.Now()
	s.showNotes()
	return false
}

// probe also has this host look again at who writes to the store, if somebody may have.
func (s *backupRun) probe(ctx context.Context) (disturbed bool, err error) {
	if disturbed, err = s.repo.store.Probe(ctx, s.archive.logPrefix(s.end.Revision)); disturbed {
		s.repo.disturbed.Store(true)
	}
	if err == nil {
		s.wrote, s.probed = time.Now(), time.Now()
	}
	return disturbed, err
}

// showNotes warns for a while of what cannot be seen to be put right, such as a missing lifecycle rule.
func (s *backupRun) showNotes() {
	for _, note := range s.repo.store.Notes() {
		if s.noted[note].IsZero() {
			s.noted[note] = time.Now()
			s.warn(note, note)
		} else if time.Since(s.noted[note]) > lossShown {
			s.warn(note, "")
		}
	}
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
	tail, err := a.stored(ctx, s.end.Revision, nil)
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
		_, err = s.probe(ctx)
	}
	return err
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
		earlier, err := s.archive.stored(ctx, from, func(o object) bool { return o.Revision > through })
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
	var holder object
	for _, o := range slices.Concat(stretch, s.trail[len(s.trail)-1:]) {
		if present[o.source()] || holder.spans(o.time) {
			continue
		}
		var found bool
		var err error
		if holder, found, err = s.archive.holderOf(ctx, o); err != nil {
			return nil, err
		} else if !found {
			return &o, nil
		}
	}
	return nil, nil
}
