package engine

import (
	"os"

	"golang.org/x/sys/unix"
)

// orphaned reports whether a file has no name left, and is open or mapped nowhere but in f.
func orphaned(f *os.File) bool {
	var stat unix.Stat_t
	if unix.Fstat(int(f.Fd()), &stat) != nil || stat.Nlink > 0 {
		return false
	}
	// The kernel grants a write lease only to a file's sole holder.
	if _, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		return false
	}
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	return err == nil
}
