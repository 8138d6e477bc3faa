package backup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/autoetcd/autoetcd/internal/model"
)

// generations names a lineage's archives, the newest first, and loads nothing.
func (r *Repository) generations(ctx context.Context, lineage string) ([]*archive, error) {
	dirs, err := r.store.Dirs(ctx, lineage+"/")
	var all []*archive
	for _, dir := range dirs {
		g := model.Generation{Lineage: lineage}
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

// atOnce bounds the requests that one call has in flight at each level of the store.
const atOnce = 16

// loadEach calls load for all items concurrently, and joins the results in order.
func loadEach[In, Out any](items []In, load func(In) ([]Out, error)) ([]Out, error) {
	results, errs := make([][]Out, len(items)), make([]error, len(items))
	slots := make(chan struct{}, atOnce)
	var loading sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		loading.Go(func() {
			results[i], errs[i] = load(item)
			<-slots
		})
	}
	loading.Wait()
	return slices.Concat(results...), cmp.Or(errs...)
}

// lineage loads the generations of one that hold anything, the highest number first.
func (r *Repository) lineage(ctx context.Context, name string) ([]held, error) {
	archives, err := r.generations(ctx, name)
	if err != nil || len(archives) == 0 {
		return nil, err
	}
	newest := archives[0].generation.Number
	return loadEach(archives, func(a *archive) ([]held, error) {
		if err := a.loadSnapshots(ctx); err != nil {
			return nil, err
		}
		last, err := a.end(ctx)
		if err != nil || last.name == "" {
			return nil, err
		}
		// Only the voters in a record change, and not once its generation has stopped.
		r.mu.Lock()
		known := r.described[a.dir]
		r.mu.Unlock()
		if known.last == last && a.generation.Number < newest {
			a.generation, a.voters, a.recorded = known.generation, known.voters, true
		} else if err = a.describe(ctx); a.recorded {
			r.mu.Lock()
			r.described[a.dir] = description{a.generation, a.voters, last}
			r.mu.Unlock()
		}
		return []held{{a, last}}, err
	})
}

// description is a generation's record, as it was read when its log ended at last.
type description struct {
	generation model.Generation
	voters     []string
	last       object
}

// everything loads every generation: those of the lineage first, and then the others by name.
func (r *Repository) everything(ctx context.Context, first string) ([]held, error) {
	names, err := r.store.Dirs(ctx, "")
	if err != nil {
		return nil, err
	}
	if i := slices.Index(names, first); i > 0 {
		names = slices.Concat([]string{first}, names[:i], names[i+1:])
	}
	return loadEach(names, func(name string) ([]held, error) { return r.lineage(ctx, name) })
}

// witnessed returns the lineage in the witness, or nothing if that is lost.
func (r *Repository) witnessed(ctx context.Context) (string, error) {
	rec, err := r.readRecord(ctx, witnessName)
	if lost(err) {
		return "", nil
	}
	return rec.Generation.Lineage, err
}

// Heads returns the end of every generation, by lineage and then with the highest
// number first. The lineage that Read last found in the witness comes first.
// A log is only written after a snapshot, so one without any counts too: it is
// damage, which a restore must report rather than pass over.
func (r *Repository) Heads(ctx context.Context) ([]model.Head, error) {
	r.disturbed.Store(false)
	all, err := r.everything(ctx, r.findings().witness.Generation.Lineage)
	if err != nil {
		return nil, err
	}
	var heads []model.Head
	for _, h := range all {
		heads = append(heads, model.Head{Generation: h.generation, Position: h.last.Position, Time: h.last.when(), Voters: h.voters})
	}
	return heads, nil
}

// Highest is the highest revision of any generation in the store.
func (r *Repository) Highest(ctx context.Context) (revision int64, err error) {
	all, err := r.everything(ctx, "")
	for _, h := range all {
		revision = max(revision, h.last.Revision)
	}
	return revision, err
}

// lacks says that a store which holds all has nothing of a lineage.
func (r *Repository) lacks(lineage string, all []held) error {
	if len(all) == 0 {
		return fmt.Errorf("%s holds no backup; check --backup", r)
	}
	return fmt.Errorf("%s holds no backup of the lineage %.40q, only of %s; check --backup, or choose one with --lineage, or pass --clone to restore another cluster's",
		r, lineage, strings.Join(lineagesOf(all), ", "))
}

func lineagesOf(all []held) (names []string) {
	for _, h := range all {
		names = append(names, h.generation.Lineage)
	}
	return slices.Compact(names)
}
