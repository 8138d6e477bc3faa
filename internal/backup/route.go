package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// overshoot is how far past a target the log is listed, in case shippers overlapped there.
const overshoot = 100

// Target says what to restore. Zero fields mean the newest.
type Target struct {
	Lineage string
	// ClusterID admits only that generation.
	ClusterID model.ID
	// Newest admits only that generation and its ancestors, unless Lineage or
	// ClusterID names another. Its forks need not be set.
	Newest   *model.Generation
	Revision int64
	Time     time.Time

	// through is the last object before Time, once that is known.
	through *object
}

// admits reports whether an object holds nothing from after the target.
func (t Target) admits(o object) bool {
	if t.through != nil {
		return inOrder(o, *t.through) <= 0
	}
	return (t.Revision == 0 || o.Revision <= t.Revision) && (t.Time.IsZero() || !o.when().After(t.Time))
}

// fallsIn reports whether the target may be any but the last segment of a merged object.
func (t Target) fallsIn(merged object) bool {
	if t.through != nil {
		return merged.spans(t.through.time)
	}
	return t.Revision != 0 && merged.after <= t.Revision && t.Revision < merged.Revision || !t.Time.IsZero() && merged.spans(t.Time.UnixNano())
}

func (a *archive) holdsAny(merged object, names map[string]bool) bool {
	for name := range names {
		if o, _ := a.parse(name); merged.spans(o.time) {
			return true
		}
	}
	return false
}

func (t Target) String() string {
	switch {
	case t.Revision != 0:
		return fmt.Sprintf("revision %d", t.Revision)
	case !t.Time.IsZero():
		return "the state at " + t.Time.UTC().Format(time.RFC3339)
	}
	return "the latest state"
}

// chain works out which objects can be restored, as they are added in order.
type chain struct {
	links map[int64]*link
	last  *link
}

// link is an object and the one that must be restored before it.
type link struct {
	object
	previous *link
}

func (c *chain) add(o object) bool {
	next := &link{object: o}
	switch {
	case o.snapshot:
	case o.parent != 0:
		next.previous = c.links[o.parent]
	case c.last != nil && o.after <= c.last.Revision:
		next.previous = c.last
	}
	if next.previous == nil && !o.snapshot {
		return false
	}
	if c.links == nil {
		c.links = map[int64]*link{}
	}
	c.links[o.time], c.last = next, next
	return true
}

// route is a snapshot and then the segments to replay on it.
type route []object

func (l *link) route() (r route) {
	for ; l != nil; l = l.previous {
		r = append(r, l.object)
	}
	slices.Reverse(r)
	return r
}

func (r route) last() object { return r[len(r)-1] }

// unreachableError means that the objects for a target are not all there.
type unreachableError struct {
	target Target
	why    string
	// last is the nearest point before the target, if there is one.
	last *Point
}

func (e *unreachableError) Error() string {
	return fmt.Sprintf("cannot restore %s: %s; %s", e.target, e.why, e.advice())
}

func (e *unreachableError) advice() string {
	if e.last == nil {
		return "there is no restorable point before it in that generation; see `autoetcd backup list`"
	}
	return fmt.Sprintf("the last restorable point is %s: restore it with --to-revision %d", e.last, e.last.Revision)
}

// plan finds a route to the target that avoids the objects known to be bad.
func (a *archive) plan(ctx context.Context, t Target, bad map[string]bool) (route, error) {
	failure := &unreachableError{target: t, why: fmt.Sprintf("the snapshot of generation %d is missing from %s", a.generation.Number, a)}
	if len(a.snapshots) > 0 && !t.admits(a.snapshots[0]) {
		return nil, fmt.Errorf("cannot restore %s: the first restorable point in %s is %s; see `autoetcd backup list`", t, a, a.point(a.snapshots[0]))
	}
	for _, base := range slices.Backward(a.snapshots) {
		if !t.admits(base) || bad[base.name] {
			continue
		}
		beyond := 0
		// A merged object is listed where its last segment was.
		log, err := a.segments(ctx, base.Revision, func(o object) bool {
			if !t.admits(o) {
				beyond++
			}
			return beyond > mergeCount+overshoot
		}, func(merged object) bool { return t.fallsIn(merged) || a.holdsAny(merged, bad) })
		if err != nil {
			return nil, err
		}
		reached, why := approach(t, base, slices.Concat(a.snapshots, log), bad)
		if why == "" {
			return reached.route(), nil
		}
		if failure.last == nil || reached.Revision > failure.last.Revision {
			failure.why, failure.last = fmt.Sprintf(why, a), new(a.point(reached.object))
		}
		// An older snapshot helps only if an overlapping shipper's log passes this one by.
		if !passesBy(log, base) {
			break
		}
	}
	return nil, failure
}

// passesBy reports whether a segment after a snapshot builds on one from before it.
func passesBy(log []object, snapshot object) bool {
	later := map[int64]bool{}
	for _, o := range log {
		if inOrder(o, snapshot) > 0 {
			if o.parent != 0 && !later[o.parent] && o.after <= snapshot.Revision {
				return true
			}
			later[o.time] = true
		}
	}
	return false
}

// approach goes from a snapshot as far towards the target as the log leads. If
// that falls short, why is a format that takes the store's name.
func approach(t Target, base object, objects []object, bad map[string]bool) (reached *link, why string) {
	slices.SortFunc(objects, inOrder)
	var c chain
	c.add(base)
	reached, wanted := c.last, base
	// Of the objects past the target: the first, and the first that the log leads to.
	var next *object
	var onward *link
	for _, o := range objects {
		if inOrder(o, base) <= 0 {
			continue
		}
		linked := !o.snapshot && !bad[o.name] && !bad[o.in] && c.add(o)
		switch {
		case t.admits(o):
			if wanted, next, onward = o, nil, nil; linked {
				reached = c.last
			}
		case next == nil:
			next = &o
			fallthrough
		default:
			if linked && onward == nil {
				onward = c.last
			}
		}
	}

	// A snapshot adds nothing to a log that has come to its revision.
	whole := reached.name == wanted.name || wanted.snapshot && wanted.Revision == reached.Revision
	switch {
	case t.Revision != 0 && reached.Revision == t.Revision:
		return reached, ""
	case t.Revision != 0 && onward != nil:
		return onward, ""
	case t.Revision != 0 && whole && next == nil:
		return reached, "%s ends before it"
	case t.Revision == 0 && wanted.snapshot && onward != nil && onward.Revision == wanted.Revision:
		return onward, ""
	case t.Revision == 0 && whole && (next == nil || onward != nil || next.snapshot && next.Revision == reached.Revision):
		return reached, ""
	}
	return reached, fmt.Sprintf("the changes after revision %d are missing from %%s", reached.Revision)
}

func unreachable(err error) (*unreachableError, bool) { return errors.AsType[*unreachableError](err) }
