package store

import "golang.org/x/sys/unix"

// isMountRoot also sees a bind mount within one device, on Linux 5.8 and later.
func isMountRoot(path string) bool {
	var info unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, 0, 0, &info) == nil && info.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
