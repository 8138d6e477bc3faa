package datadir

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/autoetcd/autoetcd/internal/durable"
)

func writeBytes(path string, content []byte) error {
	return durable.WriteFile(path, bytes.NewReader(content))
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	return errors.Join(durable.WriteFile(to, source), source.Close())
}

// readDir treats a missing directory as an empty one, and only that.
func readDir(path string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// filesIn lists the wanted entries of a directory, but for directories such as lost+found.
func filesIn(dir string, wanted func(name string) bool) ([]string, error) {
	entries, err := readDir(dir)
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && wanted(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func anyFile(string) bool { return true }

// isWAL includes the copy that etcd keeps of a segment that it has repaired.
func isWAL(name string) bool { return isSegment(strings.TrimSuffix(name, ".broken")) }

func isSegment(name string) bool { return strings.HasSuffix(name, ".wal") }

func walSegments(dir string) ([]string, error) { return filesIn(dir, isSegment) }

// moveWAL moves segments, perhaps to another disk. After a crash each one is in
// at least one of the two places, and moving them either way again is safe.
func moveWAL(from, to string) error {
	segments, err := walSegments(from)
	if err != nil || len(segments) == 0 {
		return err
	}
	if err := durable.MakeDir(to); err != nil {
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
	return durable.SyncDir(from)
}
