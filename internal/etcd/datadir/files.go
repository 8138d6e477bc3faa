package datadir

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

func writeBytes(path string, content []byte) error {
	return files.WriteFile(path, bytes.NewReader(content))
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	return errors.Join(files.WriteFile(to, source), source.Close())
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

// isSnap picks the database and Raft's snapshots.
func isSnap(name string) bool { return name == "db" || strings.Contains(name, ".snap") }

// isSpare picks the empty segment that etcd keeps at hand, and leaves behind if it crashes.
func isSpare(name string) bool { return name == "0.tmp" || name == "1.tmp" }

// isWAL includes the copy that etcd keeps of a segment that it has repaired.
func isWAL(name string) bool { return isSegment(strings.TrimSuffix(name, ".broken")) }

func isSegment(name string) bool { return strings.HasSuffix(name, ".wal") }

func walSegments(dir string) ([]string, error) { return filesIn(dir, isSegment) }

// copyFiles copies the wanted files of a directory, but for those that have been copied.
func copyFiles(from, to string, wanted func(name string) bool) error {
	return transfer(from, to, wanted, copyOnce)
}

// moveFiles moves files, perhaps to another volume, and never over different
// ones. After a crash each is in at least one place, and it can be repeated.
func moveFiles(from, to string, wanted func(name string) bool) error {
	return transfer(from, to, wanted, moveFile)
}

func transfer(from, to string, wanted func(name string) bool, each func(from, to string) error) error {
	names, err := filesIn(from, wanted)
	if err != nil || len(names) == 0 {
		return err
	}
	if err := files.MakeDir(to); err != nil {
		return err
	}
	for _, name := range names {
		if err := each(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
	}
	return nil
}

func moveFile(from, to string) error {
	if _, err := os.Lstat(to); errors.Is(err, fs.ErrNotExist) {
		if err := files.Rename(from, to); !errors.Is(err, unix.EXDEV) {
			return err
		}
	}
	if err := copyOnce(from, to); err != nil {
		return err
	}
	return files.Remove(from)
}

// copyOnce accepts a copy that is there already, and refuses any other file.
func copyOnce(from, to string) error {
	if _, err := os.Lstat(to); errors.Is(err, fs.ErrNotExist) {
		return copyFile(from, to)
	}
	same, err := sameContent(from, to)
	if err != nil {
		return err
	}
	if !same {
		return advice{fmt.Errorf("%s cannot move to %s, where a different file lies: move that one away", from, to)}
	}
	return files.SyncDir(filepath.Dir(to))
}

func sameContent(a, b string) (bool, error) {
	first, firstErr := checksumOf(a)
	second, secondErr := checksumOf(b)
	err := errors.Join(firstErr, secondErr)
	return err == nil && bytes.Equal(first, second), err
}

func checksumOf(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return hash.Sum(nil), err
}

func removeFiles(dir string, wanted func(name string) bool) error {
	names, err := filesIn(dir, wanted)
	for i := 0; i < len(names) && err == nil; i++ {
		err = files.Remove(filepath.Join(dir, names[i]))
	}
	return err
}
