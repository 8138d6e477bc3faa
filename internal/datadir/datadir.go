// Package datadir handles a data directory at rest.
//
// The layout is etcd's own, so stock tools can always open it:
//
//	member/snap/db, member/wal/   etcd's data
//	member/autoetcd.json          our record of it, which shares its fate
//	autoetcd/next/                a member directory in the making
//	autoetcd/aside/TIME/member/   data that was set aside
//
// A member directory appears and disappears by one rename.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// ErrLocked means that another process is using the directory.
var ErrLocked = errors.New("is locked by another process")

// Dir is a data directory that this process has locked. Only Vanished,
// SaveDecisions and ListAside may be called concurrently with other methods.
type Dir struct {
	path string
	// dedicatedWAL is --wal-dir, if given.
	dedicatedWAL string
	lock         *os.File

	inspected   Contents
	fingerprint string
	asideSize   asideSize
}

// Open locks the directory, which it creates if it is missing.
func Open(path, dedicatedWAL string) (*Dir, error) {
	d := &Dir{path: path, dedicatedWAL: dedicatedWAL}
	return d, d.hold()
}

// Close releases the lock.
func (d *Dir) Close() error { return d.lock.Close() }

// hold locks whatever is at the path now, which changes when the directory is
// deleted or a volume is mounted late. Locking the directory itself needs no file.
func (d *Dir) hold() error {
	if d.lock != nil {
		held, heldErr := d.lock.Stat()
		current, err := os.Stat(d.path)
		if heldErr == nil && err == nil && os.SameFile(held, current) {
			return nil
		}
	}
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return d.unusable(err)
	}
	lock, err := os.Open(d.path)
	if err != nil {
		return d.unusable(err)
	}
	if err := unix.Access(d.path, unix.W_OK|unix.X_OK); err != nil {
		return errors.Join(d.unusable(err), lock.Close())
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return errors.Join(d.locked(), lock.Close())
	}
	if d.lock != nil {
		_ = d.lock.Close() // it guards a directory that is no longer ours
	}
	d.lock = lock
	return nil
}

func (d *Dir) locked() error {
	return fmt.Errorf("data directory %s %w: stop the etcd or autoetcd that uses it, or choose another --data-dir", d.path, ErrLocked)
}

func (d *Dir) unusable(cause error) error {
	return fmt.Errorf("data directory %s is unreadable or unwritable: %w; give user %d access to it, or choose another --data-dir",
		d.path, cause, os.Geteuid())
}

// Vanished reports whether etcd's files are gone from under it.
func (d *Dir) Vanished() bool {
	_, dbErr := os.Stat(dbPath(d.member()))
	segments, walErr := walSegments(d.wal())
	return errors.Is(dbErr, fs.ErrNotExist) || walErr == nil && len(segments) == 0
}
