package backup

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	generationName = "generation.json"
	snapshotsDir   = "snapshots/"
	logDir         = "log/"
	nameTime       = "20060102T150405.000000000Z"
)

// Point is a state that the backup holds.
type Point struct {
	Generation plan.Generation `json:"-"`
	plan.Position
	// Time is when the cluster was seen in it, by the clock of the host that shipped it.
	Time time.Time `json:"time"`
}

func (p Point) String() string {
	return fmt.Sprintf("revision %d (%s)", p.Revision, p.Time.UTC().Format(time.RFC3339))
}

// object is a snapshot or a segment of the log. Its name says all that planning
// needs, so that planning takes no key and no download.
type object struct {
	name     string
	size     int64
	snapshot bool
	plan.Position
	// time, in Unix nanoseconds, also identifies it to the next segment.
	time int64
	// after is the revision before a segment's first. For a snapshot it is where
	// the log had come to, or 0 if the log begins anew there.
	after int64
	// parent is the segment against which this one states leases and auth, or 0
	// if it states them in full and so can follow anything that reaches after.
	parent int64
}

func (o object) when() time.Time { return time.Unix(0, o.time).UTC() }

// inOrder sorts by history; clocks only break ties.
func inOrder(a, b object) int {
	return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Index, b.Index), cmp.Compare(a.time, b.time))
}

// archive is the backup of one generation.
type archive struct {
	*Repository
	generation plan.Generation
	voters     []string
	dir        string
	// snapshots are in order, once loaded.
	snapshots []object
}

func (r *Repository) archiveOf(g plan.Generation) *archive {
	return &archive{Repository: r, generation: g, dir: fmt.Sprintf("%s/%06d-%s/", g.Lineage, g.Number, g.ClusterID)}
}

func (a *archive) point(o object) Point { return Point{a.generation, o.Position, o.when()} }

// logPrefix spreads segments over directories, so that none grows huge.
func (a *archive) logPrefix(revision int64) string {
	return fmt.Sprintf("%s%s%012d/%03d/%019d", a.dir, logDir, revision/1e7, revision/1e4%1e3, revision)
}

func (a *archive) nameOf(o object) string {
	rest := fmt.Sprintf("-%d-%d-%d-%d-%s", o.Index, o.Term, o.after, o.parent, o.when().Format(nameTime))
	if o.snapshot {
		return fmt.Sprintf("%s%s%019d%s.snapshot", a.dir, snapshotsDir, o.Revision, rest)
	}
	return a.logPrefix(o.Revision) + rest + ".segment"
}

// parse reports false for a file that is not ours.
func (a *archive) parse(name string) (o object, ok bool) {
	var rest string
	if _, err := fmt.Sscanf(path.Base(name), "%d-%d-%d-%d-%d-%s", &o.Revision, &o.Index, &o.Term, &o.after, &o.parent, &rest); err != nil {
		return o, false
	}
	when, err := time.Parse(nameTime, strings.TrimSuffix(rest, path.Ext(rest)))
	o.name, o.time, o.snapshot = name, when.UnixNano(), path.Ext(rest) == ".snapshot"
	return o, err == nil && a.nameOf(o) == name
}

func (a *archive) list(ctx context.Context, dir, after string) iter.Seq2[object, error] {
	return func(yield func(object, error) bool) {
		for stored, err := range a.store.List(ctx, a.dir+dir, after) {
			o, ok := a.parse(stored.Name)
			o.size = stored.Size
			if (ok || err != nil) && !yield(o, err) {
				return
			}
		}
	}
}

func (a *archive) loadSnapshots(ctx context.Context) error {
	a.snapshots = nil
	for o, err := range a.list(ctx, snapshotsDir, "") {
		if err != nil {
			return err
		}
		a.snapshots = append(a.snapshots, o)
	}
	slices.SortFunc(a.snapshots, inOrder)
	return nil
}

// segments lists, in order, those that end at from or later, until enough says so.
func (a *archive) segments(ctx context.Context, from int64, enough func(object) bool) ([]object, error) {
	var found []object
	for o, err := range a.list(ctx, logDir, a.logPrefix(from)) {
		if err != nil {
			return nil, err
		}
		if enough != nil && enough(o) {
			break
		}
		found = append(found, o)
	}
	slices.SortFunc(found, inOrder)
	return found, nil
}

// end finds the last object, whether or not all before it are there. Its name
// is empty if there is none.
func (a *archive) end(ctx context.Context) (last object, err error) {
	if n := len(a.snapshots); n > 0 {
		last = a.snapshots[n-1]
	}
	a.mu.Lock()
	known := a.ends[a.dir]
	a.mu.Unlock()
	log, err := a.segments(ctx, max(last.Revision, known.Revision), nil)
	if err == nil && len(log) == 0 && known.Revision > last.Revision {
		log, err = a.segments(ctx, last.Revision, nil)
	}
	if n := len(log); n > 0 && inOrder(log[n-1], last) > 0 {
		last = log[n-1]
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ends[a.dir] = last
	return last, err
}

// describe completes the generation from its record. The directory's name is
// enough to restore it, so a lost record is not an error.
func (a *archive) describe(ctx context.Context) error {
	rec, err := a.readRecord(ctx, a.dir+generationName)
	if err == nil && a.archiveOf(rec.Generation).dir == a.dir {
		a.generation, a.voters = rec.Generation, rec.Voters
	}
	if lost(err) {
		return nil
	}
	return err
}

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
