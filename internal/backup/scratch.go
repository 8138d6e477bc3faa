package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/autoetcd/autoetcd/internal/sys/files"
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
			_ = files.RemoveScratch(filepath.Join(parent, entry.Name()))
		}
	}
}

var errNoRoom = errors.New("no space for a copy of the database")

// whileRoom ends a context before work of unknown size fills the disk under etcd.
func whileRoom(ctx context.Context, dir string) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for ctx.Err() == nil {
			if err := checkRoom(cmp.Or(dir, os.TempDir()), headroom); errors.Is(err, errNoRoom) {
				cancel(err)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}()
	return ctx, func() { cancel(nil) }
}

func checkRoom(dir string, size int64) error {
	free, err := files.FreeSpace(dir)
	if err != nil {
		return err
	}
	if free, need := uint64(free), uint64(size)+headroom; free < need {
		return fmt.Errorf("%w: it needs %s in %s, which has %s free; make room there", errNoRoom, humanize.Bytes(need), dir, humanize.Bytes(free))
	}
	return nil
}
