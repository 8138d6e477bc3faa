package recovery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// These tests show that no disk's data is given up on a guess.

func TestTheLastCopiesKeepRunningWithoutTheirFiles(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*testing.T, *harness.Host){
		"deleted": func(_ *testing.T, h *harness.Host) { h.Wipe() },
		"hidden": func(t *testing.T, h *harness.Host) {
			takeAway(t, h.Dir)
			harness.Must(t, os.Mkdir(h.Dir, 0o700))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, 3, recoverSoon, harness.Unhurried)
			c.Hosts[0].PutBatch("/kept/")
			c.ExpectBatch("/kept/")
			c.AllAtOnce(func(h *harness.Host) { remove(t, h) })

			c.ExpectBatchKept("/kept/")
			for _, h := range c.Hosts {
				h.AwaitState(status.Degraded)
			}
			c.ExpectBatch("/kept/")
		})
	}
}

func TestOneMemberWithoutItsFilesRejoins(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	before, writer := c.AwaitHealthy(), c.StartWriter()
	h := c.Leader().Wipe()
	h.AwaitStatus("take a new ID", func(s status.Status) bool {
		return slices.ContainsFunc(s.Members, func(m status.Member) bool { return m.Address == h.Address() && m.ID != before.Voters[h] })
	})
	harness.ExpectRenewed(t, before, c.AwaitHealthy(), h)
	writer.Verify()
}

func TestWritesPastAForkAreAConflictWithoutAnySideFile(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, recoverSoon)
	alone, pair := c.Hosts[0], c.Hosts[1:]
	c.Stop()
	alone.Start().AwaitState(status.NoQuorum, pair...)
	alone.Admin("recover", "--yes").Expect(harness.Done)
	alone.Stop()
	c.Start(pair...)
	pair[0].PutBatch("/kept/")
	c.ExpectBatch("/kept/")
	c.Stop()
	for _, h := range pair {
		for _, path := range memberFiles(t, h, "autoetcd.*") {
			if filepath.Base(path) != "autoetcd.json" {
				harness.Must(t, os.Remove(path))
			}
		}
	}

	alone.Start().Get("any")
	c.Start(pair...)
	for _, h := range pair {
		h.AwaitStatus("decide", func(s status.Status) bool { return s.State == status.Conflict || len(s.SetAside) > 0 })
	}
	c.ExpectNothingSetAside(pair...)
	c.AwaitRequest(pair[0].Admin("recover", "--keep", pair[0].Address(), "--yes").Expect(harness.Done))
	c.ExpectBatch("/kept/")
}

func TestADamagedDiskIsNotReplacedByAnOlderBackup(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1)
	h := c.Hosts[0]
	c.AwaitBackup()
	mendStore := breakStore(t, url)
	h.PutBatch("/kept/")
	mendDisk := takeAway(t, filepath.Join(h.Stop().Dir, "member", dbFile))
	mendStore()

	c.ExpectWaitForAPerson(h.Start())
	h.Stop()
	mendDisk()
	c.ExpectBatch("/kept/", h.Start())
}

func TestMissingWALsAreNotReplacedByAStaleSurvivor(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, recoverSoon)
	wals := map[*harness.Host]string{}
	for _, h := range c.Hosts {
		wals[h] = filepath.Join(t.TempDir(), "wal")
		h.Flags = append(h.Flags, "--wal-dir", wals[h])
	}
	c.Start()
	before, pair := c.AwaitHealthy(), c.Hosts[:2]
	c.Hosts[2].Stop()
	pair[0].PutBatch("/kept/")
	c.Stop()
	var mounts []func()
	for _, h := range pair {
		mounts = append(mounts, takeAway(t, wals[h]))
		harness.Must(t, os.Mkdir(wals[h], 0o700))
	}

	c.Start()
	c.ExpectWaitForAPerson()
	c.Stop()
	for _, mount := range mounts {
		mount()
	}
	c.Start()
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	c.ExpectBatch("/kept/")
}

func TestACopiedDirectoryNeverStartsEtcd(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	before, members := c.AwaitHealthy(), c.Running()
	original, twin := c.Others(c.Leader())[0], c.Add(members...)
	twin.Peers = harness.List(c.Hosts...)
	harness.Exec(t, "cp", "-Rp", original.Stop().Dir, twin.Dir).Expect(0)
	original.Start()
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())

	// A running etcd writes to its files, even if it never gets to serve.
	expectUntouched := harness.Unchanged(t, filepath.Join(twin.Dir, "member", "wal"))
	twin.Start().AwaitState(status.Conflict, original)
	original.Put("key", "value")
	harness.Throughout(t, 3*time.Second, "no etcd on the copy", func() error {
		if twin.Try(200*time.Millisecond, readLocally) == nil {
			return errors.New("it answers a read")
		}
		return nil
	})
	expectUntouched()
	twin.Stop()
	c.ExpectKey("key", "value")
	for h, id := range before.Voters {
		if got := fmt.Sprintf("%x", h.Get("key").Header.GetMemberId()); got != id {
			t.Fatalf("%s was member %s, and is member %s", h, id, got)
		}
	}
}

func readLocally(ctx context.Context, client *clientv3.Client) error {
	_, err := client.Get(ctx, "any", clientv3.WithSerializable())
	return err
}
