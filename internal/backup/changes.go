package backup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
)

// Change is a put or a deletion of one key.
type Change struct {
	Revision int64
	// Time is when the backup first held it: while the store is well, at most a second after it was made.
	Time       time.Time
	Deleted    bool
	Key, Value []byte
}

// Period is a span of time with both its ends. An end that is zero is open.
type Period struct{ Since, Until time.Time }

func (p Period) overlaps(o object) bool {
	return !o.when().Before(p.Since) && (p.Until.IsZero() || !o.firstStamp().After(p.Until))
}

// Changes visits what the log of the target's history holds from a period, oldest
// first. note hears of each place where keys changed, and the log cannot say how.
func (r *Repository) Changes(ctx context.Context, t Target, period Period, visit func(Change) error, note func(string)) error {
	found, line, err := r.find(ctx, t)
	if err != nil {
		return err
	}
	line = keep(line, func(h held) bool { return h.inLineWith(found) })
	for i, h := range slices.Backward(line) {
		if start := h.first(); period.overlaps(start) && i < len(line)-1 {
			note(fmt.Sprintf("generation %d begins at %s, with a recovery or a restore whose changes are not listed", h.generation.Number, h.point(start)))
		} else if i == len(line)-1 && !period.Since.IsZero() && start.when().After(period.Since) {
			note(fmt.Sprintf("the backup begins at %s", h.point(start)))
		}
		if err := h.changes(ctx, period, visit, note); err != nil {
			return err
		}
	}
	return nil
}

func (h held) changes(ctx context.Context, period Period, visit func(Change) error, note func(string)) error {
	log, err := h.segments(ctx, 0, nil, nil)
	if err != nil {
		return err
	}
	reached, wanted := h.first().Revision, []object(nil)
	// from is, for each object's time, the revision that those before it have reached.
	from := map[int64]int64{}
	for _, o := range slices.SortedFunc(slices.Values(slices.Concat(h.snapshots, log)), inOrder) {
		if o.Revision <= reached || o.snapshot && slices.ContainsFunc(log, func(s object) bool { return s.after < o.Revision && o.Revision <= s.Revision }) {
			continue
		}
		missingTo := o.after
		if o.snapshot {
			missingTo = o.Revision
		}
		if missingTo > reached && period.overlaps(o) {
			note(fmt.Sprintf("the backup lacks the changes from revision %d to %d", reached+1, missingTo))
		}
		if !o.snapshot && period.overlaps(o) {
			wanted, from[o.firstStamp().UnixNano()] = append(wanted, o), reached
		}
		reached = o.Revision
	}
	var listed int64
	var kv mvccpb.KeyValue
	return h.readEach(ctx, wanted, func(o object, read reader) error {
		before := max(listed, from[o.time])
		if listed = max(before, o.Revision); !period.overlaps(o) {
			return nil
		}
		_, err := read(func(f frame) error {
			if f.change.Revision <= before {
				return nil
			}
			if err := proto.Unmarshal(f.change.Data, &kv); err != nil {
				return h.errorAbout(o.name, fmt.Errorf("%w: revision %d does not decode", errDamaged, f.change.Revision))
			}
			return visit(Change{f.change.Revision, o.when(), f.change.Deleted, kv.Key, kv.Value})
		})
		return err
	})
}
