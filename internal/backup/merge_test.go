package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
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
	"github.com/autoetcd/autoetcd/internal/sys/files"
	"github.com/autoetcd/autoetcd/internal/sys/files/powercut"
)

var errCrash = errors.New("crashed")

// crashing takes only so many writes.
type crashing struct {
	store.Store
	left atomic.Int64
}

func (c *crashing) Put(ctx context.Context, name string, body io.Reader) error {
	if c.left.Add(-1) < 0 {
		return errCrash
	}
	return c.Store.Put(ctx, name, body)
}

func (c *crashing) Delete(ctx context.Context, name string) error {
	if c.left.Add(-1) < 0 {
		return errCrash
	}
	return c.Store.Delete(ctx, name)
}

// mergeUntil merges as another host, which needs no key, and which crashes after some writes.
func (b *bed) mergeUntil(t tester, writes int) {
	t.Helper()
	other := openBed(t, b.dir, "")
	dying := &crashing{Store: other.store}
	dying.left.Store(int64(writes))
	other.store = dying
	if _, err := other.archiveOf(first).merge(ctx, 0, 0); !errors.Is(err, errCrash) {
		must(t, err)
	}
}

func (b *bed) log(t tester) []object {
	t.Helper()
	log, err := b.archiveOf(first).stored(ctx, 0, nil)
	must(t, err)
	return log
}

// longStory adds to story a snapshot of revision 7, and a segment that ends at 8.
func longStory(t *testing.T, b *bed) (e *etcd, c *manualRun, objects []object) {
	t.Helper()
	e, c, objects = story(t, b)
	c.snapshot(t)
	e.put(t, "key", "last")
	return e, c, append(objects, c.ship(t))
}

func (b *bed) expectEveryPoint(t *testing.T, e *etcd, objects []object) {
	t.Helper()
	for revision := int64(2); revision <= 8; revision++ {
		b.expect(t, Target{Revision: revision}, revision, e.keys(t, clientv3.WithRev(revision)))
	}
	for i, o := range objects[1:] {
		b.expect(t, Target{Time: o.when()}, o.Revision, e.keys(t, clientv3.WithRev(o.Revision)))
		b.expect(t, Target{Time: o.when().Add(-1)}, objects[i].Revision, e.keys(t, clientv3.WithRev(objects[i].Revision)))
	}
	expectRanges(t, b, [2]int64{1, 8})
	_, err := b.verify(t)
	must(t, err)
}

func TestEveryRevisionAndTimeOutlivesMergingAndACrashInIt(t *testing.T) {
	t.Parallel()
	b := openBed(t, t.TempDir(), writeKeys(t, newKey(t)))
	e, c, objects := longStory(t, b)
	for range 5 {
		b.mergeUntil(t, 1)
		b.expectEveryPoint(t, e, objects)
	}
	if log := b.log(t); len(log) != 2 || !log[0].merged() || bytes.Contains(readFile(t, b.path(log[0])), []byte("secret")) {
		t.Fatalf("the log is %+v", log)
	}
	if c.recheck(t); b.Loss() != "" {
		t.Fatalf("the shipper has lost: %s", b.Loss())
	}
	var doc document
	err := files.ReadVersioned(bytes.NewReader(readFile(t, filepath.Join(b.dir, c.archive.dir, generationName))), maxDocument, firstVersion, &doc)
	if !errors.Is(err, files.ErrNewerFormat) {
		t.Fatalf("a reader of version 1 gets %v", err)
	}
	must(t, b.prune(ctx, first, time.Now().Add(time.Hour), Options{}))
	if log := b.log(t); len(log) != 1 {
		t.Fatalf("after pruning, the log is %+v", log)
	}
}

func TestMergingSurvivesAPowerCut(t *testing.T) {
	b := openBed(t, powercut.TempDir(t), "")
	e, c, _ := story(t, b)
	c.snapshot(t)
	want := e.keys(t, clientv3.WithRev(2))
	b.cutPower(t, func() error { b.mergeUntil(t, 999); return nil }, func(t *testing.T, after *bed, _ bool) {
		after.expect(t, Target{Revision: 2}, 2, want)
		after.expectSound(t, map[int64]keyspace{7: e.keys(t)}, 7)
		expectRanges(t, after, [2]int64{1, 7})
	})
}

func TestADamagedMergedObjectIsNamedAndCostsNoSegment(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	e, _, objects := longStory(t, b)
	b.mergeUntil(t, 1)
	merged := b.log(t)[slices.IndexFunc(b.log(t), object.merged)]
	kinds := damages(readFile(t, b.path(merged)), readFile(t, b.path(objects[1])))
	t.Run("before its segments are deleted", func(t *testing.T) {
		replace(t, b.path(merged), kinds["cut short"])
		_, err := b.archiveOf(first).merge(ctx, 0, 0)
		expectError(t, err, merged.name, "is damaged")
		b.expectEveryPoint(t, e, objects)
	})
	b.mergeUntil(t, 999)
	for name, content := range kinds {
		t.Run(name, func(t *testing.T) {
			replace(t, b.path(merged), content)
			for _, target := range []Target{{Revision: 4}, {Time: objects[2].when()}} {
				b.refuse(t, target, "--to-revision 1")
			}
			_, err := b.verify(t)
			expectError(t, err, "still the latest")
			b.expect(t, Target{}, 8, e.keys(t))
		})
	}
}

// meddling acts once, just before the first object with a suffix is read.
type meddling struct {
	store.Store
	suffix string
	act    func()
}

func (m meddling) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if strings.HasSuffix(name, m.suffix) {
		m.act()
	}
	return m.Store.Get(ctx, name)
}

func TestAReaderFollowsSegmentsThatAreMergedUnderIt(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	longStory(t, b)
	b.store = meddling{b.store, ".snapshot", sync.OnceFunc(func() { b.mergeUntil(t, 999) })}
	if _, err := b.verify(t); err != nil || len(b.log(t)) != 2 {
		t.Fatalf("verification gave %v, and the log is %+v", err, b.log(t))
	}
}

func TestRunsAreBoundedAndSpareTheEndOfTheLog(t *testing.T) {
	t.Parallel()
	chain := func(n int, size int64) (log []object) {
		for i := range int64(n) {
			o := object{name: fmt.Sprint(i), size: size, after: i, parent: 10 * i, time: 10 * (i + 1)}
			o.Revision = i + 1
			log = append(log, o)
		}
		return log
	}
	wentBack := chain(6, 1)
	wentBack[3].time, wentBack[4].parent = 5, 5
	for want, log := range map[string][]object{
		"[]": chain(mergeCount, 1), "[600 600]": chain(2*mergeCount+1, 1), "[4 4]": chain(10, mergeBytes/4), "[3]": wentBack,
	} {
		var got []int
		for _, run := range chooseRuns(log, nil) {
			got = append(got, len(run))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("the runs are %v, want %s", got, want)
		}
	}
}

func FuzzMerged(f *testing.F) {
	a := (&Repository{}).archiveOf(first)
	segment := object{time: 1}
	segment.name = a.nameOf(segment)
	name := a.mergedFrom([]object{segment}).name
	var seed bytes.Buffer
	must(f, (&frameWriter{out: &seed}).frame(frameHeader, nil, fmt.Appendf(nil, `{"name":%q,"segments":[{"name":%q,"size":1}]}`, name, filepath.Base(segment.name))))
	f.Add(append(seed.Bytes(), 'x'))
	f.Fuzz(func(t *testing.T, data []byte) {
		var sealed bytes.Buffer
		must(t, keys{}.seal(&sealed, mergedVersion, func(w io.Writer) error { _, err := w.Write(data); return err }))
		segments, err := a.decodeMerged(&sealed, name, func(object, io.Reader) error { return nil })
		if err != nil && !errors.Is(err, errDamaged) || err == nil && a.mergedFrom(segments).name != name {
			t.Fatalf("it decodes to %+v, %v", segments, err)
		}
	})
}

// metered stands for a bucket. It notes each request, and where each listing of the log starts.
type metered struct {
	store.Store
	disturbed bool

	mu               sync.Mutex
	requests, starts []string
}

func (m *metered) note(request string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, request)
}

func (*metered) Metered() bool { return true }

func (m *metered) Probe(context.Context, string) (bool, error) {
	m.note("probe")
	return m.disturbed, nil
}

func (m *metered) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	m.note("get")
	return m.Store.Get(ctx, name)
}

func (m *metered) List(ctx context.Context, prefix, after string) iter.Seq2[store.Object, error] {
	if m.note("list"); strings.HasSuffix(prefix, logDir) {
		m.starts = append(m.starts, after)
	}
	return m.Store.List(ctx, prefix, after)
}

func TestAnIdleShipperOnlyGlancesAtABucketUntilItIsDisturbed(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	bucket := &metered{Store: b.store}
	b.store = bucket
	_, c, objects := story(t, b)
	c.recheck(t)
	bucket.requests = nil
	for range 4 {
		c.recheck(t)
	}
	if got := fmt.Sprint(bucket.requests); got != "[probe get probe get]" || !b.Quiet() {
		t.Fatalf("it made the requests %s", got)
	}
	bucket.disturbed = true
	if c.recheck(t); b.Quiet() {
		t.Fatal("after another's probe, this host does not look at the store")
	}
	bucket.disturbed = false
	must(t, os.Remove(b.path(objects[0])))
	c.recheck(t)
	if c.recheck(t); !strings.Contains(b.Loss(), "is missing") {
		t.Fatalf("the loss is %q", b.Loss())
	}
}

// In a versioned bucket, a listing from further back would pass a marker for each deleted object.
func TestPruningListsFromWhereItLastPruned(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	_, c, _ := longStory(t, b)
	must(t, b.prune(ctx, first, time.Now().Add(time.Hour), Options{}))
	bucket := &metered{Store: b.store}
	b.store = bucket
	must(t, b.prune(ctx, first, time.Now().Add(time.Hour), Options{}))
	if got, want := slices.Min(bucket.starts), c.archive.logPrefix(7); got != want {
		t.Fatalf("it listed from %s, want %s", got, want)
	}
}

// testdata/v2 is as version 2 wrote it, and must never be written again.
func TestVersion2StillRestores(t *testing.T) {
	t.Parallel()
	dir, err := filepath.Abs("testdata/v2")
	must(t, err)
	b := openBed(t, dir, "")
	b.expect(t, Target{Revision: 4}, 4, keyspace{"key": {"secret 1", 2, 4, 2, 0}, "key0": {"value", 3, 3, 1, 0}})
	expectRanges(t, b, [2]int64{1, 8})
	if _, err = b.verify(t); err != nil || !b.log(t)[0].merged() {
		t.Fatalf("verification gave %v, and the log is %+v", err, b.log(t))
	}
}
