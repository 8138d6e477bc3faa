//go:build !linux

package doctor

import (
	"os"

	"golang.org/x/sys/unix"
)

func openUnnamed(dir string) (*os.File, error) { return openUnlinked(dir) }

func isInMemory(stat *unix.Statfs_t) bool {
	return unix.ByteSliceToString(stat.Fstypename[:]) == "tmpfs"
}
