package backup

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"
)

const (
	// A merged object holds at most this many segments, and this many bytes of them.
	mergeCount = 600
	mergeBytes = 64 << 20
	// mergeWindow is how many objects one round looks at, which bounds its memory.
	mergeWindow = 20 * mergeCount
	// mergeGrace is how long segments outlive their merging, so that a listing that is under way sees one or the other.
	mergeGrace = time.Minute
)

// chooseRuns makes merging's decision, with no I/O: it returns the runs of segments that can grow no further.
// None passes a snapshot or has the log's last segment, since restoring, pruning and shipping begin at those.
func chooseRuns(log, snapshots []object) (runs [][]object) {
	merged := keep(log, object.merged)
	var run []object
	var size int64
	for _, o := range slices.SortedFunc(slices.Values(slices.Concat(snapshots, log)), inOrder) {
		free := !o.snapshot && !o.merged() && !slices.ContainsFunc(merged, func(m object) bool { return m.spans(o.time) && m.after <= o.after && inOrder(o, m) <= 0 })
		if n := len(run); n > 0 && (!free || !follows(o, run[n-1]) || n == mergeCount || size+o.size > mergeBytes) {
			if last := log[len(log)-1]; run[n-1].name == last.name {
				run = run[:n-1]
			}
			if len(run) > 1 {
				runs = append(runs, run)
			}
			run, size = nil, 0
		}
		if free {
			run, size = append(run, o), size+o.size
		}
	}
	return runs
}

// merge merges the log from a revision on, and returns where the next call may begin. It deletes
// a segment only after reading it back from a merged object, so it may be cut off at any step.
func (a *archive) merge(ctx context.Context, from int64, grace time.Duration) (int64, error) {
	for {
		if err := a.loadSnapshots(ctx); err != nil {
			return from, err
		}
		// The limit falls between two revisions, so that it parts no segment from one that sorts before it.
		listed, previous, cut := 0, int64(0), false
		log, err := a.stored(ctx, from, func(o object) bool {
			listed++
			cut, previous = listed > mergeWindow && o.Revision > previous, o.Revision
			return cut
		})
		if err != nil || len(log) == 0 {
			return from, err
		}
		merged := keep(log, object.merged)
		for _, run := range chooseRuns(log, a.snapshots) {
			if err := a.writeMerged(ctx, run); err != nil {
				return from, err
			}
			merged = append(merged, a.mergedFrom(run))
		}
		if err := a.deleteMerged(ctx, merged, keep(log, func(o object) bool { return !o.merged() }), grace); err != nil {
			return from, err
		}
		// What may still be merged lies within one run of the end.
		next := log[max(0, len(log)-mergeCount-1)].Revision
		for _, m := range merged {
			next = max(next, m.Revision)
		}
		if !cut || next <= from {
			return max(from, next), nil
		}
		from = next
	}
}

// deleteMerged deletes those of the segments that one of the merged objects holds.
func (a *archive) deleteMerged(ctx context.Context, merged, segments []object, grace time.Duration) error {
	merged = keep(merged, func(m object) bool {
		return slices.ContainsFunc(segments, func(o object) bool { return m.spans(o.time) })
	})
	if len(merged) == 0 {
		return nil
	}
	if err := a.recordMerging(ctx); err != nil {
		return err
	}
	select {
	case <-time.After(grace):
	case <-ctx.Done():
		return ctx.Err()
	}
	sizes := map[string]int64{}
	for _, o := range segments {
		sizes[o.name] = o.size
	}
	var damage error
	for _, m := range merged {
		held, err := a.readMerged(ctx, m.name, func(object, io.Reader) error { return nil })
		if lost(err) {
			damage = fmt.Errorf("%w; what is left of its segments is kept", err)
		} else if err != nil {
			return err
		}
		held = keep(held, func(o object) bool { size, listed := sizes[o.name]; return listed && size == o.size })
		if _, err := loadEach(held, func(o object) ([]struct{}, error) { return nil, a.store.Delete(ctx, o.name) }); err != nil {
			return err
		}
	}
	return damage
}

// recordMerging raises the version of the generation's record. A release that
// knows no merged objects then refuses the backup, instead of finding gaps in it.
func (a *archive) recordMerging(ctx context.Context) error {
	a.recording.Lock()
	defer a.recording.Unlock()
	rec, err := a.readRecord(ctx, a.dir+generationName)
	if lost(err) {
		rec, err = record{Cluster: a.cluster, Generation: a.generation}, nil
	}
	if err != nil || rec.Merged {
		return err
	}
	rec.Merged = true
	return a.writeRecord(ctx, a.dir+generationName, rec)
}
