package backup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
)

// find returns the generation that a target lies in, and all that the target
// admits, the highest number first. It never chooses a branch by its times.
func (r *Repository) find(ctx context.Context, t Target) (found held, line []held, err error) {
	if line, err = r.lineageFor(ctx, t); err != nil {
		return held{}, nil, err
	}
	switch newest := t.Newest; {
	case t.ClusterID != 0:
		line = keep(line, func(h held) bool { return h.generation.ClusterID == t.ClusterID })
	case newest != nil && newest.ClusterID != 0 && newest.Lineage == line[0].generation.Lineage:
		a := r.archiveOf(*newest)
		if err := a.describe(ctx); err != nil {
			return held{}, nil, err
		}
		if line = keep(line, func(h held) bool { return h.dir == a.dir || a.descendsFrom(h.archive) }); len(line) == 0 {
			return held{}, nil, fmt.Errorf("%s holds no backup of %s, nor of an ancestor; see `autoetcd backup list`, and choose with --cluster-id", r, newest)
		}
	default:
		t.Newest = nil
	}

	begun := keep(line, func(h held) bool { return t.admits(h.first()) })
	if len(begun) == 0 {
		return line[len(line)-1], line, nil // whose restore names the first point
	}
	// Unless the caller has said which cluster it means, an ancestor that went on is a branch too.
	branches := keep(begun, func(h held) bool {
		return !slices.ContainsFunc(begun, func(later held) bool {
			return later.descendsFrom(h.archive) && (t.Newest != nil || !h.outlived(later.generation))
		})
	})
	if len(branches) > 1 {
		var names []string
		for _, h := range branches {
			names = append(names, fmt.Sprintf("%s, written by %s up to %s", h.generation, cmp.Or(strings.Join(h.voters, " "), "unknown hosts"), h.point(h.last)))
		}
		return held{}, nil, fmt.Errorf("the history in %s has branched: %s; choose one with --cluster-id", r, strings.Join(names, "; and "))
	}
	return branches[0], line, nil
}

// lineageFor loads the lineage that a target names, else the witness's, else the only one.
func (r *Repository) lineageFor(ctx context.Context, t Target) ([]held, error) {
	all, err := r.everything(ctx, "")
	if err != nil {
		return nil, err
	}
	name := t.Lineage
	if t.ClusterID != 0 && len(all) > 0 {
		i := slices.IndexFunc(all, func(h held) bool {
			return h.generation.ClusterID == t.ClusterID && (name == "" || h.generation.Lineage == name)
		})
		if i < 0 {
			return nil, fmt.Errorf("%s holds no backup of cluster ID %s; see `autoetcd backup list`", r, t.ClusterID)
		}
		name = all[i].generation.Lineage
	}
	if name == "" && t.Newest != nil {
		name = t.Newest.Lineage
	}
	if name == "" {
		if name, err = r.witnessed(ctx); err != nil {
			return nil, err
		}
	}
	if names := lineagesOf(all); name == "" && len(names) > 1 {
		return nil, fmt.Errorf("%s has no witness, and holds the lineages %s; choose one with --lineage", r, strings.Join(names, ", "))
	}
	if line := keep(all, func(h held) bool { return name == "" || h.generation.Lineage == name }); len(line) > 0 {
		return line, nil
	}
	return nil, r.lacks(name, all)
}

func keep[T any](all []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !wanted(item) })
}

func (h held) first() object {
	if len(h.snapshots) > 0 {
		return h.snapshots[0]
	}
	return h.last
}

// descendsFrom goes by the numbers alone if the generation's record is lost.
func (a *archive) descendsFrom(other *archive) bool {
	return other.generation.Number < a.generation.Number && (!a.recorded ||
		slices.ContainsFunc(a.generation.Forks, func(f model.Fork) bool { return f.ClusterID == other.generation.ClusterID }))
}

// inLineWith reports whether two generations are of one history, and no branches of it.
func (h held) inLineWith(other held) bool {
	return h.dir == other.dir || h.descendsFrom(other.archive) || other.descendsFrom(h.archive) && !h.outlived(other.generation)
}

// outlived reports whether the generation took writes after a descendant had left it.
func (h held) outlived(descendant model.Generation) bool {
	return slices.ContainsFunc(descendant.Forks, func(f model.Fork) bool {
		at := f.Position
		return f.ClusterID == h.generation.ClusterID && at.Index != 0 && h.last.Index > at.Index && h.last.Revision > at.Revision
	})
}
