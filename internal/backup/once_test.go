package backup

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

func (b *bed) shipFile(t *testing.T, path string) error {
	feed := dbfile.NewFileFeed(path, []string{"a:2380"})
	return NewShipper(b.Repository, feed, first, Options{Scratch: t.TempDir()}, slog.New(slog.DiscardHandler)).Once(ctx)
}

func TestADatabaseAtRestIsShipped(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	e, _, _ := story(t, b)
	e.put(t, "key", "unshipped")
	lagging, err := os.Create(filepath.Join(t.TempDir(), "db"))
	must(t, err)
	must(t, errors.Join(e.engine.WriteSnapshot(lagging), lagging.Close()))
	e.put(t, "key", "last")
	_, err = e.UserAdd(ctx, "ann", "password")
	must(t, err)
	want := e.keys(t)
	e.stop()

	var hosts sync.WaitGroup
	for _, path := range []string{lagging.Name(), e.database, e.database} {
		host := openBed(t, b.dir, "")
		hosts.Go(func() {
			if err := host.shipFile(t, path); err != nil {
				t.Error(err)
			}
		})
	}
	hosts.Wait()
	if got := b.expect(t, Target{}, 9, want); len(got.users) != 1 {
		t.Fatalf("the users are %v", got.users)
	}
	expectRanges(t, b, [2]int64{1, 9})
	b.makeFaulty().set(func(name string) error { return errors.New("wrote " + name) })
	must(t, errors.Join(b.shipFile(t, lagging.Name()), b.shipFile(t, e.database)))

	empty, foreign := newBed(t), newBed(t)
	must(t, empty.shipFile(t, e.database))
	empty.expect(t, Target{}, 9, want)
	must(t, foreign.Create(ctx, model.Generation{Lineage: "other"}))
	expectError(t, foreign.shipFile(t, e.database), "another lineage")
	foreign.refuse(t, Target{}, "holds no backup")
}

func TestACompactedDatabaseAtRestIsShippedWhole(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	e, _, _ := story(t, b)
	e.put(t, "key", "compacted")
	e.compact(t, e.put(t, "key", "last"))
	want := e.keys(t)
	e.stop()
	must(t, b.shipFile(t, e.database))
	b.expect(t, Target{}, 9, want)
}
