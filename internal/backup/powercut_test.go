package backup

import (
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/sys/files/powercut"
)

// cutPower opens the store afresh in each state that a power cut during act could leave.
func (b *bed) cutPower(t *testing.T, act func() error, check func(t *testing.T, after *bed, finished bool)) {
	t.Helper()
	powercut.Run(t, b.dir, act, func(t *testing.T, finished bool) { check(t, openBed(t, b.dir, ""), finished) })
}

// expectSound restores the latest state, which must be etcd's at a revision of at least atLeast.
func (b *bed) expectSound(t *testing.T, states map[int64]keyspace, atLeast int64) {
	t.Helper()
	verdict, err := b.Verify(ctx, Target{}, powercut.TempDir(t), nil)
	must(t, err)
	if verdict.Latest.Revision < atLeast {
		t.Fatalf("the backup ends at revision %d, but had held %d", verdict.Latest.Revision, atLeast)
	}
	b.expect(t, Target{}, verdict.Latest.Revision, states[verdict.Latest.Revision])
}

func TestTheWitnessSurvivesAPowerCut(t *testing.T) {
	b := openBed(t, powercut.TempDir(t), "")
	b.cutPower(t, func() error { return b.Create(ctx, first) }, func(t *testing.T, after *bed, finished bool) {
		held, err := after.Read(ctx)
		if err != nil || held == nil && finished || held != nil && held.Lineage != first.Lineage {
			t.Fatalf("the witness is %+v: %v", held, err)
		}
		must(t, after.Create(ctx, first))
	})
}

func TestTheFirstSnapshotSurvivesAPowerCut(t *testing.T) {
	b, e := openBed(t, powercut.TempDir(t), ""), startEtcd(t, first, "")
	revision := e.put(t, "key", "value")
	states := map[int64]keyspace{revision: e.keys(t)}
	run := b.manualRun(t, e)
	b.cutPower(t, func() error { run.ship(t); return nil }, func(t *testing.T, after *bed, finished bool) {
		heads, err := after.Heads(ctx)
		must(t, err)
		if len(heads) == 0 && !finished {
			after.manualRun(t, e).ship(t)
		}
		after.expectSound(t, states, revision)
	})
}

func TestSegmentsAndLaterSnapshotsSurviveAPowerCut(t *testing.T) {
	b := openBed(t, powercut.TempDir(t), "")
	e, run, objects := story(t, b)
	shipped := objects[len(objects)-1].Revision
	states := map[int64]keyspace{shipped: e.keys(t)}
	last := e.put(t, "key", "last")
	states[last] = e.keys(t)
	b.cutPower(t, func() error { run.snapshot(t); return nil }, func(t *testing.T, after *bed, finished bool) {
		if after.expectSound(t, states, shipped); !finished {
			after.manualRun(t, e).ship(t)
		} else if _, err := after.read(ctx, run.base.name, func(frame) error { return nil }); err != nil {
			t.Fatalf("the new snapshot is lost: %v", err)
		}
		after.expectSound(t, states, last)
		expectRanges(t, after, [2]int64{1, last})
	})
}

func TestPruningSurvivesAPowerCut(t *testing.T) {
	b := openBed(t, powercut.TempDir(t), "")
	e, run, _ := story(t, b)
	base := run.snapshot(t)
	states := map[int64]keyspace{base.Revision: e.keys(t)}
	last := e.put(t, "key", "last")
	states[last] = e.keys(t)
	run.ship(t)
	prune := func(b *bed) error { return b.prune(ctx, first, time.Now().Add(time.Hour), Options{}) }
	b.cutPower(t, func() error { return prune(b) }, func(t *testing.T, after *bed, finished bool) {
		after.expectSound(t, states, last)
		after.expect(t, Target{Revision: base.Revision}, base.Revision, states[base.Revision])
		if !finished {
			must(t, prune(after))
		}
		expectRanges(t, after, [2]int64{base.Revision, last})
	})
}
