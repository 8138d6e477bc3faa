package harness

import (
	"os"
	"path/filepath"

	"github.com/autoetcd/autoetcd/internal/api/status"
)

// SaveSnapshot saves the host's data to a new file, as etcdctl does.
func (h *Host) SaveSnapshot() string {
	h.t.Helper()
	path := filepath.Join(h.t.TempDir(), "snapshot.db")
	Run(h.t, "etcdctl", "--endpoints", h.ClientURL(), "snapshot", "save", path).Expect(0)
	return path
}

// WalkEveryPath founds a cluster of three, then restores, heals and recovers it.
// volumeOf is a directory that holds some of a host's files, whatever the layout.
func (c *Cluster) WalkEveryPath(volumeOf func(*Host) string) {
	c.t.Helper()
	for _, h := range c.Hosts {
		Must(c.t, os.Mkdir(filepath.Join(volumeOf(h), "lost+found"), 0o700))
	}
	first, second, third := c.Hosts[0], c.Hosts[1], c.Hosts[2]
	c.Start()
	founded := c.AwaitHealthy()
	first.Put("key", "saved")
	snapshot := first.SaveSnapshot()
	first.Put("key", "later")

	first.Admin("restore", "--backup", snapshot, "--yes").Expect(0)
	restored := c.AwaitSuccessor(founded)
	c.ExpectKey("key", "saved")

	Must(c.t, os.Remove(filepath.Join(second.Stop().Dir, "member", "snap", "db")))
	second.Start().AwaitStatus("set its WAL aside", func(s status.Status) bool { return len(s.SetAside) == 2 })
	c.AwaitHealthy()
	first.Put("key", "last")
	c.ExpectKey("key", "last")

	c.Kill(first, third)
	second.AwaitState(status.NoQuorum)
	second.Admin("recover", "--yes").Expect(0)
	c.Start(first, third)
	c.AwaitSuccessor(restored)
	c.ExpectKey("key", "last")

	for _, h := range c.Hosts {
		// Stock's layout, whatever the host's.
		oldest := h.Status().SetAside[0].Path
		for _, path := range []string{
			filepath.Join(oldest, "member", "snap", "db"), filepath.Join(volumeOf(h), "lost+found"),
			filepath.Join(oldest, "member", "wal", "0000000000000000-0000000000000000.wal"),
		} {
			_, err := os.Stat(path)
			Must(c.t, err)
		}
	}
}
