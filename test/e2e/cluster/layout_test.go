package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// giveWALDirs gives each host a --wal-dir, and returns them.
func giveWALDirs(t *testing.T, c *harness.Cluster) map[*harness.Host]string {
	dirs := map[*harness.Host]string{}
	for _, h := range c.Hosts {
		dirs[h] = t.TempDir()
		h.Flags = append([]string{"--wal-dir=" + dirs[h]}, h.Flags...)
	}
	return dirs
}

// linkAway makes a path a link to a new directory, and returns that.
func linkAway(t *testing.T, link string) string {
	target := t.TempDir()
	harness.Must(t, errors.Join(os.RemoveAll(link), os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(target, link)))
	return target
}

func expectLink(t *testing.T, link, target string) {
	t.Helper()
	if got, err := os.Readlink(link); got != target {
		t.Fatalf("%s is no longer a link to %s: %v", link, target, err)
	}
}

func TestAWALDirWorksInEveryPath(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	dirs := giveWALDirs(t, c)
	c.WalkEveryPath(func(h *harness.Host) string { return dirs[h] })
}

func TestLinksWorkInEveryPath(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"member", "member/wal"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, targets := harness.NewCluster(t, 3), map[*harness.Host]string{}
			for _, h := range c.Hosts {
				targets[h] = linkAway(t, filepath.Join(h.Dir, name))
			}
			c.WalkEveryPath(func(h *harness.Host) string { return targets[h] })
			for h, target := range targets {
				expectLink(t, filepath.Join(h.Dir, name), target)
			}
		})
	}
}

func TestALinkToAnAbsentVolumeStopsTheStart(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"data", "data/member", "data/member/wal", "data/member/snap", "wal-dir"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, root := harness.NewCluster(t, 1), t.TempDir()
			h, link := c.Hosts[0], filepath.Join(root, name)
			h.Dir = filepath.Join(root, "data")
			if name == "wal-dir" {
				h.Flags = append(h.Flags, "--wal-dir="+link)
			}
			target := linkAway(t, link)
			h.Start().Put("key", "value")
			h.Stop()

			harness.Must(t, os.Rename(target, target+".away"))
			h.Start().Wait().Expect(1, link+" is a link", "mount")
			expectLink(t, link, target)
			harness.Must(t, os.Rename(target+".away", target))
			c.ExpectKey("key", "value", h.Start())
			c.ExpectNothingSetAside()
		})
	}
}

func TestRecoverWhenOnlyTheWALDirsAreLeft(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, "--backup=file://"+t.TempDir())
	giveWALDirs(t, c)
	c.Start()
	before := c.AwaitHealthy()
	c.Hosts[0].Put("key", "value")
	c.AwaitBackup()
	c.Kill()
	c.Wipe(c.Hosts...)

	c.Start()
	for _, h := range c.Hosts {
		h.AwaitStatus("miss its database", func(s status.Status) bool { return s.State != status.Waiting })
	}
	c.Hosts[0].Admin("recover", "--yes").Expect(0)
	c.AwaitSuccessor(before)
	c.ExpectKey("key", "value")
}

func TestAnEtcdutlRestoreBesideTheOldWALDirIsServed(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	giveWALDirs(t, c)
	c.Start()
	c.AwaitHealthy()
	c.Hosts[0].Put("key", "saved")
	snapshot := c.Hosts[0].SaveSnapshot()
	c.Hosts[0].Put("key", "later")
	c.Stop()
	for _, h := range c.Hosts {
		stock := h.StockFlags(c.Hosts...)
		harness.Must(t, os.RemoveAll(h.Dir))
		harness.Exec(t, harness.StockEtcdutl(t), "snapshot", "restore", snapshot, stock[0], stock[1], stock[5], stock[6]).Expect(0)
	}

	c.Start()
	c.AwaitHealthy()
	c.ExpectKey("key", "saved")
	for _, h := range c.Hosts {
		if kept, _ := filepath.Glob(filepath.Join(h.Dir, "autoetcd", "aside", "*", "wal", "*.wal")); len(kept) != 1 {
			t.Errorf("%s has kept %v of its old WAL", h, kept)
		}
	}
}
