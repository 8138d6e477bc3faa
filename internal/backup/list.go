package backup

import (
	"context"
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Holding is what the backup has of one generation.
type Holding struct {
	Generation model.Generation `json:"generation"`
	Ranges     []Range          `json:"ranges"`
	Snapshots  int              `json:"snapshots"`
	// Segments counts a merged object as one.
	Segments int   `json:"segments"`
	Bytes    int64 `json:"bytes"`
	// Missing describes objects that were written and are gone.
	Missing []string `json:"missing,omitempty"`

	// needed are the objects that the ranges rest on.
	needed []object
}

// Range is a span in which every revision can be restored.
type Range struct {
	From Point `json:"from"`
	To   Point `json:"to"`
}

// List describes the generations of a lineage, or of all if it is empty, the
// newest first. It goes by the objects' names alone.
func (r *Repository) List(ctx context.Context, lineage string) ([]Holding, error) {
	first, err := r.witnessed(ctx)
	if err != nil {
		return nil, err
	}
	all, err := r.everything(ctx, first)
	if err != nil {
		return nil, err
	}
	var holdings []Holding
	for _, h := range all {
		if lineage != "" && h.generation.Lineage != lineage {
			continue
		}
		holding, err := h.holding(ctx)
		if err != nil {
			return nil, err
		}
		holdings = append(holdings, holding)
	}
	if len(holdings) == 0 {
		return nil, r.lacks(lineage, all)
	}
	return holdings, nil
}

func (a *archive) holding(ctx context.Context) (Holding, error) {
	log, err := a.segments(ctx, 0, nil, nil)
	if err != nil {
		return Holding{}, err
	}
	h := Holding{Generation: a.generation, Ranges: []Range{}, Snapshots: len(a.snapshots), Segments: len(log)}
	if len(a.snapshots) == 0 {
		h.Missing = []string{"its snapshot"}
	}
	objects := slices.Concat(a.snapshots, log)
	slices.SortFunc(objects, inOrder)
	var c chain
	// written is the highest revision that the log is known to have reached.
	var written int64
	for _, o := range objects {
		h.Bytes += o.size
		if !c.add(o) {
			written = max(written, o.Revision)
			continue
		}
		if n := len(h.Ranges); n > 0 && o.snapshot && max(written, o.after) > h.Ranges[n-1].To.Revision {
			h.missAfter(h.Ranges[n-1].To)
		}
		h.needed = append(h.needed, o)
		h.extend(o, a.point(o))
	}
	if c.last != nil && c.last.name != objects[len(objects)-1].name {
		h.missAfter(a.point(c.last.object))
	}
	return h, nil
}

func (h *Holding) missAfter(p Point) {
	h.Missing = append(h.Missing, fmt.Sprintf("the changes after %s", p))
}

// extend adds an object that can be restored. A snapshot opens a new range,
// until a segment turns out to bridge the revisions just before it.
func (h *Holding) extend(o object, p Point) {
	if n := len(h.Ranges); o.snapshot && (n == 0 || h.Ranges[n-1].To.Revision < o.Revision) {
		h.Ranges = append(h.Ranges, Range{From: p})
	}
	for n := len(h.Ranges); !o.snapshot && n > 1 && o.after <= h.Ranges[n-2].To.Revision; n-- {
		h.Ranges = h.Ranges[:n-1]
	}
	h.Ranges[len(h.Ranges)-1].To = p
}
