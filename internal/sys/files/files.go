// Package files changes files so that the change outlives a power cut.
package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Fault is nil, but in tests. It is asked before each step, and an error from it
// fails that step. Only a rename has a second path.
var Fault func(path, to string) error

func fault(path, to string) error {
	if Fault == nil {
		return nil
	}
	return Fault(path, to)
}

// WriteFile makes a private file appear whole, or not at all.
func WriteFile(path string, content io.Reader) error {
	temporary := path + ".part"
	if err := fault(temporary, ""); err != nil {
		return err
	}
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(temporary))
	}
	return Rename(temporary, path)
}

// Rename is os.Rename.
func Rename(from, to string) error {
	if err := fault(from, to); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	if filepath.Dir(from) == filepath.Dir(to) {
		return SyncDir(filepath.Dir(to))
	}
	return errors.Join(SyncDir(filepath.Dir(to)), SyncDir(filepath.Dir(from)))
}

// Remove is os.RemoveAll.
func Remove(path string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := fault(path, ""); err != nil {
		return err
	}
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// MakeDir is os.MkdirAll, for private directories.
func MakeDir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := fault(path, ""); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir saves a directory's entries.
func SyncDir(path string) error {
	if err := fault(path, ""); err != nil {
		return err
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
