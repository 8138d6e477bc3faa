package backup

import (
	"context"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// prune deletes what no point within the retention needs, of own and of its ancestors.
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
	for _, c := range chooseCuts(generations, self, now, options) {
		if err := c.deleteBefore(ctx, c.base); err != nil {
			return err
		}
		if c.base == nil {
			if err := r.store.Delete(ctx, c.dir+generationName); err != nil {
				return err
			}
		}
	}
	return nil
}

// A cut gives up what precedes a snapshot of one generation, or the whole generation if base is nil.
type cut struct {
	*archive
	base *object
}

// chooseCuts makes pruning's decision, with no I/O. The generations come newest first.
// The state at the start of the retention stays restorable, however long ago it
// was written. An ancestor that took writes after its fork belongs to another cluster.
func chooseCuts(generations []held, self *archive, now time.Time, options Options) (cuts []cut) {
	age := ageing{now: now, later: now, keep: options.Retention, interval: options.SnapshotEvery}
	// covered says that a later generation has a snapshot from before the retention.
	covered := false
	for _, h := range generations {
		if h.dir != self.dir && (!self.descendsFrom(h.archive) || h.outlived(self.generation)) {
			continue
		}
		if over := age.expired(h.last.when()); over && covered {
			cuts = append(cuts, cut{h.archive, nil})
			continue
		}
		for _, base := range slices.Backward(h.snapshots) {
			if age.expired(base.when()) {
				cuts, covered = append(cuts, cut{h.archive, &base}), true
				break
			}
		}
	}
	return cuts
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
	a.mu.Lock()
	from := a.pruned[a.dir]
	a.mu.Unlock()
	log, err := a.stored(ctx, from, func(o object) bool { return base != nil && o.Revision > base.Revision })
	if err != nil {
		return err
	}
	if base != nil && len(a.snapshots) > 1 {
		// The log of an overlapping shipper may need what lies before the snapshot.
		listed := 0
		onward, err := a.segments(ctx, base.Revision, func(object) bool { listed++; return listed > mergeCount+overshoot }, nil)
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
	if base != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.pruned[a.dir] = base.Revision
	}
	return nil
}
