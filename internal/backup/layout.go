package backup

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

const (
	generationName = "generation.json"
	snapshotsDir   = "snapshots/"
	logDir         = "log/"
	nameTime       = "20060102T150405.000000000Z"
)

// Point is a state that the backup holds.
type Point struct {
	Generation model.Generation `json:"-"`
	model.Position
	// Time is when the cluster was seen in it, by the clock of the host that shipped it.
	Time time.Time `json:"time"`
}

func (p Point) String() string {
	return fmt.Sprintf("revision %d (%s)", p.Revision, p.Time.UTC().Format(time.RFC3339))
}

// object is a snapshot, a segment of the log, or many segments that were merged. Its name
// says what planning needs, so that planning takes no key and seldom a download.
type object struct {
	name     string
	size     int64
	snapshot bool
	model.Position
	// time, in Unix nanoseconds, also identifies it to the next segment.
	time int64
	// after is the revision before a segment's first. For a snapshot it is where
	// the log had come to, or 0 if the log begins anew there.
	after int64
	// parent is the segment against which this one states leases and auth, or 0
	// if it states them in full and so can follow anything that reaches after.
	parent int64
	// began is the time of a merged object's first segment, and 0 for any other object. Its after
	// and parent are those of that segment too. The rest is as in its last.
	began int64
	// in is the merged object from which to read it, if it is not to be read by its own name.
	in string
}

func (o object) merged() bool { return o.began != 0 }

// spans reports whether a merged object may hold the segment of that time.
func (o object) spans(time int64) bool { return o.merged() && o.began <= time && time <= o.time }

// source is the name of the stored object that has its content.
func (o object) source() string { return cmp.Or(o.in, o.name) }

func (o object) when() time.Time { return time.Unix(0, o.time).UTC() }

func (o object) firstStamp() time.Time { return time.Unix(0, cmp.Or(o.began, o.time)).UTC() }

// inOrder sorts by history; clocks only break ties.
func inOrder(a, b object) int {
	return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Index, b.Index), cmp.Compare(a.time, b.time))
}

// archive is the backup of one generation.
type archive struct {
	*Repository
	generation model.Generation
	voters     []string
	// recorded says that the forks and the voters are known.
	recorded bool
	dir      string
	// snapshots are in order, once loaded.
	snapshots []object
}

func (r *Repository) archiveOf(g model.Generation) *archive {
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
	// It sorts after its segments, so a listing that comes too late for one of them still finds it.
	if o.merged() {
		return fmt.Sprintf("%s_%d%s.merged", a.logPrefix(o.Revision), o.began, rest)
	}
	return a.logPrefix(o.Revision) + rest + ".segment"
}

// parse reports false for a file that is not ours.
func (a *archive) parse(name string) (o object, ok bool) {
	kind := path.Ext(name)
	fields := strings.Split(strings.TrimSuffix(path.Base(name), kind), "-")
	if len(fields) != 6 {
		return o, false
	}
	// What does not parse is 0, and so gives another name.
	number := func(text string) int64 { n, _ := strconv.ParseInt(text, 10, 64); return n }
	revision, began, _ := strings.Cut(fields[0], "_")
	o.Revision, o.began, o.after, o.parent = number(revision), number(began), number(fields[3]), number(fields[4])
	o.Index, o.Term = uint64(number(fields[1])), uint64(number(fields[2]))
	when, err := time.Parse(nameTime, fields[5])
	o.name, o.time, o.snapshot = name, when.UnixNano(), kind == ".snapshot"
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

// stored lists, in order, the objects of the log that end at from or later, until enough says so.
func (a *archive) stored(ctx context.Context, from int64, enough func(object) bool) ([]object, error) {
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
	listed := false
	for _, from := range slices.Compact([]int64{max(last.Revision, known.Revision), last.Revision}) {
		var o object
		for o, err = range a.list(ctx, logDir, a.logPrefix(from)) {
			if listed = true; err == nil && inOrder(o, last) > 0 {
				last = o
			}
		}
		if listed {
			break
		}
	}
	// After a failure, the next call goes on from where this one got to.
	if err != nil && inOrder(known, last) > 0 {
		return last, err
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
		a.generation, a.voters, a.recorded = rec.Generation, rec.Voters, true
	}
	if lost(err) {
		return nil
	}
	return err
}
