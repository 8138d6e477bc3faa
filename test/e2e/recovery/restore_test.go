package recovery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

func expectKeys(t *testing.T, c *harness.Cluster, want keyspace) {
	t.Helper()
	for _, h := range c.Running() {
		if got := readLive(h); !maps.Equal(got.keys, want.keys) {
			t.Fatalf("%s has %+v\nwant %+v", h, got.keys, want.keys)
		}
	}
}

// etcd-io/etcd#14303
func TestARollbackUndoesADeleteAndCancelsWatches(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 3)
	h, before := c.Hosts[2], c.AwaitHealthy()
	c.AwaitBackup()
	h.Put("/a", "1")
	h.Put("/a", "2")
	good := readLive(h)
	client := c.Client()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	watch := client.Watch(ctx, "/", clientv3.WithPrefix(), clientv3.WithRev(good.revision+1))
	_, err := client.Delete(ctx, "/", clientv3.WithPrefix())
	harness.Must(t, err)
	h.Put("/later", "value")
	bad := readLive(h)
	c.AwaitBackup()

	rollBack := []string{"restore", "--backup", url, "--to-revision", fmt.Sprint(good.revision)}
	h.Admin(rollBack...).Expect(1, "nothing was changed")
	h.Admin("restore", "--backup", url, "--to-revision", "999", "--yes").Expect(1, "999", fmt.Sprint(bad.revision))
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	expectKeys(t, c, bad)

	h.Admin(append(rollBack, "--yes")...).Expect(0)
	rolledBack := c.AwaitSuccessor(before)
	expectKeys(t, c, good)
	expectLeap(t, c, bad.revision)
	expectSetAside(t, c.Hosts...)
	var last clientv3.WatchResponse
	for last = range watch {
		t.Logf("the watch got %d events", len(last.Events))
	}
	if !errors.Is(last.Err(), rpctypes.ErrCompacted) {
		t.Fatalf("the watch ended with %v, want a compaction error", last.Err())
	}

	// The rollback can itself be undone, and revisions still only rise.
	highest := c.AwaitBackup()
	h.Admin("restore", "--backup", url, "--to-revision", fmt.Sprint(bad.revision), "--yes").Expect(0)
	c.AwaitSuccessor(rolledBack)
	expectKeys(t, c, bad)
	expectLeap(t, c, highest)
}

func TestARestoreToATime(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1)
	h := c.Hosts[0]
	c.AwaitBackup()
	h.Put("key", "good")
	good := readLive(h)
	c.AwaitBackup()
	moment := time.Now().Format(time.RFC3339Nano)
	h.Put("key", "bad")
	c.AwaitBackup()

	expectRestored(t, url, good, "--to-time", moment)
	expectNoRestore(t, url, []string{"--to-time", "2001-01-01T00:00:00Z"}, "2001")
	result, _ := restoreToFile(t, url, "--to-time", "teatime")
	result.Expect(2, "teatime")
	result, _ = restoreToFile(t, url, "--to-time", moment, "--to-revision", "2")
	result.Expect(2, "to-time", "to-revision")
}

func TestAStockSnapshotReplacesAClustersData(t *testing.T) {
	t.Parallel()
	old := harness.NewCluster(t, 1)
	stock := old.Hosts[0]
	stock.Argv = append([]string{harness.StockEtcd(t)}, stock.StockFlags(stock)...)
	stock.Start().Put("key", "from stock")
	want, path := readLive(stock), filepath.Join(t.TempDir(), "snapshot.db")
	harness.Run(t, "etcdctl", "--endpoints", stock.ClientURL(), "snapshot", "save", path).Expect(0)
	stock.Kill()
	whole, err := os.ReadFile(path)
	harness.Must(t, err)
	whole[len(whole)/2] ^= 1
	altered := harness.WriteFile(t, path+".altered", string(whole))

	c := harness.StartCluster(t, 3)
	h, before := c.Hosts[1], c.AwaitHealthy()
	h.Put("other", "value")
	h.Admin("restore", "--backup", altered, "--yes").Expect(1, altered)
	c.ExpectKey("other", "value")
	h.Admin("restore", "--backup", path, "--yes").Expect(0)
	c.AwaitSuccessor(before)
	expectKeys(t, c, want)
}

func TestARestoreOntoBlankHostsThatWait(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 3)
	h, before := c.Hosts[1], c.AwaitHealthy()
	c.AwaitBackup()
	h.Put("key", "good")
	good := readLive(h)
	h.Put("key", "bad")
	c.AwaitBackup()
	c.Kill()
	c.Wipe()
	for _, h := range c.Hosts {
		h.Flags = append(h.Flags, "--recover-after=0")
	}

	c.Start()
	c.ExpectNoService()
	h.Admin("restore", "--backup", url, "--to-revision", fmt.Sprint(good.revision), "--yes").Expect(0)
	c.AwaitSuccessor(before)
	expectKeys(t, c, good)
}

func TestADamagedBackupNeverRestoresWrongly(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1)
	h := c.Hosts[0]
	c.AwaitBackup()
	for range 20 { // A revision of two digits is no accident in a message.
		h.Put("key", "early")
	}
	sound := readLive(h)
	c.AwaitBackup()
	early := objectsIn(t, url)
	h.Put("key", "middle")
	c.AwaitBackup()
	middle := slices.DeleteFunc(objectsIn(t, url), func(path string) bool { return slices.Contains(early, path) })[0]
	h.Put("key", "late")
	latest := readLive(h)
	c.AwaitBackup()
	h.Stop().Wipe()

	whole, err := os.ReadFile(middle)
	harness.Must(t, err)
	altered := slices.Clone(whole)
	altered[len(altered)/2] ^= 1
	lastRestorable := fmt.Sprint("revision ", sound.revision)
	for name, content := range map[string][]byte{"truncated": whole[:len(whole)-1], "altered": altered, "empty": {}, "missing": nil} {
		t.Run(name, func(t *testing.T) {
			if harness.WriteFile(t, middle, string(content)); content == nil {
				harness.Must(t, os.Remove(middle))
			}
			expectNoRestore(t, url, nil, lastRestorable)
			harness.Run(t, "backup", "verify", "--backup", url).Expect(1, fmt.Sprint(sound.revision))
			expectRestored(t, url, sound, "--to-revision", fmt.Sprint(sound.revision))
		})
	}

	// Blank hosts do not settle for less than the backup once held.
	harness.WriteFile(t, middle, string(altered))
	h.Start().Process.AwaitLog(lastRestorable)
	harness.ExpectNoData(t, h)
	harness.WriteFile(t, middle, string(whole))
	expectKeys(t, c, latest)
}

func TestRestoresThatAreRefused(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1)
	c.AwaitBackup()
	expectRestored(t, url, readLive(c.Hosts[0])) // An empty store is a store.

	precious := harness.WriteFile(t, filepath.Join(t.TempDir(), "precious"), "not a snapshot")
	expectUntouched := harness.Unchanged(t, filepath.Dir(precious))
	harness.Run(t, "restore", "--backup", url, "--output", precious).Expect(1, precious, "exists")
	expectNoRestore(t, precious, nil, precious)
	expectUntouched()

	empty := t.TempDir()
	expectNoRestore(t, "file://"+empty, nil, empty)
	harness.Run(t, "backup", "verify", "--backup", "file://"+empty).Expect(1, empty)
	harness.Run(t, "backup", "list", "--backup", "ftp://somewhere").Expect(2, "file://", "s3://")
	harness.Run(t, "restore", "--output", filepath.Join(empty, "out")).Expect(2, "--backup")
}

func TestStockEtcdServesWhatWeRestore(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1, "--bcrypt-cost=4")
	h := c.Hosts[0]
	c.AwaitBackup()
	expectLeaseAndUser := c.AddLeaseAndUser()
	h.Put("key", "value")
	want := readLive(h)
	c.AwaitBackup()
	h.Stop().Wipe()
	result, path := restoreToFile(t, url)
	result.Expect(0)

	harness.Exec(t, harness.StockEtcdutl(t), "snapshot", "restore", path, "--data-dir", h.Dir, "--name", h.Name,
		"--initial-advertise-peer-urls", h.PeerURL(), "--initial-cluster", h.Name+"="+h.PeerURL()).Expect(0)
	h.Argv = append([]string{harness.StockEtcd(t)}, h.StockFlags(h)...)
	h.Start()
	expectKeys(t, c, want)
	expectLeaseAndUser()
	h.Put("key", "written on")
	c.ExpectKey("key", "written on")
}
