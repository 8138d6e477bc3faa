package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"golang.org/x/sys/unix"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	recordSize = 2300 // about one write to etcd's log
	maxSyncs   = 500
	syncPeriod = 2 * time.Second
)

func measureDisk(ctx context.Context, path string) disk {
	d, err := within(ctx, diskLimit, func(context.Context) (disk, error) { return readDisk(path) })
	d.path, d.err = path, err
	// The last free bytes are left to a member that may be running.
	if err == nil && d.free >= walSegment {
		d.syncs, d.syncErr = within(ctx, diskLimit, func(context.Context) ([]time.Duration, error) { return timeSyncs(d.existing) })
	}
	return d
}

// readDisk opens none of etcd's files, and takes no lock.
func readDisk(path string) (d disk, err error) {
	if d.existing, err = nearestDir(path); err != nil {
		return d, err
	}
	access := uint32(unix.W_OK | unix.X_OK)
	if d.existing == filepath.Clean(path) {
		access |= unix.R_OK
	}
	if err := unix.Access(d.existing, access); err != nil {
		return d, &fs.PathError{Op: "write in", Path: d.existing, Err: err}
	}

	dbPath := filepath.Join(path, "member", "snap", "db")
	switch db, err := os.Stat(dbPath); {
	case err == nil:
		d.hasData, d.dbBytes = true, db.Size()
		if err := unix.Access(dbPath, unix.R_OK|unix.W_OK); err != nil {
			return d, &fs.PathError{Op: "write", Path: dbPath, Err: err}
		}
	case !errors.Is(err, fs.ErrNotExist):
		return d, err
	}

	var stat unix.Statfs_t
	if err := unix.Statfs(d.existing, &stat); err != nil {
		return d, &fs.PathError{Op: "statfs", Path: d.existing, Err: err}
	}
	d.free, d.inMemory = int64(stat.Bavail*uint64(stat.Bsize)), isInMemory(&stat)
	return d, nil
}

// nearestDir returns path or, if that is missing, the directory in which a member would create it.
func nearestDir(path string) (string, error) {
	for path = filepath.Clean(path); ; path = filepath.Dir(path) {
		info, err := os.Stat(path)
		_, linkErr := os.Lstat(path)
		switch {
		case err == nil && !info.IsDir():
			return "", &fs.PathError{Op: "open", Path: path, Err: unix.ENOTDIR}
		case !errors.Is(err, fs.ErrNotExist), linkErr == nil, path == filepath.Dir(path): // a dangling link cannot be created either
			return path, err
		}
	}
}

// timeSyncs writes as etcd's log does: small appends to a preallocated file, each synced.
func timeSyncs(dir string) (times []time.Duration, err error) {
	file, err := openUnnamed(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if err := errors.Join(fileutil.Preallocate(file, maxSyncs*recordSize, true), fileutil.Fsync(file)); err != nil {
		return nil, err
	}
	record := make([]byte, recordSize)
	for end := time.Now().Add(syncPeriod); len(times) == 0 || len(times) < maxSyncs && time.Now().Before(end); {
		_, _ = rand.Read(record) // so that no file system compresses it away
		if _, err := file.WriteAt(record, int64(len(times))*recordSize); err != nil {
			return nil, err
		}
		began := time.Now()
		if err := fileutil.Fdatasync(file); err != nil {
			return nil, err
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	return times, nil
}

// openUnlinked is for file systems that cannot make a file without a name.
// The name, which a member would ignore, is gone before anything is written.
func openUnlinked(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".autoetcd-doctor-")
	if err != nil {
		return nil, err
	}
	if err := files.RemoveScratch(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
