package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isDanglingLink(path string) bool {
	_, notLink := os.Readlink(path)
	_, err := os.Stat(path)
	return notLink == nil && errors.Is(err, fs.ErrNotExist)
}

// holdsObject reports whether there is a file under path, without reading all of a large directory.
func holdsObject(path string) (bool, error) {
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer dir.Close()
	for {
		entries, err := dir.ReadDir(1)
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, fs.ErrNotExist):
			return false, nil
		case err != nil:
			return false, err
		case hidden(entries[0].Name()):
		case !entries[0].IsDir():
			return true, nil
		default:
			if found, err := holdsObject(filepath.Join(path, entries[0].Name())); found || err != nil {
				return found, err
			}
		}
	}
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }
