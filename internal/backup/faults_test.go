package backup

import (
	"bytes"
	"context"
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

	"github.com/autoetcd/autoetcd/internal/backup/store"
	"github.com/autoetcd/autoetcd/internal/model"
)

func (b *bed) empty(t tester) {
	entries, err := os.ReadDir(b.dir)
	must(t, err)
	for _, entry := range entries {
		must(t, os.RemoveAll(filepath.Join(b.dir, entry.Name())))
	}
}

// recheck is a turn at which the check of the store is due.
func (c *manualRun) recheck(t tester) object {
	t.Helper()
	c.checked, c.wrote = time.Time{}, time.Time{}
	return c.ship(t)
}

func TestALossAnywhereInTheLogIsReportedAndMended(t *testing.T) {
	t.Parallel()
	for gone := range 4 {
		b := newBed(t)
		e, c, objects := story(t, b)
		if c.recheck(t); b.Loss() != "" {
			t.Fatalf("a whole store has lost: %s", b.Loss())
		}
		must(t, os.Remove(b.path(objects[gone])))
		if c.recheck(t); b.Loss() == "" || c.base.Revision != 7 {
			t.Fatalf("without object %d, the loss is %q and the snapshot is of revision %d", gone, b.Loss(), c.base.Revision)
		}
		b.expect(t, Target{}, 7, e.keys(t))
	}
}

// archiving refuses to give objects until they are written again.
type archiving struct {
	store.Store
	archived sync.Map
}

func (a *archiving) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if _, archived := a.archived.Load(name); archived {
		return nil, store.ErrArchived
	}
	return a.Store.Get(ctx, name)
}

func (a *archiving) Put(ctx context.Context, name string, body io.Reader) error {
	a.archived.Delete(name)
	return a.Store.Put(ctx, name, body)
}

func TestAWhollyArchivedStoreStartsAgainAfterARestart(t *testing.T) {
	t.Parallel()
	b, memory := newBed(t), filepath.Join(t.TempDir(), "autoetcd", "store.json")
	b.RememberIn(memory)
	e, _, _ := story(t, b)
	cold := &archiving{Store: b.store}
	for o, err := range b.store.List(ctx, "", "") {
		must(t, err)
		cold.archived.Store(o.Name, true)
	}
	blank, restarted := openBed(t, b.dir, ""), openBed(t, b.dir, "")
	blank.store, restarted.store = cold, cold
	_, err := blank.Read(ctx)
	expectError(t, err, "is archived")
	blank.refuse(t, Target{}, "is archived")

	restarted.RememberIn(memory)
	restarted.manualRun(t, e).ship(t)
	if !strings.Contains(restarted.Loss(), "is archived") || restarted.StoreID() != b.StoreID() {
		t.Fatalf("the loss is %q, and the store %s has become %s", restarted.Loss(), b.StoreID(), restarted.StoreID())
	}
	blank.expect(t, Target{}, 7, e.keys(t))
}

func TestARootThatWasSeenIsNeverMadeAgain(t *testing.T) {
	t.Parallel()
	b, memory := newBed(t), filepath.Join(t.TempDir(), "store.json")
	b.RememberIn(memory)
	e, c, _ := story(t, b)
	must(t, os.RemoveAll(b.dir))
	e.put(t, "key", "later")
	expectError(t, c.step(ctx, ctx), "is not mounted")
	restarted, elsewhere := openBed(t, b.dir, ""), openBed(t, filepath.Join(t.TempDir(), "new"), "")
	restarted.RememberIn(memory)
	expectError(t, restarted.Create(ctx, first), "is not mounted", memory)
	if _, err := os.Stat(b.dir); err == nil {
		t.Fatal("the root is back")
	}

	elsewhere.RememberIn(memory)
	if must(t, elsewhere.Create(ctx, first)); elsewhere.Loss() != "" {
		t.Fatalf("another URL has lost: %s", elsewhere.Loss())
	}
	must(t, os.WriteFile(memory, []byte(`{"version": 3}`), 0o600))
	_, err := restarted.Read(ctx)
	expectError(t, err, "is not mounted")
	newer := openBed(t, b.dir, "")
	newer.RememberIn(memory)
	_, err = newer.Read(ctx)
	expectError(t, err, memory, "newer autoetcd")
}

func FuzzDecodeDocument(f *testing.F) {
	seed, _ := encodeDocument(firstVersion, seenStore{URL: "file:///backup", Witness: record{StoreID: "id", Generation: second}, Mount: "/"})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var seen seenStore
		if decodeDocument(bytes.NewReader(data), &seen) != nil {
			return
		}
		again, err := encodeDocument(firstVersion, seen)
		must(t, err)
		must(t, decodeDocument(bytes.NewReader(again), &seen))
	})
}

func TestNothingIsShippedOrPrunedUnderAnotherWitness(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	e, c, _ := story(t, b)
	c.snapshot(t)
	must(t, os.Remove(filepath.Join(b.dir, witnessName)))
	must(t, openBed(t, b.dir, "").Create(ctx, model.Generation{Lineage: "other"}))
	e.put(t, "key", "later")
	c.checked = time.Time{}
	expectError(t, c.step(ctx, ctx), "another lineage, other")
	must(t, b.prune(ctx, first, time.Now().Add(time.Hour), Options{}))
	expectRanges(t, b, [2]int64{1, 7})
	b.refuse(t, Target{}, `lineage "other", only of abc`, "--lineage")
}

func TestACopyOfTheClusterThatWritesToTheStoreIsReported(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	e, c, _ := story(t, b)
	twin := startEtcd(t, first, "")
	for range 20 {
		twin.put(t, "other", "history")
	}
	openBed(t, b.dir, "").manualRun(t, twin).ship(t)
	e.put(t, "key", "later")
	c.checked = time.Time{}
	expectError(t, c.step(ctx, ctx), "a copy of this cluster")
}

func TestBranchesAreNeitherGuessedNorPruned(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	old, c, objects := story(t, b)
	branch := func(id model.ID) (model.Generation, *etcd, object) {
		g := model.Generation{ClusterID: id, Lineage: first.Lineage, Number: 2, Forks: []model.Fork{{ClusterID: first.ClusterID, Position: objects[3].Position}}}
		e := startEtcd(t, g, b.expect(t, Target{ClusterID: first.ClusterID, Revision: 7}, 7, old.keys(t)).path)
		e.put(t, "branch", id.String())
		return g, e, b.manualRun(t, e).ship(t)
	}
	left, leftEtcd, leftEnd := branch(0xa)
	b.expect(t, Target{}, leftEnd.Revision, leftEtcd.keys(t))
	b.expect(t, Target{Newest: &first}, 7, old.keys(t))
	right, rightEtcd, rightEnd := branch(0xb)
	b.refuse(t, Target{}, "has branched", left.String(), right.String(), "--cluster-id")
	b.expect(t, Target{Revision: 7}, 7, old.keys(t))
	b.expect(t, Target{Newest: &model.Generation{Lineage: left.Lineage, Number: 2, ClusterID: 0xa}}, leftEnd.Revision, leftEtcd.keys(t))
	b.expect(t, Target{ClusterID: 0xb}, rightEnd.Revision, rightEtcd.keys(t))

	old.put(t, "key", "after the fork")
	c.ship(t)
	b.refuse(t, Target{}, first.String())
	before := b.ranges(t)
	must(t, b.prune(ctx, left, time.Now().Add(time.Hour), Options{}))
	expectRanges(t, b, before...)
}

// counting notes how many listings run at once.
type counting struct {
	store.Store
	together sync.WaitGroup
	lists    atomic.Int32
}

func (c *counting) List(ctx context.Context, prefix, after string) iter.Seq2[store.Object, error] {
	if c.lists.Add(1) <= 3 {
		c.together.Done()
		c.together.Wait()
	}
	return c.Store.List(ctx, prefix, after)
}

func TestHeadsListsEveryGenerationAtOnce(t *testing.T) {
	t.Parallel()
	b, later := newBed(t), model.Generation{ClusterID: 0xee, Lineage: "zzz", Number: 1}
	for _, g := range []model.Generation{first, second, later} {
		must(t, b.store.Put(ctx, b.archiveOf(g).nameOf(object{snapshot: true}), strings.NewReader("")))
	}
	b.refuse(t, Target{}, "has no witness", "abc, zzz", "--lineage")
	must(t, b.Create(ctx, later))
	slow := &counting{Store: b.store}
	slow.together.Add(3)
	b.store = slow
	heads, err := b.Heads(ctx)
	must(t, err)
	var ids []model.ID
	for _, head := range heads {
		ids = append(ids, head.Generation.ClusterID)
	}
	if want := []model.ID{0xee, 0xc2, 0xc1}; !slices.Equal(ids, want) {
		t.Fatalf("the heads are of %v, want %v", ids, want)
	}
}

func TestNothingIsShippedWithoutTheStoresKey(t *testing.T) {
	t.Parallel()
	dir, old, next := t.TempDir(), newKey(t), newKey(t)
	e, _, _ := story(t, openBed(t, dir, writeKeys(t, old)))
	step := func(keys ...string) error {
		file := ""
		if len(keys) > 0 {
			file = writeKeys(t, keys...)
		}
		e.put(t, "key", fmt.Sprint(len(keys)))
		c := openBed(t, dir, file).manualRun(t, e)
		defer c.awaitSnapshot(t)
		return c.step(ctx, ctx)
	}
	expectError(t, step(), "is encrypted", "--backup-key")
	expectError(t, step(next), "another key", "age1")
	must(t, os.Remove(filepath.Join(dir, recipientsName)))
	expectError(t, step(), "is encrypted", "--backup-key")
	expectRanges(t, openBed(t, dir, ""), [2]int64{1, 7})

	// During a rotation, the leadership may go back to a member that has not restarted.
	for _, keys := range [][]string{{old}, {next, old}, {old}, {next, old}, {next}} {
		must(t, step(keys...))
	}
	expectError(t, step(old), "another key")
}
