package backup

import (
	"context"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// prune deletes what no point within the retention needs, of own and of its
// ancestors. The state at the start of that time stays restorable, however long
// ago it was written. An ancestor that went on after its fork is another cluster's.
func (r *Repository) prune(ctx context.Context, own model.Generation, now time.Time, options Options) error {
	generations, err := r.lineage(ctx, own.Lineage)
	if err != nil {
		return err
	}
	if witnessed, err := r.witnessed(ctx); err != nil || witnessed != own.Lineage {
		return err
	}
	self := r.archiveOf(own)
	self.recorded = true
	age := ageing{now: now, later: now, keep: options.Retention, interval: options.SnapshotEvery}
	// passed says that a later generation has a snapshot from before the retention.
	passed := false
	for _, h := range generations {
		if h.dir != self.dir && (!self.descendsFrom(h.archive) || h.outlived(own)) {
			continue
		}
		if over := age.expired(h.last.when()); over && passed {
			if err := h.deleteBefore(ctx, nil); err != nil {
				return err
			}
			if err := r.store.Delete(ctx, h.dir+generationName); err != nil {
				return err
			}
			continue
		}
		for _, base := range slices.Backward(h.snapshots) {
			if age.expired(base.when()) {
				if err := h.deleteBefore(ctx, &base); err != nil {
					return err
				}
				passed = true
				break
			}
		}
	}
	return nil
}

// ageing walks back through a history, and adds up the time that the history
// itself accounts for. There is a snapshot each interval, so a longer step may be
// a clock that jumped: it counts as one interval, and the first leap as nothing.
type ageing struct {
	now, later          time.Time
	keep, interval, sum time.Duration
	leapt               bool
}

// expired takes each stamp in turn, the last first.
func (a *ageing) expired(stamp time.Time) bool {
	step := a.later.Sub(stamp)
	switch {
	case a.interval == 0:
	case step > 2*a.interval && !a.leapt:
		step, a.leapt = 0, true
	default:
		step = max(-a.interval, min(step, a.interval))
	}
	a.later, a.sum = stamp, a.sum+step
	return a.sum >= a.keep && a.now.Sub(stamp) >= a.keep
}

// deleteBefore deletes all that precedes a snapshot, or all if it is nil.
// Snapshots go first, so that an interruption leaves none with a broken log.
func (a *archive) deleteBefore(ctx context.Context, base *object) error {
	log, err := a.segments(ctx, 0, func(o object) bool { return base != nil && o.Revision > base.Revision })
	if err != nil {
		return err
	}
	if base != nil && len(a.snapshots) > 1 {
		// The log of an overlapping shipper may need what lies before the snapshot.
		listed := 0
		onward, err := a.segments(ctx, base.Revision, func(object) bool { listed++; return listed > overshoot })
		if err != nil || passesBy(onward, *base) {
			return err
		}
	}
	// A base that cannot be read must not cost the only way to the points after it.
	unneeded := slices.DeleteFunc(slices.Concat(a.snapshots, log), func(o object) bool { return base != nil && inOrder(o, *base) >= 0 })
	if base != nil && len(unneeded) > 0 {
		if _, err := a.read(ctx, base.name, func(frame) error { return nil }); err != nil {
			return err
		}
	}
	for _, o := range unneeded {
		if err := a.store.Delete(ctx, o.name); err != nil {
			return err
		}
	}
	return nil
}
