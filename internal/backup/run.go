package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

// backupRun is one Run of a shipper. Only the goroutine in loop touches its state.
type backupRun struct {
	*Shipper
	archive *archive

	// joined says that end and base are as the store has them.
	joined bool
	// end is where the log has come to. While it has no name, only a snapshot can follow.
	end object
	// leasesAndAuth are as at end, if the next segment may build on them.
	leasesAndAuth    dbfile.LeasesAndAuth
	leasesAndAuthSum string
	// voters are as the store has them.
	voters []string
	// trail is the segments that lead from base to end, and cursor the next to be checked.
	trail  []object
	cursor int
	// stamped is the last object that was given a time.
	stamped object
	// checked and wrote are when the store last proved to be whole, and writable.
	checked, wrote time.Time
	gapAt, probed  time.Time
	// idleAt is the end of the log at the last full check, and probedLast says which glance came last.
	idleAt     string
	probedLast bool
	// noted is when each of the store's notes was first shown.
	noted map[string]time.Time
	// unmerged counts the segments written since maintain was last told.
	unmerged int

	snapshots
	jobs sync.WaitGroup
	// stored tells maintain that there is a new snapshot.
	stored chan struct{}
	// grown tells it that there are segments enough to merge.
	grown chan struct{}
}

func (s *Shipper) newRun() *backupRun {
	return &backupRun{
		Shipper: s, archive: s.repo.archiveOf(s.generation), noted: map[string]time.Time{},
		stored: make(chan struct{}, 1), grown: make(chan struct{}, 1),
	}
}

func tell(news chan<- struct{}) {
	select {
	case news <- struct{}{}:
	default:
	}
}

// loop ships under flushing, which outlasts ctx by the time for a last flush.
func (s *backupRun) loop(ctx, flushing context.Context) {
	for ctx.Err() == nil {
		began, pause := time.Now(), flushEvery
		err := s.step(ctx, flushing)
		if ctx.Err() != nil {
			break
		}
		if s.setProblem(err); err != nil {
			s.waiting = answer(s.waiting, outcome{err: err})
			pause = max(pause, min(maxPause, restFactor*time.Since(began)))
		}
		select {
		case <-time.After(pause - time.Since(began)):
		case reply := <-s.requests:
			s.waiting = append(s.waiting, reply)
		case result := <-s.taking:
			s.finishSnapshot(ctx, result)
		case <-ctx.Done():
		}
	}
	if s.joined && s.end.name != "" {
		_ = s.flush(flushing) // whoever ships next carries on from what the store has
	}
}

func (s *backupRun) step(ctx, flushing context.Context) error {
	if time.Since(s.gapAt) > lossShown {
		s.warn("gap", "")
	}
	if err := s.join(ctx); err != nil {
		return err
	}
	if !slices.Equal(s.voters, s.feed.Voters()) {
		if err := s.record(ctx); err != nil {
			return err
		}
	}
	if s.end.name != "" {
		err := s.flush(flushing)
		if errors.Is(err, dbfile.ErrCompacted) {
			s.breakOff(fmt.Sprintf("etcd compacted the changes after revision %d before the store had them", s.end.Revision))
		} else if err != nil {
			// The log carries on from end whether or not this segment arrived.
			return err
		}
	}
	if s.snapshotDue() {
		s.startSnapshot(ctx)
	}
	if s.end.name == "" {
		return s.snapshotErr
	}
	return nil
}

// breakOff gives up on the log, which starts again from a new snapshot.
func (s *backupRun) breakOff(why string) {
	s.end, s.leasesAndAuth, s.trail = object{}, nil, nil
	s.reportLoss("the backup has a gap, and starts again from a new snapshot: " + why)
}

func (s *backupRun) reportLoss(what string) {
	s.gapAt = time.Now()
	s.warn("gap", what)
	s.repo.lose(what)
}

// record writes the generation's description, unless the store has it right.
func (s *backupRun) record(ctx context.Context) error {
	s.repo.recording.Lock()
	defer s.repo.recording.Unlock()
	name := s.archive.dir + generationName
	held, err := s.repo.readRecord(ctx, name)
	want := record{Cluster: s.repo.cluster, Generation: s.generation, Voters: s.feed.Voters(), Merged: held.Merged}
	if lost(err) || err == nil && !slices.Equal(held.Voters, want.Voters) {
		err = s.repo.writeRecord(ctx, name, want)
	}
	if err == nil {
		s.voters = want.Voters
	}
	return err
}

// stamp is the time for a new object. It follows the clock, also backwards, so that a wrong
// time is not passed on. Only at one Raft index must it rise, since there it gives the order.
func (s *backupRun) stamp(at model.Position) int64 {
	now := s.now().UnixNano()
	if last := s.stamped; at.Index == last.Index && now < last.time || now == last.time {
		now = last.time + 1
	}
	s.stamped = object{Position: at, time: now}
	return now
}

// flush writes one segment with all that has changed, if anything has.
func (s *backupRun) flush(ctx context.Context) error {
	asOf := time.Now()
	state, err := s.feed.State()
	if err != nil {
		return err
	}
	sum := s.leasesAndAuthSum
	if s.leasesAndAuth == nil || !maps.Equal(s.leasesAndAuth, state.LeasesAndAuth) {
		sum = state.LeasesAndAuth.Sum()
	}
	if state.Revision > s.end.Revision || sum != s.leasesAndAuthSum {
		segment := object{Position: state.Position, time: s.stamp(state.Position), after: s.end.Revision}
		if s.leasesAndAuth != nil {
			segment.parent = s.end.time
		}
		segment.name = s.archive.nameOf(segment)
		err := s.repo.write(ctx, header{Name: segment.name, RevisionHash: state.RevisionHash, LeasesAndAuthSum: sum}, func(w *frameWriter) error {
			if err := s.writeChanges(w, segment.after, segment.Revision); err != nil {
				return err
			}
			return w.leasesAndAuth(s.leasesAndAuth, state.LeasesAndAuth)
		})
		if err != nil {
			return err
		}
		s.end, s.leasesAndAuth, s.leasesAndAuthSum = segment, state.LeasesAndAuth, sum
		s.trail, s.wrote = append(s.trail[max(len(s.trail)-maxTrail, 0):], segment), time.Now()
		if s.unmerged++; s.unmerged > mergeCount {
			s.unmerged = 1
			tell(s.grown)
		}
	}
	s.feed.Forget(s.end.Revision)
	s.holds(s.end.Revision, asOf)
	return nil
}

func (s *backupRun) writeChanges(w *frameWriter, after, through int64) error {
	for after < through {
		changes, err := s.feed.Changes(after, through)
		if err != nil {
			return err
		}
		if len(changes) == 0 {
			return dbfile.ErrCompacted
		}
		sub := int64(-1)
		for _, change := range changes {
			switch {
			case change.Revision > after+1:
				return dbfile.ErrCompacted
			case change.Revision == after+1 && change.Sub == 0, change.Revision == after && change.Sub == sub+1 && sub >= 0:
			default:
				return fmt.Errorf("etcd gave change %d of revision %d out of order", change.Sub, change.Revision)
			}
			if err := w.change(change); err != nil {
				return err
			}
			after, sub = change.Revision, change.Sub
		}
	}
	return nil
}
