package backup

import (
	"context"
	"encoding/binary"
	"flag"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/etcd/engine"
	"github.com/autoetcd/autoetcd/internal/etcd/server"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/test/harness"
)

// The command line can still choose another seed, or more checks.
func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "25")
	os.Exit(m.Run())
}

var (
	first  = model.Generation{ClusterID: 0xc1, Lineage: "abc", Number: 1}
	second = model.Generation{ClusterID: 0xc2, Lineage: "abc", Number: 2, Forks: []model.Fork{{ClusterID: 0xc1}}}
	ctx    = context.Background()
)

// tester is a testing.T or a rapid.T.
type tester interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func expectError(t tester, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func tempDir(t tester) string {
	dir, err := os.MkdirTemp("", "backup-test")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// etcd is a real single member.
type etcd struct {
	*clientv3.Client
	engine     *engine.Engine
	generation model.Generation
	database   string
	stop       func()
}

// startEtcd creates a cluster, or rebuilds one from a database if there is one.
func startEtcd(t *testing.T, g model.Generation, database string) *etcd {
	t.Helper()
	port := harness.Ports(t, 1)
	client, peer := url.URL{Scheme: "http", Host: harness.Loopback(port)}, url.URL{Scheme: "http", Host: harness.Loopback(port + 1)}
	config := embed.NewConfig()
	config.Dir, config.UnsafeNoFsync, config.BcryptCost = filepath.Join(t.TempDir(), "data"), true, 4
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.ListenClientUrls, config.AdvertiseClientUrls = []url.URL{client}, []url.URL{client}
	config.ListenPeerUrls, config.AdvertisePeerUrls = []url.URL{peer}, []url.URL{peer}
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	must(t, engine.Validate(config))

	dir, err := datadir.Open(config.Dir, "")
	must(t, err)
	t.Cleanup(func() { _ = dir.Close() })
	voters, record := []model.Member{{ID: 1, Name: "a", PeerURLs: []string{peer.String()}}}, model.Record{Generation: g}
	if database == "" {
		must(t, dir.Create(1, voters, record))
	} else {
		must(t, dir.Rebuild(1, voters, record, func(path string) error { return os.Rename(database, path) }, 0))
	}
	e := &etcd{generation: g, database: filepath.Join(config.Dir, "member", "snap", "db")}
	ports, err := server.Listen(config)
	must(t, err)
	t.Cleanup(func() { _ = ports.Close() })
	e.engine, err = engine.Start(ports, *config, "a", nil, func() {})
	must(t, err)
	e.stop = sync.OnceFunc(e.engine.Stop)
	t.Cleanup(e.stop)
	e.Client, err = clientv3.New(clientv3.Config{Endpoints: []string{client.Host}, Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { _ = e.Close() })
	eventually(t, "etcd to serve", func() bool { return e.engine.View().Ready })
	return e
}

func eventually(t tester, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (e *etcd) put(t tester, key, value string, options ...clientv3.OpOption) int64 {
	t.Helper()
	response, err := e.Put(ctx, key, value, options...)
	must(t, err)
	return response.Header.Revision
}

func (e *etcd) compact(t tester, revision int64) {
	t.Helper()
	_, err := e.Compact(ctx, revision, clientv3.WithCompactPhysical())
	must(t, err)
}

// entry is all that etcd says about a key.
type entry struct {
	Value                       string
	Create, Mod, Version, Lease int64
}

type keyspace map[string]entry

func (k keyspace) set(kv *mvccpb.KeyValue) {
	k[string(kv.Key)] = entry{string(kv.Value), kv.CreateRevision, kv.ModRevision, kv.Version, kv.Lease}
}

func (e *etcd) keys(t tester, options ...clientv3.OpOption) keyspace {
	t.Helper()
	response, err := e.Get(ctx, "", append(options, clientv3.WithPrefix())...)
	must(t, err)
	keys := keyspace{}
	for _, kv := range response.Kvs {
		keys.set(kv)
	}
	return keys
}

// bed is a directory store.
type bed struct {
	*Repository
	dir string
}

func newBed(t tester) *bed { return openBed(t, tempDir(t), "") }

func openBed(t tester, dir, keyFile string) *bed {
	t.Helper()
	repo, err := Open("file://"+dir, keyFile, "default")
	must(t, err)
	return &bed{repo, dir}
}

func (b *bed) path(o object) string { return filepath.Join(b.dir, o.name) }

func (b *bed) shipper(t tester, e *etcd, options Options) *Shipper {
	options.Scratch = tempDir(t)
	return NewShipper(b.Repository, e.engine.Feed(), e.generation, options, slog.New(slog.DiscardHandler))
}

// manualRun is a shipper that the test steps by hand, with no waiting for its clock.
type manualRun struct {
	*backupRun
	stop func()
}

func (b *bed) manualRun(t tester, e *etcd) *manualRun {
	following, stop := context.WithCancel(ctx)
	t.Cleanup(stop)
	c := &manualRun{b.shipper(t, e, Options{}).newRun(), stop}
	c.feed.Follow(following)
	return c
}

// ship ships all there is, and returns the end of the log.
func (c *manualRun) ship(t tester) object {
	t.Helper()
	must(t, c.step(ctx, ctx))
	c.awaitSnapshot(t)
	return c.end
}

// awaitSnapshot waits for a snapshot that is under way.
func (c *manualRun) awaitSnapshot(t tester) {
	t.Helper()
	if c.taking != nil {
		c.finishSnapshot(ctx, <-c.taking)
		must(t, c.snapshotErr)
	}
}

func (c *manualRun) snapshot(t tester) object {
	t.Helper()
	c.ship(t)
	c.wanted = true
	c.ship(t)
	return c.base
}

// restored is a restored database, read with none of the code under test.
type restored struct {
	Point
	path          string
	keys          keyspace
	leases        map[int64]bool
	users         []string
	finalRevision int64
}

func (b *bed) restore(t tester, target Target) (r restored, err error) {
	t.Helper()
	r = restored{path: filepath.Join(tempDir(t), "db"), keys: keyspace{}, leases: map[int64]bool{}}
	if r.Point, err = b.Restore(ctx, target, r.path, nil); err != nil {
		if _, statErr := os.Stat(r.path); statErr == nil {
			t.Fatalf("a restore left a file, and said: %v", err)
		}
		return r, err
	}
	db, err := bbolt.Open(r.path, 0, &bbolt.Options{ReadOnly: true})
	must(t, err)
	defer db.Close()
	each := func(bucket string, visit func(key, value []byte)) {
		must(t, db.View(func(tx *bbolt.Tx) error {
			return tx.Bucket([]byte(bucket)).ForEach(func(key, value []byte) error { visit(key, value); return nil })
		}))
	}
	each("lease", func(key, _ []byte) { r.leases[int64(binary.BigEndian.Uint64(key))] = true })
	each("authUsers", func(key, _ []byte) { r.users = append(r.users, string(key)) })
	each("key", func(key, value []byte) {
		var kv mvccpb.KeyValue
		must(t, proto.Unmarshal(value, &kv))
		r.finalRevision = int64(binary.BigEndian.Uint64(key))
		if r.keys.set(&kv); len(key) == 18 {
			delete(r.keys, string(kv.Key))
		}
	})
	return r, nil
}

func (b *bed) expect(t tester, target Target, revision int64, want keyspace) restored {
	t.Helper()
	got, err := b.restore(t, target)
	must(t, err)
	if got.Revision != revision || got.finalRevision > revision || !maps.Equal(got.keys, want) {
		t.Fatalf("restoring %s gave revision %d (%d): %v\nwant revision %d: %v", target, got.Revision, got.finalRevision, got.keys, revision, want)
	}
	for key, e := range got.keys {
		if e.Lease != 0 && !got.leases[e.Lease] {
			t.Fatalf("at %s the lease %d of %q does not exist, so the key would never expire", target, e.Lease, key)
		}
	}
	return got
}

func (b *bed) refuse(t tester, target Target, parts ...string) {
	t.Helper()
	_, err := b.restore(t, target)
	expectError(t, err, parts...)
}

func (b *bed) verify(t tester) (Verdict, error) { return b.Verify(ctx, Target{}, tempDir(t), nil) }

func (b *bed) ranges(t tester) (spans [][2]int64) {
	t.Helper()
	holdings, err := b.List(ctx, "")
	must(t, err)
	for _, h := range holdings {
		for _, r := range h.Ranges {
			spans = append(spans, [2]int64{r.From.Revision, r.To.Revision})
		}
	}
	return spans
}
