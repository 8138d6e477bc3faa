package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrUnmounted means that a directory store is no longer where it was seen.
var ErrUnmounted = errors.New("is not mounted")

// Mounted is a Store in a file system, which looks empty while it is not mounted.
type Mounted interface {
	// Mount returns the mount point of the file system that holds the store now.
	Mount() (string, error)
	// Expect says that the store has been seen under a mount point. From then on its
	// root is never made, and writes fail with ErrUnmounted as Check does.
	Expect(mount string)
	// Check fails if the root is missing, or the expected file system is.
	Check() error
}

func (d *directory) Mount() (string, error) {
	path, err := filepath.EvalSymlinks(d.root)
	for ; err == nil; path = filepath.Dir(path) {
		var mounted bool
		if mounted, err = isMountPoint(path); mounted {
			return path, nil
		}
	}
	return "", d.explain(err)
}

func (d *directory) Expect(mount string) { d.mount.Store(&mount) }

func (d *directory) Check() error {
	mount := d.mount.Load()
	if mount == nil {
		return nil
	}
	root, err := filepath.EvalSymlinks(d.root)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the backup directory %s %w, or was removed; mount it, or create it to begin a new backup", d.root, ErrUnmounted)
	} else if err != nil {
		return d.explain(err)
	}
	if !strings.HasPrefix(root+"/", *mount+"/") {
		return nil // it is on the root file system, or a link leads elsewhere now
	}
	mounted, err := isMountPoint(*mount)
	if err == nil && !mounted {
		return fmt.Errorf("the file system at %s, which held the backup directory %s, %w; mount it", *mount, d.root, ErrUnmounted)
	}
	return d.explain(err)
}

func isMountPoint(path string) (bool, error) {
	if path == "/" || isMountRoot(path) {
		return true, nil
	}
	var own, parent unix.Stat_t
	if err := errors.Join(unix.Stat(path, &own), unix.Stat(filepath.Dir(path), &parent)); err != nil {
		return false, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return own.Dev != parent.Dev, nil
}
