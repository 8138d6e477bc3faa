package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/backup/store"
	"github.com/autoetcd/autoetcd/internal/model"
)

// faulty is a store whose writes first pass through a hook.
type faulty struct {
	store.Store
	hook atomic.Pointer[func(name string) error]
}

func (b *bed) makeFaulty() *faulty {
	f := &faulty{Store: b.store}
	f.set(func(string) error { return nil })
	b.store = f
	return f
}

func (f *faulty) set(hook func(name string) error) { f.hook.Store(&hook) }

func (f *faulty) Put(ctx context.Context, name string, body io.Reader) error {
	if err := (*f.hook.Load())(name); err != nil {
		return err
	}
	return f.Store.Put(ctx, name, body)
}

func run(t *testing.T, s *Shipper) (stop func()) {
	running, cancel := context.WithCancel(ctx)
	var done sync.WaitGroup
	done.Go(func() { s.Run(running) })
	stop = func() { cancel(); done.Wait() }
	t.Cleanup(stop)
	return stop
}

func expectWarning(t *testing.T, s *Shipper, part string) {
	t.Helper()
	eventually(t, "a warning of "+part, func() bool { return strings.Contains(strings.Join(s.State().Warnings, "\n"), part) })
}

func expectRanges(t *testing.T, b *bed, want ...[2]int64) {
	t.Helper()
	if got := b.ranges(t); !slices.Equal(got, want) {
		t.Fatalf("the ranges are %v, want %v", got, want)
	}
}

func TestAnIdleClusterWritesNothingEvenWithANewLeader(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	e, c, objects := story(t, b)
	b.makeFaulty().set(func(name string) error { return fmt.Errorf("wrote %s", name) })
	for _, c := range []*manualRun{c, b.manualRun(t, e)} {
		before := time.Now()
		if end := c.ship(t); end.name != objects[3].name || c.State().Revision != 7 || c.State().Time.Before(before) {
			t.Fatalf("the log ends at %s, and the state is %+v", end.name, c.State())
		}
	}
}

// A read just before a commit leaves etcd with a cached buffer of committed records.
func TestRecordsAreShippedOnceAfterACommit(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	e, c, _ := story(t, b)
	revision := e.put(t, "key", "value")
	want := e.keys(t)
	must(t, e.engine.WriteSnapshot(io.Discard)) // commits
	c.ship(t)
	b.expect(t, Target{}, revision, want)
}

func TestAnOutageWithCompactionLosesOnlyWhatDoesNotFitInMemory(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	f := b.makeFaulty()
	e, c, _ := story(t, b)
	outage := func(puts int, compact bool) (revision int64) {
		f.set(func(string) error { return errors.New("down") })
		for range puts {
			revision = e.put(t, "large", strings.Repeat("x", 1<<20))
		}
		if compact {
			e.compact(t, revision)
		}
		expectError(t, c.step(ctx, ctx), "down")
		f.set(func(string) error { return nil })
		c.ship(t)
		b.expect(t, Target{}, revision, e.keys(t))
		return revision
	}
	outage(20, false)
	kept := outage(3, true)
	expectRanges(t, b, [2]int64{1, kept})
	latest := outage(20, true)
	expectRanges(t, b, [2]int64{1, kept}, [2]int64{latest, latest})
	expectWarning(t, c.Shipper, fmt.Sprint("compacted the changes after revision ", kept))
}

func TestTheShipperMendsAStoreThatLostObjects(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	e, _, objects := story(t, b)
	must(t, os.Remove(b.path(objects[2])))
	c := b.manualRun(t, e)
	c.ship(t)
	expectWarning(t, c.Shipper, "changes after revision 3 are missing")
	b.expect(t, Target{}, 7, e.keys(t))

	b.empty(t)
	c.recheck(t)
	expectWarning(t, c.Shipper, "lost its latest snapshot")
	expectRanges(t, b, [2]int64{7, 7})
	_, err := b.verify(t)
	must(t, err)
}

func TestHistoriesWithOneClusterIDAreNotSpliced(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	story(t, b)
	e := startEtcd(t, first, "")
	c := b.manualRun(t, e)
	expectError(t, c.step(ctx, ctx), "ahead of this member")
	for range 20 {
		e.put(t, "other", "history")
	}
	c.ship(t)
	expectWarning(t, c.Shipper, "revision 7 is not this cluster's")
	b.expect(t, Target{}, 21, e.keys(t))
}

func TestRunShipsUnderLoadWhileSnapshotsAreSlow(t *testing.T) {
	t.Parallel()
	b, e := newBed(t), startEtcd(t, first, "")
	f := b.makeFaulty()
	s := b.shipper(t, e, Options{SnapshotEvery: time.Hour, VerifyEvery: 300 * time.Millisecond})
	run(t, s)
	eventually(t, "the first snapshot", func() bool { return s.State().Revision == 1 })

	uploading, release := make(chan struct{}), make(chan struct{})
	f.set(func(name string) error {
		if strings.HasSuffix(name, ".snapshot") {
			close(uploading)
			<-release
		}
		return nil
	})
	var work sync.WaitGroup
	for i := range 4 {
		work.Go(func() {
			for j := range 300 {
				if _, err := e.Put(ctx, fmt.Sprint(i, "/", j%50), "value"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	var point Point
	var err error
	eventually(t, "some writes", func() bool { return len(e.keys(t)) > 20 })
	work.Go(func() { point, err = s.Now(ctx) })
	<-uploading
	e.put(t, "during", "the upload")
	eventually(t, "the log to pass the snapshot", func() bool { return s.State().Revision == 1202 })
	close(release)
	work.Wait()
	must(t, err)
	b.expect(t, Target{}, 1202, e.keys(t))
	b.expect(t, Target{Revision: point.Revision}, point.Revision, e.keys(t, clientv3.WithRev(point.Revision)))
	expectRanges(t, b, [2]int64{1, 1202})
	if state := s.State(); state.Problem != "" || len(state.Warnings) > 0 {
		t.Fatalf("the state is %+v", state)
	}

	f.set(func(string) error { return nil })
	a := b.archiveOf(first)
	must(t, a.loadSnapshots(ctx))
	must(t, os.Truncate(b.path(a.snapshots[0]), 100))
	expectWarning(t, s, "verification of the backup failed")
}

func TestStoppingFlushesButDoesNotWaitForAHungStore(t *testing.T) {
	t.Parallel()
	b, e := newBed(t), startEtcd(t, first, "")
	f := b.makeFaulty()
	s := b.shipper(t, e, Options{})
	stop := run(t, s)
	eventually(t, "the first snapshot", func() bool { return s.State().Revision == 1 })
	tried, hung := make(chan string, 1), make(chan struct{})
	defer close(hung)
	f.set(func(name string) error {
		select {
		case tried <- name:
		default:
		}
		<-hung
		return errors.New("down")
	})
	e.put(t, "key", "value")
	stop()
	if name := <-tried; !strings.HasSuffix(name, ".segment") {
		t.Fatalf("it wrote %s", name)
	}
	_, err := s.Now(ctx)
	expectError(t, err, "stopped")
}

func TestRetention(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	foreign := startEtcd(t, model.Generation{ClusterID: 0xee, Lineage: "foreign", Number: 1}, "")
	other := b.manualRun(t, foreign)
	other.ship(t)
	foreign.put(t, "key", "value")
	other.snapshot(t)
	foreigns := [2]int64{1, 2}
	must(t, os.Remove(filepath.Join(b.dir, witnessName)))

	e, c, objects := story(t, b)
	base := c.snapshot(t)
	e.put(t, "key", "kept")
	last := c.ship(t)
	must(t, b.prune(ctx, first, objects[3].when(), Options{}))
	expectRanges(t, b, [2]int64{1, 8}, foreigns)

	t.Run("a damaged base", func(t *testing.T) {
		replace(t, b.path(base), []byte("damaged"))
		expectError(t, b.prune(ctx, first, time.Now(), Options{}), "is damaged")
		b.expect(t, Target{Lineage: first.Lineage}, 8, e.keys(t))
	})
	must(t, b.prune(ctx, first, time.Now().Add(time.Hour), Options{}))
	expectRanges(t, b, [2]int64{7, 8}, foreigns)
	for _, o := range objects {
		if _, err := os.Stat(b.path(o)); err == nil {
			t.Errorf("%s is still there", o.name)
		}
	}

	next := b.manualRun(t, startEtcd(t, second, b.expect(t, Target{Lineage: first.Lineage}, 8, e.keys(t)).path)).ship(t)
	latest := [2]int64{next.Revision, next.Revision}
	must(t, b.prune(ctx, second, last.when(), Options{}))
	expectRanges(t, b, latest, [2]int64{7, 8}, foreigns)
	must(t, b.prune(ctx, first, next.when(), Options{}))
	expectRanges(t, b, latest, [2]int64{7, 8}, foreigns)
	must(t, b.prune(ctx, second, next.when(), Options{}))
	expectRanges(t, b, latest, foreigns)
	_, err := b.verify(t)
	must(t, err)
}
