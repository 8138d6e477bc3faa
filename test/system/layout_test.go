//go:build system && linux

package system

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// bindAt makes a path a mount point that shows another directory.
func bindAt(t *testing.T, source, path string) {
	t.Helper()
	harness.Must(t, os.MkdirAll(path, 0o700))
	harness.Must(t, syscall.Mount(source, path, "", syscall.MS_BIND, ""))
	t.Cleanup(func() { _ = syscall.Unmount(path, syscall.MNT_DETACH) })
}

func TestMountPointsWorkInEveryPath(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"member", "member/wal"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.NewCluster(t, 3)
			for i, h := range c.Hosts {
				source := t.TempDir() // A bind mount has the device of the data directory.
				if i > 0 {
					source = smallDisk(t, "600m")
				}
				bindAt(t, source, filepath.Join(h.Dir, name))
			}
			c.WalkEveryPath(func(h *harness.Host) string { return filepath.Join(h.Dir, name) })
		})
	}
}

func TestAMemberVolumeNeedsNoRoomBesideIt(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1)
	h := c.Hosts[0]
	h.Dir = smallDisk(t, "1m")
	bindAt(t, t.TempDir(), filepath.Join(h.Dir, "member"))
	h.Start().Put("key", "value")
	c.AwaitHealthy()
}

func TestAFullWALDirCostsNoWrite(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, "64000000") // One segment: the write that overruns it is cut short.
	c := harness.NewCluster(t, 1, "--wal-dir="+disk)
	h := c.Hosts[0].Start()
	before := c.AwaitHealthy()
	var acknowledged []string
	for i := 0; i < 80 && !strings.Contains(h.Process.Log(), "failed to repair WAL"); i++ {
		key := fmt.Sprint("/big/", i)
		if h.Try(3*time.Second, func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Put(ctx, key, strings.Repeat("x", 1400<<10))
			return err
		}) == nil {
			acknowledged = append(acknowledged, key)
		}
	}
	h.Process.AwaitLog("failed to repair WAL")

	harness.Must(t, syscall.Mount("tmpfs", disk, "tmpfs", syscall.MS_REMOUNT, "size=400m"))
	if after := c.AwaitHealthy(); !after.Equal(before) {
		t.Fatalf("a full disk changed %+v to %+v", before, after)
	}
	for _, key := range acknowledged {
		if h.Get(key, clientv3.WithCountOnly()).Count != 1 {
			t.Errorf("%s is lost", key)
		}
	}
	c.ExpectNothingSetAside()
}

func onSmallDisks(t *testing.T, size string, hosts ...*harness.Host) {
	for _, h := range hosts {
		h.Dir = smallDisk(t, size)
	}
}

func namesRoomAndSetAside(s status.Status) bool {
	texts := append([]string{s.Reason + s.Next}, s.Warnings...)
	for _, m := range s.Members {
		texts = append(texts, m.Note)
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, "room") && strings.Contains(text, "set-aside") })
}

func TestARestoreWithoutRoomStopsNothing(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	onSmallDisks(t, "300m", c.Hosts[1:]...)
	c.Start()
	before, h := c.AwaitHealthy(), c.Hosts[0]
	putMegabytes(h, 30)
	snapshot := h.SaveSnapshot()
	h.Put("key", "later")
	c.ExpectKey("key", "later")
	for _, small := range c.Hosts[1:] {
		fillDisk(t, small.Dir, 20<<20)
	}

	h.Admin("restore", "--backup", snapshot, "--yes").Expect(1, "room")
	if after := c.AwaitHealthy(); !after.Equal(before) {
		t.Fatalf("a refused restore changed %+v to %+v", before, after)
	}
	c.ExpectKey("key", "later")
	c.ExpectNothingSetAside()
}

func TestSetAsideDataThatLeavesNoRoomIsNamed(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	h := c.Hosts[2]
	onSmallDisks(t, "300m", h)
	c.Start()
	c.AwaitHealthy()
	h.Put("key", "value")
	harness.Must(t, os.Truncate(filepath.Join(h.Stop().Dir, "member", "snap", "db"), 8192))
	fillDisk(t, h.Dir, 30<<20)

	h.Start()
	for _, each := range c.Hosts {
		each.AwaitStatus("name the lack of room", namesRoomAndSetAside)
	}
	aside := h.AwaitStatus("set its data aside", func(s status.Status) bool { return len(s.SetAside) > 0 }).SetAside
	harness.Must(t, os.RemoveAll(aside[0].Path))
	c.AwaitHealthy()
	c.ExpectKey("key", "value")
}

func TestRestoresDoNotFillTheDiskUnannounced(t *testing.T) {
	t.Parallel()
	const segment = 64_000_000
	c := harness.NewCluster(t, 1)
	h := c.Hosts[0]
	onSmallDisks(t, "400m", h)
	h.Start().Put("key", "value")
	snapshot := h.SaveSnapshot()
	for restores := 0; freeBytes(t, h.Dir) >= segment; restores++ {
		c.AwaitHealthy()
		if result := h.Admin("restore", "--backup", snapshot, "--yes"); result.Code != 0 {
			if result.Expect(1, "room"); restores < 2 {
				t.Fatalf("there was room for only %d restores", restores)
			}
			break
		}
	}
	h.AwaitStatus("warn of the set-aside data", namesRoomAndSetAside)
	c.ExpectKey("key", "value")
}
