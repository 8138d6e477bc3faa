package backup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

const (
	scratchPrefix = "autoetcd-backup-"
	// headroom is left free for etcd, whose disk the scratch directory may share: one WAL segment.
	headroom = 64 << 20
)

// makeScratch makes a private directory in parent, or in TMPDIR if that is empty.
func makeScratch(parent string) (string, error) {
	if parent != "" {
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return "", err
		}
	}
	return os.MkdirTemp(parent, scratchPrefix)
}

// clearScratch removes what a crash left.
func clearScratch(parent string) {
	entries, _ := os.ReadDir(parent) // the next use reports any trouble
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), scratchPrefix) {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
}

func checkRoom(dir string, size int64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return err
	}
	if free, need := disk.Bavail*uint64(disk.Bsize), uint64(size)+headroom; free < need {
		return fmt.Errorf("a copy of the database needs %s in %s, which has %s free; make room there",
			humanize.Bytes(need), filepath.Dir(dir), humanize.Bytes(free))
	}
	return nil
}
