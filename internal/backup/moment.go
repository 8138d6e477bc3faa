package backup

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// clockSkew is how far the times in a log may go back, as when another host takes over.
	clockSkew = 5 * time.Second
	// futureSlack is how far past this host's clock a time must be to count as wrong.
	futureSlack = time.Minute
)

// pin turns a target's time into the last object before it. It reads the names
// of the whole history, since a wrong clock shows only beside a right one.
func pin(ctx context.Context, t Target, found held, line []held) (Target, error) {
	var history []object
	var begin, end int
	for _, h := range slices.Backward(line) {
		if !h.inLineWith(found) {
			continue
		}
		log, err := h.segments(ctx, 0, nil, t.fallsIn)
		if err != nil {
			return t, err
		}
		if i := slices.IndexFunc(log, t.fallsIn); i >= 0 {
			return t, fmt.Errorf("cannot restore %s: %w; the last restorable point before it may be revision %d: restore it with --to-revision %[3]d",
				t, h.errorAbout(log[i].name, errDamaged), log[i].after)
		}
		if h.dir == found.dir {
			begin, end = len(history), len(history)+len(h.snapshots)+len(log)
		}
		history = append(history, slices.SortedFunc(slices.Values(slices.Concat(h.snapshots, log)), inOrder)...)
	}
	last, doubt := lastBefore(history, t.Time, time.Now())
	switch {
	case last < 0:
		return t, nil
	case doubt == nil && (last < begin || last >= end):
		doubt = &history[min(begin, len(history)-1)]
	case doubt == nil:
		t.through = &history[last]
		return t, nil
	}
	return t, fmt.Errorf("cannot restore %s: a writer's clock was wrong, so the times in %s do not say which revision that is: revision %d is stamped %s, and revision %d is stamped %s; choose one with --to-revision",
		t, found.Repository, history[last].Revision, history[last].when().Format(time.RFC3339), doubt.Revision, doubt.when().Format(time.RFC3339))
}

// lastBefore returns the index of the last object that is stamped at or before a
// moment, or -1. If the stamps cannot be trusted there, doubt is one that shows it.
func lastBefore(history []object, moment, now time.Time) (last int, doubt *object) {
	future := func(o object) bool { return o.when().After(now.Add(futureSlack)) }
	wentBack := func(from, to object) bool { return from.when().After(to.firstStamp().Add(clockSkew)) }
	last = len(history) - 1
	for last >= 0 && history[last].when().After(moment) {
		last--
	}
	if last < 0 {
		return last, nil
	}
	// Where stamps go back, either side may be the wrong one, unless one is yet to come.
	for _, o := range history[:last] {
		if wentBack(o, object{time: history[last].time}) && !future(o) {
			return last, &o
		}
	}
	// The next change must truly have come after the moment.
	rest := history[last+1:]
	for len(rest) > 0 && rest[0].snapshot && rest[0].Revision == history[last].Revision {
		rest = rest[1:]
	}
	if len(rest) == 0 {
		return last, nil
	}
	next := rest[0]
	// Stores may hold runs of stamps 1 ns apart, from a writer that waited for its clock to catch up.
	run := len(rest) > 1 && rest[1].time == next.time+1 && rest[1].Index != next.Index
	if next.merged() {
		next.time, rest = next.began, rest[1:]
	}
	if run || future(next) || slices.ContainsFunc(rest, func(o object) bool { return wentBack(next, o) }) {
		return last, &next
	}
	return last, nil
}
