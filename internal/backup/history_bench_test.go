//go:build bench

package backup

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/backup/store"
	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

var (
	historyDir     = flag.String("history-dir", "", "where TestWriteHistory puts its store")
	historySeconds = flag.Int("history-seconds", 0, "how long that history is")
)

// TestWriteHistory makes a store for the benchmarks. The real shipper and merger run
// on a simulated clock and etcd, with one put each second and a snapshot each hour.
func TestWriteHistory(t *testing.T) {
	if *historyDir == "" {
		t.Skip("test/bench runs this")
	}
	b, memory := openBed(t, *historyDir, ""), &inMemory{objects: map[string][]byte{}}
	memory.Store, b.store = b.store, memory
	feed := &steadyFeed{dir: t.TempDir(), random: rand.NewChaCha8([32]byte{}), revision: 1, live: map[int64]dbfile.Change{}}
	clock := time.Now().Add(-time.Duration(*historySeconds) * time.Second)
	c := &manualRun{backupRun: NewShipper(b.Repository, feed, first, Options{Scratch: t.TempDir()}, slog.New(slog.DiscardHandler)).newRun()}
	c.now = func() time.Time { return clock }
	var merged int64
	for second := range *historySeconds {
		clock, c.wanted = clock.Add(time.Second), second%3600 == 0
		feed.put(t)
		c.ship(t)
		select {
		case <-c.grown:
		case <-c.stored:
		default:
			continue
		}
		var err error
		merged, err = b.archiveOf(first).merge(ctx, merged, 0)
		must(t, err)
	}
	if b.Loss() != "" {
		t.Fatal(b.Loss())
	}
	for name, content := range memory.objects {
		must(t, memory.Store.Put(ctx, name, bytes.NewReader(content)))
	}
}

// steadyFeed overwrites a thousand keys in turn. Its snapshots are compacted.
type steadyFeed struct {
	Feed
	dir      string
	random   io.Reader
	revision int64
	live     map[int64]dbfile.Change
}

const steadyKeys = 1000

func (f *steadyFeed) put(t *testing.T) {
	f.revision++
	kv := &mvccpb.KeyValue{Key: fmt.Append(nil, "/bench/", f.revision%steadyKeys), Value: make([]byte, 256), CreateRevision: 2, ModRevision: f.revision, Version: 1}
	_, _ = f.random.Read(kv.Value)
	data, err := proto.Marshal(kv)
	must(t, err)
	f.live[f.revision%steadyKeys] = dbfile.Change{Revision: f.revision, Data: data}
}

func (*steadyFeed) Voters() []string { return []string{"a"} }

func (*steadyFeed) Forget(int64) {}

func (f *steadyFeed) State() (dbfile.DBState, error) {
	return dbfile.DBState{
		Position:      model.Position{Term: 2, Index: uint64(f.revision), Revision: f.revision},
		LeasesAndAuth: dbfile.LeasesAndAuth{}, RevisionHash: dbfile.RevisionHash(f.live[f.revision%steadyKeys].Data),
	}, nil
}

func (f *steadyFeed) Changes(after, _ int64) ([]dbfile.Change, error) {
	return []dbfile.Change{f.live[(after+1)%steadyKeys]}, nil
}

func (f *steadyFeed) Snapshot(w io.Writer, begin func(int64) error) error {
	path := filepath.Join(f.dir, "db")
	defer os.Remove(path)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true})
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Update(func(tx *bbolt.Tx) error {
		keys, err := tx.CreateBucket([]byte("key"))
		for _, change := range f.live {
			if err == nil {
				err = keys.Put(change.Key(), change.Data)
			}
		}
		return err
	}); err != nil {
		return err
	}
	return db.View(func(tx *bbolt.Tx) error {
		if err := begin(tx.Size()); err != nil {
			return err
		}
		_, err := tx.WriteTo(w)
		return err
	})
}

// inMemory spares the disk a sync for each simulated second.
type inMemory struct {
	store.Store
	mu      sync.Mutex
	objects map[string][]byte
}

func (m *inMemory) Put(_ context.Context, name string, body io.Reader) error {
	content, err := io.ReadAll(body)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.objects[name] = content
	return err
}

func (m *inMemory) Create(ctx context.Context, name string, body []byte) error {
	return m.Put(ctx, name, bytes.NewReader(body))
}

func (m *inMemory) Get(_ context.Context, name string) (io.ReadCloser, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if content, ok := m.objects[name]; ok {
		return io.NopCloser(bytes.NewReader(content)), nil
	}
	return nil, fs.ErrNotExist
}

func (m *inMemory) Delete(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, name)
	return nil
}

func (m *inMemory) List(_ context.Context, prefix, after string) iter.Seq2[store.Object, error] {
	m.mu.Lock()
	defer m.mu.Unlock()
	sizes := map[string]int64{}
	for name, content := range m.objects {
		if strings.HasPrefix(name, prefix) && name > after {
			sizes[name] = int64(len(content))
		}
	}
	return func(yield func(store.Object, error) bool) {
		for _, name := range slices.Sorted(maps.Keys(sizes)) {
			if !yield(store.Object{Name: name, Size: sizes[name]}, nil) {
				return
			}
		}
	}
}
