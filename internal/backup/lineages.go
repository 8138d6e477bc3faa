package backup

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/plan"
)

// generations names a lineage's archives, the newest first, and loads nothing.
func (r *Repository) generations(ctx context.Context, lineage string) ([]*archive, error) {
	dirs, err := r.store.Dirs(ctx, lineage+"/")
	var all []*archive
	for _, dir := range dirs {
		g := plan.Generation{Lineage: lineage}
		var id string
		if _, err := fmt.Sscanf(dir, "%d-%s", &g.Number, &id); err != nil || g.ClusterID.UnmarshalText([]byte(id)) != nil {
			continue
		}
		if a := r.archiveOf(g); a.dir == lineage+"/"+dir+"/" {
			all = append(all, a)
		}
	}
	slices.SortStableFunc(all, func(a, b *archive) int { return cmp.Compare(b.generation.Number, a.generation.Number) })
	return all, err
}

// held is an archive that is loaded and not empty.
type held struct {
	*archive
	last object
}

// lineage loads the generations of one, the newest first. Of siblings, the one
// that was written last is the newer.
func (r *Repository) lineage(ctx context.Context, name string, newestOnly bool) ([]held, error) {
	archives, err := r.generations(ctx, name)
	if err != nil {
		return nil, err
	}
	var all []held
	for _, a := range archives {
		if newestOnly && len(all) > 0 && a.generation.Number < all[0].generation.Number {
			break
		}
		if err := a.loadSnapshots(ctx); err != nil {
			return nil, err
		}
		last, err := a.end(ctx)
		if err != nil {
			return nil, err
		}
		if last.name == "" {
			continue
		}
		if err := a.describe(ctx); err != nil {
			return nil, err
		}
		all = append(all, held{a, last})
	}
	slices.SortFunc(all, func(a, b held) int {
		return cmp.Or(cmp.Compare(b.generation.Number, a.generation.Number), cmp.Compare(b.last.time, a.last.time))
	})
	return all, nil
}

// lineages loads each that holds anything, the one written last first.
func (r *Repository) lineages(ctx context.Context, newestOnly bool) ([][]held, error) {
	names, err := r.store.Dirs(ctx, "")
	if err != nil {
		return nil, err
	}
	var all [][]held
	for _, name := range names {
		generations, err := r.lineage(ctx, name, newestOnly)
		if err != nil {
			return nil, err
		}
		if len(generations) > 0 {
			all = append(all, generations)
		}
	}
	slices.SortFunc(all, func(a, b []held) int { return cmp.Compare(b[0].last.time, a[0].last.time) })
	return all, nil
}

// Heads returns the end of each lineage's newest generation, the latest first.
// A log is only written after a snapshot, so one without any counts too: it is
// damage, which a restore must report rather than pass over.
func (r *Repository) Heads(ctx context.Context) ([]plan.Head, error) {
	lineages, err := r.lineages(ctx, true)
	var heads []plan.Head
	for _, generations := range lineages {
		h := generations[0]
		heads = append(heads, plan.Head{Generation: h.generation, Position: h.last.Position, Time: h.last.when(), Voters: h.voters})
	}
	return heads, err
}

// Highest is the highest revision of any generation in the store.
func (r *Repository) Highest(ctx context.Context) (revision int64, err error) {
	lineages, err := r.lineages(ctx, false)
	for _, h := range slices.Concat(lineages...) {
		revision = max(revision, h.last.Revision)
	}
	return revision, err
}

// empty says that the store has nothing, or nothing of the lineage if one is named.
func (r *Repository) empty(lineage string) error {
	if lineage != "" {
		return fmt.Errorf("%s holds no backup of the lineage %.40q; see `autoetcd backup list`", r, lineage)
	}
	return fmt.Errorf("%s holds no backup; check --backup", r)
}
