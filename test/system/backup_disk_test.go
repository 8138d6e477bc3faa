//go:build system && linux

package system

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// smallDisk mounts a file system of this size, which only these tests can see.
func smallDisk(t *testing.T, size string) string {
	t.Helper()
	dir := t.TempDir()
	harness.Must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size))
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

// fillDisk takes all but so many bytes of a small disk. It never takes those, even
// for a moment, since a member that is writing would crash.
func fillDisk(t *testing.T, dir string, spare int64) (free func()) {
	t.Helper()
	ballast, err := os.Create(filepath.Join(dir, "ballast"))
	harness.Must(t, err)
	defer ballast.Close()
	block := make([]byte, 1<<20)
	for excess := freeBytes(t, dir) - spare; excess > 0; excess = freeBytes(t, dir) - spare {
		// A member may take the last of the space first.
		if _, err := ballast.Write(block[:min(excess, int64(len(block)))]); !errors.Is(err, syscall.ENOSPC) {
			harness.Must(t, err)
		}
	}
	return func() { harness.Must(t, os.Remove(ballast.Name())) }
}

func freeBytes(t *testing.T, dir string) int64 {
	t.Helper()
	var disk syscall.Statfs_t
	harness.Must(t, syscall.Statfs(dir, &disk))
	return int64(disk.Bavail) * disk.Bsize
}

func putMegabytes(h *harness.Host, count int) {
	for i := range count {
		value := make([]byte, 1<<20)
		_, _ = rand.Read(value)
		h.Put(fmt.Sprint("large ", i), string(value))
	}
}

func warnsOfBackup(cause string) func(status.Status) bool {
	return func(s status.Status) bool {
		warnings := strings.Join(s.Warnings, "\n")
		return strings.Contains(warnings, "backup") && strings.Contains(warnings, cause)
	}
}

func TestAFullBackupDiskOnlyDelaysTheBackup(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, "32m")
	url := "file://" + filepath.Join(disk, "backup")
	c := harness.StartCluster(t, 1, "--backup", url)
	h := c.Hosts[0]
	c.AwaitBackup()
	free := fillDisk(t, disk, 1<<20)
	putMegabytes(h, 4)
	h.AwaitStatus("warn of the full disk", warnsOfBackup("no space left"))
	h.Admin("backup", "now").Expect(1, "no space left")
	harness.Run(t, "backup", "verify", "--backup", url).Expect(0)
	h.Put("key", "value")

	free()
	revision := c.AwaitBackup()
	harness.Run(t, "backup", "verify", "--backup", url).Expect(0, fmt.Sprint(revision))

	tooSmall := smallDisk(t, "2m")
	harness.Run(t, "restore", "--backup", url, "--output", filepath.Join(tooSmall, "snapshot.db")).Expect(1, "no space left")
	if left, _ := os.ReadDir(tooSmall); len(left) > 0 {
		t.Fatalf("a failed restore left %v", left)
	}
}

func TestARollbackOnAFullDiskLeavesTheOldDataServing(t *testing.T) {
	t.Parallel()
	url := "file://" + t.TempDir()
	c := harness.NewCluster(t, 1, "--backup", url)
	h, disk := c.Hosts[0], smallDisk(t, "400m")
	h.Dir = filepath.Join(disk, "data")
	h.Start()
	before := c.AwaitHealthy()
	c.AwaitBackup()
	putMegabytes(h, 8)
	h.Put("key", "good")
	rollBack := []string{"restore", "--backup", url, "--to-revision", fmt.Sprint(c.AwaitBackup()), "--yes"}
	h.Put("key", "bad")
	c.AwaitBackup()

	free := fillDisk(t, disk, 4<<20)
	h.Admin(rollBack...).Expect(1, "no room", h.Address())
	if after := c.AwaitHealthy(); !after.Equal(before) {
		t.Fatalf("a failed restore changed %+v to %+v", before, after)
	}
	c.ExpectKey("key", "bad")

	free()
	h.Admin(rollBack...).Expect(0)
	c.AwaitSuccessor(before)
	c.ExpectKey("key", "good")
}
