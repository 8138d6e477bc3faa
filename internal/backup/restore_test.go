package backup

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

// story ships a snapshot of revision 1, and segments that end at 3, 5 and 7.
func story(t *testing.T, b *bed) (e *etcd, c *manualRun, objects []object) {
	t.Helper()
	e = startEtcd(t, first, "")
	c = b.manualRun(t, e)
	objects = append(objects, c.ship(t))
	for i := range 3 {
		e.put(t, "key", fmt.Sprint("secret ", i))
		e.put(t, fmt.Sprint("key", i), "value")
		objects = append(objects, c.ship(t))
	}
	return e, c, objects
}

func readFile(t tester, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// replace puts content in a file's place, or removes it for nil, until the test ends.
func replace(t tester, path string, content []byte) {
	original := readFile(t, path)
	t.Cleanup(func() { must(t, os.WriteFile(path, original, 0o600)) })
	if must(t, os.Remove(path)); content != nil {
		must(t, os.WriteFile(path, content, 0o600))
	}
}

func damages(whole, other []byte) map[string][]byte {
	altered := slices.Clone(whole)
	altered[len(altered)/2] ^= 1
	return map[string][]byte{
		"missing": nil, "empty": {}, "cut short": whole[:len(whole)-1], "halved": whole[:len(whole)/2],
		"altered": altered, "extended": append(slices.Clone(whole), 0), "another object": other,
	}
}

func TestABadSegmentNamesTheLastRestorablePoint(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"", writeKeys(t, newKey(t))} {
		b := openBed(t, t.TempDir(), key)
		e, _, objects := story(t, b)
		for name, content := range damages(readFile(t, b.path(objects[2])), readFile(t, b.path(objects[1]))) {
			t.Run(name, func(t *testing.T) {
				replace(t, b.path(objects[2]), content)
				for _, target := range []Target{{}, {Revision: 4}, {Revision: 7}, {Time: objects[2].when()}} {
					b.refuse(t, target, "the last restorable point is revision 3 ")
				}
				_, err := b.verify(t)
				expectError(t, err, "the last restorable point is revision 3 ")
				b.expect(t, Target{Revision: 3}, 3, e.keys(t, clientv3.WithRev(3)))
			})
		}
	}
}

func TestABadSnapshotIsPassedOverButReported(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	e, c, objects := story(t, b)
	snapshot := c.snapshot(t)
	e.put(t, "key", "last")
	c.ship(t)
	for name, content := range damages(readFile(t, b.path(snapshot)), readFile(t, b.path(objects[1]))) {
		t.Run(name, func(t *testing.T) {
			replace(t, b.path(snapshot), content)
			b.expect(t, Target{}, 8, e.keys(t))
			if _, err := b.verify(t); content != nil {
				expectError(t, err, snapshot.name, "is damaged", "still the latest")
			}
			replace(t, b.path(objects[0]), content)
			b.refuse(t, Target{}, "snapshot", "no restorable point")
		})
	}
}

func TestVerifyNoticesALossThatASnapshotCovers(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	e, c, objects := story(t, b)
	c.snapshot(t)
	if v, err := b.verify(t); err != nil || v.Objects != 5 || v.Keys != 4 || v.Compared == nil || v.Compared.Revision != 7 {
		t.Fatalf("the verdict is %+v, %v", v, err)
	}
	replace(t, b.path(objects[3]), nil)
	b.expect(t, Target{}, 7, e.keys(t))
	b.refuse(t, Target{Time: objects[3].when()}, "revision 5 ")
	_, err := b.verify(t)
	expectError(t, err, "missing the changes after revision 5 ")
}

// lying stands for a bug on the way from etcd to the store.
type lying struct{ Feed }

func (l lying) Changes(after, through int64) ([]dbfile.Change, error) {
	changes, err := l.Feed.Changes(after, through)
	for i := range changes {
		changes[i].Data = bytes.ReplaceAll(changes[i].Data, []byte("true"), []byte("fake"))
	}
	return changes, err
}

func TestALogThatIsWholeButWrongIsCaught(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	e, c, _ := story(t, b)
	c.feed = lying{c.feed}
	e.put(t, "a", "true")
	c.ship(t)
	b.refuse(t, Target{}, "hashes that the cluster recorded", "revision 7 ")
	e.put(t, "b", "other")
	c.snapshot(t)
	_, err := b.verify(t)
	expectError(t, err, "does not lead to the keys of the snapshot")
}

func TestTargetsFindTheirGeneration(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.refuse(t, Target{}, "holds no backup")
	old, _, objects := story(t, b)
	rolledBack := b.expect(t, Target{Revision: 4}, 4, old.keys(t, clientv3.WithRev(4)))
	e := startEtcd(t, second, rolledBack.path)
	c := b.manualRun(t, e)
	base := c.ship(t)
	latest := e.put(t, "key", "new")
	c.ship(t)

	b.expect(t, Target{}, latest, e.keys(t))
	b.expect(t, Target{Revision: 4 + model.RevisionJump}, latest-1, rolledBack.keys)
	b.expect(t, Target{Time: base.when()}, latest-1, rolledBack.keys)
	b.expect(t, Target{Time: base.when().Add(-1)}, 7, old.keys(t))
	b.expect(t, Target{ClusterID: first.ClusterID}, 7, old.keys(t))
	b.expect(t, Target{Time: objects[2].when().Add(-1)}, 3, old.keys(t, clientv3.WithRev(3)))
	b.refuse(t, Target{Revision: 8}, "ends before it", "--to-revision 7")
	b.refuse(t, Target{Time: objects[0].when().Add(-time.Hour)}, "the first restorable point", "revision 1 ")
	b.refuse(t, Target{Lineage: "other"}, `lineage "other", only of abc`, "--lineage")
	if highest, err := b.Highest(ctx); err != nil || highest != latest {
		t.Fatalf("the highest revision is %d, %v", highest, err)
	}
	heads, err := b.Heads(ctx)
	must(t, err)
	if len(heads) != 2 || heads[1].Position != objects[3].Position || heads[0].Position != c.end.Position || len(heads[0].Generation.Forks) != 1 || len(heads[0].Voters) != 1 {
		t.Fatalf("the heads are %+v", heads)
	}

	// Falling back to the generation before would undo the rollback in silence.
	replace(t, b.path(base), nil)
	b.refuse(t, Target{}, "snapshot of generation 2 is missing")
}

func TestEtcdServesARestoreWithItsLeasesAndAuth(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	old, c, _ := story(t, b)
	check := func(_ any, err error) { t.Helper(); must(t, err) }
	check(old.UserAdd(ctx, "root", "password"))
	check(old.RoleAdd(ctx, "root"))
	check(old.UserGrantRole(ctx, "root", "root"))
	c.ship(t)
	long, err := old.Grant(ctx, 1234)
	must(t, err)
	brief, err := old.Grant(ctx, 1000)
	must(t, err)
	old.put(t, "long", "", clientv3.WithLease(long.ID))
	revision := old.put(t, "brief", "", clientv3.WithLease(brief.ID))
	want := old.keys(t)
	check(old.Revoke(ctx, brief.ID))
	check(old.AuthEnable(ctx))
	c.ship(t)

	e := startEtcd(t, second, b.expect(t, Target{Revision: revision}, revision, want).path)
	for id, ttl := range map[clientv3.LeaseID]int64{long.ID: 1234, brief.ID: standInTTL} {
		lease, err := e.TimeToLive(ctx, id, clientv3.WithAttachedKeys())
		if expired := id == brief.ID && err == nil && lease.TTL < 0; !expired && (err != nil || lease.GrantedTTL != ttl) {
			t.Fatalf("the lease is %+v, %v; want a TTL of %d", lease, err, ttl)
		}
	}
	delete(want, "brief")
	eventually(t, "the short lease to expire", func() bool { return maps.Equal(e.keys(t), want) })

	locked := startEtcd(t, second, b.expect(t, Target{}, revision+1, want).path)
	_, err = locked.Get(ctx, "key")
	expectError(t, err, "user name is empty")
	check(locked.Authenticate(ctx, "root", "password"))
}

func TestStockSnapshots(t *testing.T) {
	t.Parallel()
	e := startEtcd(t, first, "")
	revision := e.put(t, "key", strings.Repeat("value", 9999))
	var saved bytes.Buffer
	must(t, e.engine.WriteSnapshot(&saved))
	whole, raw := saved.Bytes(), saved.Bytes()[:saved.Len()-32]
	source, path := filepath.Join(t.TempDir(), "source"), filepath.Join(t.TempDir(), "db")
	for _, content := range [][]byte{whole, raw} {
		must(t, os.WriteFile(source, content, 0o600))
		got, hashed, err := copyStockFile(t, source, path)
		must(t, err)
		must(t, dbfile.AppendHash(path))
		if got != revision || hashed != (len(content) == len(whole)) || !bytes.Equal(readFile(t, path), whole) {
			t.Fatalf("%d bytes gave revision %d, hashed %t", len(content), got, hashed)
		}
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(whole)
	must(t, errors.Join(err, packer.Close()))
	_, _, err = CopyStock("db.gz", &packed, path)
	expectError(t, err, "db.gz is compressed", "gunzip")

	bad := damages(whole, make([]byte, 8192))
	bad["raw and cut short"] = raw[:len(raw)-8192]
	for name, content := range bad {
		must(t, os.WriteFile(source, content, 0o600))
		if _, _, err := copyStockFile(t, source, path); err == nil || !strings.Contains(err.Error(), "not a sound etcd snapshot") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func copyStockFile(t *testing.T, source, path string) (int64, bool, error) {
	in, err := os.Open(source)
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	return CopyStock(source, in, path)
}
