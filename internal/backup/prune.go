package backup

import (
	"context"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/plan"
)

// prune deletes what no point of own's lineage from cutoff on needs. The state
// at cutoff itself stays restorable, however long ago it was written.
func (r *Repository) prune(ctx context.Context, own plan.Generation, cutoff time.Time) error {
	generations, err := r.lineage(ctx, own.Lineage)
	if err != nil {
		return err
	}
	past := Target{Time: cutoff}
	// live is the number of the generation that was running at cutoff.
	var live uint64
	for _, h := range generations {
		if h.generation.Number > own.Number {
			continue
		}
		bases := slices.DeleteFunc(slices.Clone(h.snapshots), func(o object) bool { return !past.admits(o) })
		switch {
		case h.generation.Number < live && past.admits(h.last):
			if err = h.deleteBefore(ctx, nil); err == nil {
				err = r.store.Delete(ctx, h.dir+generationName)
			}
		case len(bases) > 0:
			live = max(live, h.generation.Number)
			err = h.deleteBefore(ctx, &bases[len(bases)-1])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteBefore deletes all that precedes a snapshot, or all if it is nil.
// Snapshots go first, so that an interruption leaves none with a broken log.
func (a *archive) deleteBefore(ctx context.Context, base *object) error {
	log, err := a.segments(ctx, 0, func(o object) bool { return base != nil && o.Revision > base.Revision })
	if err != nil {
		return err
	}
	// A base that cannot be read must not cost the only way to the points after it.
	doomed := slices.DeleteFunc(slices.Concat(a.snapshots, log), func(o object) bool { return base != nil && inOrder(o, *base) >= 0 })
	if base != nil && len(doomed) > 0 {
		if _, err := a.read(ctx, base.name, func(frame) error { return nil }); err != nil {
			return err
		}
	}
	for _, o := range doomed {
		if err := a.store.Delete(ctx, o.name); err != nil {
			return err
		}
	}
	return nil
}
