package backup

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// maxFindings keeps the report of a badly damaged store readable.
const maxFindings = 10

// Verdict is what a verification that passed has shown.
type Verdict struct {
	// Latest was restored, and has this many keys.
	Latest  Point
	Keys    int
	Objects int
	// Compared is the snapshot that a replay of the log was found to equal, if
	// the log leads from one to another.
	Compared *Point
}

// Verify reads every object that the points of the target's lineage need, and
// restores the latest one of its generation in the directory scratch.
func (r *Repository) Verify(ctx context.Context, t Target, scratch string, progress func(string)) (v Verdict, err error) {
	newest, _, err := r.find(ctx, t)
	if err != nil {
		return v, err
	}
	generations, err := r.lineage(ctx, newest.generation.Lineage)
	if err != nil {
		return v, err
	}
	dir, err := makeScratch(scratch)
	if err != nil {
		return v, err
	}
	defer files.RemoveScratch(dir)
	m, path := &meter{report: progress}, filepath.Join(dir, "db")

	var findings []error
	for _, h := range generations {
		if len(h.snapshots) == 0 { // half pruned; if it is the newest, its restore fails
			continue
		}
		read, found, err := h.readAll(ctx, m)
		if err != nil {
			return v, err
		}
		v.Objects, findings = v.Objects+read, append(findings, found...)
	}
	if len(findings) > maxFindings {
		findings = append(findings[:maxFindings], fmt.Errorf("and %d more", len(findings)-maxFindings))
	}
	if v.Latest, err = newest.restore(ctx, Target{}, path, m); err != nil {
		return v, errors.Join(append(findings, err)...)
	}
	if len(findings) > 0 {
		return v, errors.Join(append(findings, fmt.Errorf("the last restorable point is still the latest, %s", v.Latest))...)
	}
	space, err := dbfile.ReadKeyspace(path)
	if err != nil {
		return v, fmt.Errorf("the restored database does not read: %w", err)
	}
	v.Keys = space.Keys
	v.Compared, err = newest.compare(ctx, path, m)
	return v, err
}

// readAll returns as findings what is wrong with objects, and as an error what kept it from looking.
func (a *archive) readAll(ctx context.Context, m *meter) (read int, findings []error, err error) {
	holding, err := a.holding(ctx)
	if err != nil {
		return 0, nil, err
	}
	for _, missing := range holding.Missing {
		findings = append(findings, fmt.Errorf("generation %d in %s is missing %s", a.generation.Number, a, missing))
	}
	note := func(err error) error {
		if lost(err) {
			findings = append(findings, err)
			return nil
		}
		return err
	}
	if _, err := a.readRecord(ctx, a.dir+generationName); note(err) != nil {
		return 0, nil, err
	}
	// A failure ends the reading, which then goes on behind the object at fault.
	for rest := holding.needed; len(rest) > 0; {
		err = a.readEach(ctx, rest, func(o object, decode reader) error {
			m.tick("reading revision %d in generation %d", o.Revision, a.generation.Number)
			_, err := decode(func(frame) error { return nil })
			if o.in != "" && lost(err) {
				err = fmt.Errorf("%w, inside %s", err, filepath.Base(o.in))
			}
			return note(err)
		})
		faulty, ok := errors.AsType[*objectError](err)
		if !ok || note(err) != nil {
			return len(holding.needed), findings, err
		}
		last := len(rest) - 1
		for last >= 0 && rest[last].name != faulty.name && rest[last].in != faulty.name {
			last--
		}
		if last < 0 {
			break
		}
		rest = rest[last+1:]
	}
	return len(holding.needed), findings, nil
}

// compare replays the log from an earlier snapshot to the last one, which came
// straight from the live store, and so must hold the same keys.
func (a *archive) compare(ctx context.Context, path string, m *meter) (*Point, error) {
	last := a.snapshots[len(a.snapshots)-1]
	earlier := *a
	earlier.snapshots = slices.DeleteFunc(slices.Clone(a.snapshots), func(o object) bool { return o.Revision == last.Revision })
	if last.after == 0 || len(earlier.snapshots) == 0 {
		return nil, nil
	}
	replayed, err := earlier.plan(ctx, Target{Revision: last.Revision}, nil)
	if _, ok := unreachable(err); ok {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var spaces [2]dbfile.Keyspace
	for i, steps := range []route{replayed, {last}} {
		if _, err := a.follow(ctx, steps, last.Revision, path, m); err != nil {
			return nil, err
		}
		if spaces[i], err = dbfile.ReadKeyspace(path); err != nil {
			return nil, err
		}
	}
	if spaces[0] != spaces[1] {
		return nil, fmt.Errorf("the log after %s does not lead to the keys of the snapshot at %s; trust no point between the two",
			a.point(replayed[0]), a.point(last))
	}
	return new(a.point(last)), nil
}
