// Package files changes files so that the change survives a power cut, and has
// the readers that several packages share. It is the only package that removes,
// renames or truncates a file; the linter enforces that.
package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Op is a kind of file operation.
type Op string

// The operations that Hook sees.
const (
	OpCreate   Op = "create"
	OpTruncate Op = "truncate"
	OpSync     Op = "sync"
	OpRename   Op = "rename"
	OpLink     Op = "link"
	OpRemove   Op = "remove"
	OpMakeDir  Op = "mkdir"
	OpSyncDir  Op = "syncdir"
)

// Hook is nil except in tests. It is called before each operation, and an error
// from it fails that operation. Only a rename and a link have a second path.
var Hook func(op Op, path, to string) error

func do(op Op, path, to string, operation func() error) error {
	if Hook != nil {
		if err := Hook(op, path, to); err != nil {
			return err
		}
	}
	return operation()
}

// Rename is a durable os.Rename.
func Rename(from, to string) error {
	if err := rename(from, to); err != nil {
		return err
	}
	if filepath.Dir(from) == filepath.Dir(to) {
		return SyncDir(filepath.Dir(to))
	}
	return errors.Join(SyncDir(filepath.Dir(to)), SyncDir(filepath.Dir(from)))
}

func rename(from, to string) error {
	return do(OpRename, from, to, func() error { return os.Rename(from, to) })
}

// Remove is a durable os.RemoveAll.
func Remove(path string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := RemoveScratch(path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// RemoveFile is a durable os.Remove.
func RemoveFile(path string) error {
	if err := do(OpRemove, path, "", func() error { return os.Remove(path) }); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// RemoveScratch is os.RemoveAll, for temporary files that a power cut may bring back.
func RemoveScratch(path string) error {
	return do(OpRemove, path, "", func() error { return os.RemoveAll(path) })
}

// RemoveEmptyDir fails for anything else. A power cut may bring the directory back.
func RemoveEmptyDir(path string) error {
	return do(OpRemove, path, "", func() error { return syscall.Rmdir(path) })
}

// Truncate durably cuts an open file to a size.
func Truncate(f *os.File, size int64) error {
	if err := do(OpTruncate, f.Name(), "", func() error { return f.Truncate(size) }); err != nil {
		return err
	}
	return syncFile(f)
}

// MakeDir is a durable os.MkdirAll, for private directories.
func MakeDir(path string) error {
	switch info, err := os.Stat(path); {
	case err == nil && !info.IsDir():
		return &fs.PathError{Op: "mkdir", Path: path, Err: syscall.ENOTDIR}
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	parent := filepath.Dir(filepath.Clean(path))
	if err := MakeDir(parent); err != nil {
		return err
	}
	if err := do(OpMakeDir, path, "", func() error { return os.Mkdir(path, 0o700) }); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(parent)
}

// SyncDir makes a directory's entries durable.
func SyncDir(path string) error {
	return do(OpSyncDir, path, "", func() error {
		dir, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(dir.Sync(), dir.Close())
	})
}

func syncFile(f *os.File) error { return do(OpSync, f.Name(), "", f.Sync) }

// FreeSpace is how many bytes a user may still write to the file system that holds path.
func FreeSpace(path string) (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), nil
}
