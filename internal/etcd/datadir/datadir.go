// Package datadir handles a data directory at rest.
//
// The layout is etcd's own, so stock tools can always open it:
//
//	member/snap/db, member/wal/   etcd's data
//	member/autoetcd.json          our record of it, which shares its fate
//	autoetcd/next/promise.json    the attempt that this host is bound to
//	autoetcd/new/                 a member directory in the making
//	autoetcd/aside/TIME/member/   data that was set aside
//	autoetcd/intent.json          a move between these that is under way
//
// Links and mount points stay where they are, and files move through them.
package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sys/unix"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// ErrLocked means that another process is using the directory.
var ErrLocked = errors.New("is locked by another process")

// Dir is a data directory that this process has locked. Only Vanished, Room,
// FreeRoom, Database, SaveDecisions, ListAside and DeleteAside may be called
// concurrently with other methods.
type Dir struct {
	path string
	// dedicatedWAL is --wal-dir, if given.
	dedicatedWAL string
	lock         *os.File

	inspected   model.Contents
	fingerprint string
	asideSize   asideSize

	mu sync.Mutex
	// seen is the data that the caller has judged, or that etcd runs on.
	seen fileState
	// unlockedSince is when a database that etcd does not hold took the place of its own.
	unlockedSince time.Time
}

// Open locks the directory, which it creates if it is missing.
func Open(path, dedicatedWAL string) (*Dir, error) {
	d := &Dir{path: path, dedicatedWAL: dedicatedWAL}
	err := d.hold()
	d.remember(d.fileState(false))
	return d, err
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
	if err := checkLink(filepath.Clean(d.path)); err != nil {
		return err
	}
	if err := files.MakeDir(d.path); err != nil {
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

// advice is an error that already names the next step.
type advice struct{ error }

func (a advice) Unwrap() error { return a.error }

// explain adds the next step to an error from the disk.
func (d *Dir) explain(err error) error {
	switch {
	case errors.As(err, &advice{}), !dbfile.IsAccessError(err):
		return err
	case errors.Is(err, bolterrors.ErrTimeout):
		return d.locked()
	}
	return d.unusable(err)
}

func (d *Dir) unusable(cause error) error {
	state, next := "is unreadable or unwritable", fmt.Sprintf("give user %d access to it, or choose another --data-dir", os.Geteuid())
	var errno unix.Errno
	errors.As(cause, &errno)
	switch errno {
	case unix.ENOSPC, unix.EDQUOT:
		state, next = "has no room", "free some space, such as with autoetcd set-aside, or enlarge the volume"
	case unix.EIO, unix.ETIMEDOUT, unix.ESTALE, unix.ENOTCONN:
		state, next = "is on a disk that fails", "repair or remount the volume; the kernel's log may say more"
	default:
	}
	return advice{fmt.Errorf("data directory %s %s: %w; %s", d.path, state, cause, next)}
}
