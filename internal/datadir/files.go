package datadir

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// writeFile makes the file appear whole and durable, or not at all.
func writeFile(path string, content io.Reader) error {
	temporary := path + ".part"
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(temporary))
	}
	return rename(temporary, path)
}

func writeBytes(path string, content []byte) error { return writeFile(path, bytes.NewReader(content)) }

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	return errors.Join(writeFile(to, source), source.Close())
}

// rename is os.Rename, made durable.
func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	if filepath.Dir(from) == filepath.Dir(to) {
		return syncDir(filepath.Dir(to))
	}
	return errors.Join(syncDir(filepath.Dir(to)), syncDir(filepath.Dir(from)))
}

// makeDir is os.MkdirAll, made durable.
func makeDir(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// readDir treats a missing directory as an empty one, and only that.
func readDir(path string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

func walSegments(dir string) ([]string, error) {
	entries, err := readDir(dir)
	var names []string
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".wal") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// moveWAL moves segments, perhaps to another disk. After a crash each one is in
// at least one of the two places, and moving them either way again is safe.
func moveWAL(from, to string) error {
	segments, err := walSegments(from)
	if err != nil || len(segments) == 0 {
		return err
	}
	if err := makeDir(to); err != nil {
		return err
	}
	for _, name := range segments {
		if err := copyFile(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
		if err := os.Remove(filepath.Join(from, name)); err != nil {
			return err
		}
	}
	return syncDir(from)
}
