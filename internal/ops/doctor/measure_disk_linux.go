package doctor

import (
	"os"

	"golang.org/x/sys/unix"
)

// openUnnamed makes a file that no directory lists, and that not even a kill leaves behind.
func openUnnamed(dir string) (*os.File, error) {
	if file, err := os.OpenFile(dir, os.O_WRONLY|os.O_EXCL|unix.O_TMPFILE, 0o600); err == nil {
		return file, nil
	}
	return openUnlinked(dir)
}

func isInMemory(stat *unix.Statfs_t) bool { return stat.Type == unix.TMPFS_MAGIC }
