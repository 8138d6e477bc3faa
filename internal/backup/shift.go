package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/datadir"
)

const (
	// checkEvery is how often the store is asked whether it still has our snapshot.
	checkEvery = 10 * time.Second
	// gapShown is how long a gap stays among the warnings.
	gapShown = time.Hour
)

// shift is one Run of a shipper. Only the goroutine in run touches its state.
type shift struct {
	*Shipper
	archive *archive

	// joined says that end and base are as the store has them.
	joined bool
	// end is where the log has come to. While it has no name, only a snapshot can follow.
	end object
	// side is the side state at end, if the next segment may build on it.
	side    datadir.Side
	sideSum string
	// voters are as the store has them.
	voters  []string
	clock   int64
	checked time.Time
	gapAt   time.Time

	snapshots
	jobs sync.WaitGroup
	// stored tells upkeep that there is a new snapshot.
	stored chan struct{}
}

func (s *Shipper) newShift() *shift {
	return &shift{Shipper: s, archive: s.repo.archiveOf(s.generation), stored: make(chan struct{}, 1)}
}

// run ships under flushing, which outlasts ctx by the time for a last flush.
func (s *shift) run(ctx, flushing context.Context) {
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

func (s *shift) step(ctx, flushing context.Context) error {
	if time.Since(s.gapAt) > gapShown {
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
		if errors.Is(err, datadir.ErrCompacted) {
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
func (s *shift) breakOff(why string) {
	s.end, s.side, s.gapAt = object{}, nil, time.Now()
	s.warn("gap", fmt.Sprintf("the backup has a gap, and starts again from a new snapshot: %s", why))
}

// join finds where the store's log ends, at first and whenever the store has lost our snapshot.
func (s *shift) join(ctx context.Context) error {
	if s.joined && time.Since(s.checked) < checkEvery {
		return nil
	}
	if s.generation.Lineage == "" {
		return errors.New("this member does not know its lineage yet")
	}
	a := s.archive
	if err := a.loadSnapshots(ctx); err != nil {
		return err
	}
	s.checked = time.Now()
	if s.joined && s.end.name == "" {
		return nil
	}
	if s.joined && slices.ContainsFunc(a.snapshots, func(o object) bool { return o.name == s.base.name }) {
		if newest := a.snapshots[len(a.snapshots)-1]; newest.name != s.base.name {
			s.base, s.side = newest, nil // the next segment must be able to follow it
		}
		return nil
	}
	wasJoined := s.joined
	s.joined, s.end, s.side = false, object{}, nil
	if err := s.repo.checkWitness(ctx, s.generation.Lineage); err != nil {
		return err
	}
	if len(a.snapshots) > 0 {
		if err := s.resume(ctx); err != nil {
			return err
		}
	} else if wasJoined {
		s.breakOff(fmt.Sprintf("its snapshots have vanished from %s", a))
	}
	s.joined = true
	return nil
}

// resume carries on from the store's last object, if this etcd's history does.
func (s *shift) resume(ctx context.Context) error {
	a := s.archive
	steps, err := a.plan(ctx, Target{}, nil)
	if failure, ok := unreachable(err); ok {
		s.breakOff(failure.why)
		return nil
	} else if err != nil {
		return err
	}
	end := steps.last()
	look, err := s.feed.Look()
	if err != nil {
		return err
	}
	if behind(look, end) {
		return fmt.Errorf("%s is at revision %d and Raft index %d, %w; if that lasts, the cluster's disks were put back to an older state: give it a new --backup",
			a, end.Revision, end.Index, errAhead)
	}
	h, err := a.read(ctx, end.name, func(frame) error {
		if end.snapshot {
			return errEnough
		}
		return nil
	})
	if lost(err) || errors.Is(err, errKey) {
		s.breakOff(err.Error())
		return nil
	} else if err != nil {
		return err
	}
	tip, err := s.feed.Tip(end.Revision)
	switch {
	case err != nil:
		return err
	case differ(tip, h.Tip):
		s.breakOff(fmt.Sprintf("its revision %d is not this cluster's, whose disks were put back to an older state", end.Revision))
	default:
		s.end, s.base, s.sideSum, s.clock = end, a.snapshots[len(a.snapshots)-1], h.Side, max(s.clock, end.time)
		s.wanted = !h.encrypted && a.keys.recipient != nil
		s.holds(end.Revision, end.when())
	}
	return nil
}

// record writes the generation's description, unless the store has it right.
func (s *shift) record(ctx context.Context) error {
	name, want := s.archive.dir+generationName, record{Cluster: s.repo.cluster, Generation: s.generation, Voters: s.feed.Voters()}
	held, err := s.repo.readRecord(ctx, name)
	if lost(err) || err == nil && !slices.Equal(held.Voters, want.Voters) {
		var document []byte
		if document, err = encodeRecord(want); err == nil {
			err = s.repo.store.Put(ctx, name, bytes.NewReader(document))
		}
	}
	if err == nil {
		s.voters = want.Voters
	}
	return err
}

// stamp is the time for a new object. It rises even if the clock steps back.
func (s *shift) stamp() int64 {
	s.clock = max(s.clock+1, time.Now().UnixNano())
	return s.clock
}

// flush writes one segment with all that has changed, if anything has.
func (s *shift) flush(ctx context.Context) error {
	asOf := time.Now()
	look, err := s.feed.Look()
	if err != nil {
		return err
	}
	sum := s.sideSum
	if s.side == nil || !maps.Equal(s.side, look.Side) {
		sum = look.Side.Sum()
	}
	if look.Revision > s.end.Revision || sum != s.sideSum {
		segment := object{Position: look.Position, time: s.stamp(), after: s.end.Revision}
		if s.side != nil {
			segment.parent = s.end.time
		}
		segment.name = s.archive.nameOf(segment)
		err := s.repo.write(ctx, header{Name: segment.name, Tip: look.Tip, Side: sum}, func(w *frameWriter) error {
			if err := s.writeChanges(w, segment.after, segment.Revision); err != nil {
				return err
			}
			return w.side(s.side, look.Side)
		})
		if err != nil {
			return err
		}
		s.end, s.side, s.sideSum = segment, look.Side, sum
	}
	s.feed.Forget(s.end.Revision)
	s.holds(s.end.Revision, asOf)
	return nil
}

func (s *shift) writeChanges(w *frameWriter, after, through int64) error {
	for after < through {
		changes, err := s.feed.Changes(after, through)
		if err != nil {
			return err
		}
		if len(changes) == 0 {
			return datadir.ErrCompacted
		}
		sub := int64(-1)
		for _, change := range changes {
			switch {
			case change.Revision > after+1:
				return datadir.ErrCompacted
			case change.Revision == after+1 && change.Sub == 0, change.Revision == after && change.Sub == sub+1 && sub >= 0:
			default:
				return fmt.Errorf("etcd gave change %d of revision %d out of turn", change.Sub, change.Revision)
			}
			if err := w.change(change); err != nil {
				return err
			}
			after, sub = change.Revision, change.Sub
		}
	}
	return nil
}
