package backup

import (
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

const day = 24 * time.Hour

func TestOneStampADayAheadSpoilsNothingAfterIt(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	e, c, objects := story(t, b)
	c.now = func() time.Time { return time.Now().Add(day) }
	c.options.SnapshotEvery = time.Hour
	e.put(t, "key", "ahead")
	c.ship(t)
	if c.base.name != objects[0].name {
		t.Fatalf("the jump brought the snapshot %s", c.base.name)
	}
	c = b.manualRun(t, e)
	revision := e.put(t, "key", "wanted")
	want, moment := e.keys(t), c.ship(t).when()
	e.put(t, "key", "mistake")
	c.ship(t)
	b.expect(t, Target{Time: moment}, revision, want)
	b.refuse(t, Target{Time: objects[3].when()}, "clock was wrong", "revision 7 ", "revision 8 ", "--to-revision")
	if time.Since(c.State().Time) < 0 {
		t.Fatalf("the backup is whole as of %s", c.State().Time)
	}
}

func TestASnapshotFromTheFutureOrAnOldOneIsRenewed(t *testing.T) {
	t.Parallel()
	for _, offset := range []time.Duration{day, -day} {
		b, e := newBed(t), startEtcd(t, first, "")
		c := b.manualRun(t, e)
		c.now = func() time.Time { return time.Now().Add(offset) }
		old := c.ship(t)
		c = b.manualRun(t, e)
		c.options.SnapshotEvery = time.Hour
		c.ship(t)
		renewed := c.base
		if c.recheck(t); renewed.name == old.name || c.base.name != renewed.name {
			t.Fatalf("the snapshots are %s, %s and %s", old.name, renewed.name, c.base.name)
		}
	}
}

func TestLastBefore(t *testing.T) {
	t.Parallel()
	const s, refused = time.Second, -2
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		stamps      []time.Duration
		moment, now time.Duration
		want        int
	}{
		"a steady clock":                 {[]time.Duration{0, 10 * s, 20 * s}, 15 * s, day, 1},
		"before the first":               {[]time.Duration{10 * s}, 0, day, -1},
		"a little skew":                  {[]time.Duration{0, 12 * s, 10 * s, 20 * s}, 11 * s, day, 2},
		"after a stamp yet to come":      {[]time.Duration{0, day, 20 * s, 30 * s}, 25 * s, time.Hour, 2},
		"the same, two days on":          {[]time.Duration{0, day, 20 * s, 30 * s}, 25 * s, 2 * day, refused},
		"once the clock has passed it":   {[]time.Duration{0, day, 20 * s, day + s}, 2 * day, 2 * day, 3},
		"just before it":                 {[]time.Duration{0, day, 20 * s}, 15 * s, 2 * day, refused},
		"a clock that is still ahead":    {[]time.Duration{0, day, day + s}, 15 * s, time.Hour, refused},
		"stamps that waited for a clock": {[]time.Duration{0, day, day + 1, day + 2}, 15 * s, 2 * day, refused},
		"a later stamp that is behind":   {[]time.Duration{0, 10 * s, 20 * s, -day}, 15 * s, day, refused},
	} {
		var history []object
		for i, stamp := range c.stamps {
			history = append(history, object{Position: model.Position{Revision: int64(i), Index: uint64(i)}, time: start.Add(stamp).UnixNano()})
		}
		got, doubt := lastBefore(history, start.Add(c.moment), start.Add(c.now))
		if doubt != nil {
			got = refused
		}
		if got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestAClockThatJumpsPrunesNothingEarly(t *testing.T) {
	t.Parallel()
	b, e := newBed(t), startEtcd(t, first, "")
	c, now := b.manualRun(t, e), time.Now()
	c.now = func() time.Time { return now }
	options := Options{Retention: 4*time.Hour - time.Minute, SnapshotEvery: time.Hour}
	after := func(step time.Duration, oldest int64) {
		t.Helper()
		now = now.Add(step)
		revision := e.put(t, "key", "value")
		c.snapshot(t)
		must(t, b.prune(ctx, first, now, options))
		expectRanges(t, b, [2]int64{oldest, revision})
	}
	c.ship(t)
	after(time.Hour, 1)
	after(time.Hour, 1)
	after(365*day, 1)
	after(time.Hour, 1)
	after(-365*day, 1)
	after(time.Hour, 1)
	after(time.Hour, 1)
	after(time.Hour, 2)
	for range 3 {
		now = now.Add(time.Hour)
		e.put(t, "key", "value")
		c.snapshot(t)
	}
	after(time.Hour, 9)
}
