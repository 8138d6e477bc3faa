package pki

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// ErrNoCA means that a directory is missing, or has none of the CA files.
var ErrNoCA = errors.New("no CA")

var errTooLarge = fmt.Errorf("it is larger than %d KiB; check that it is the right file", maxFileSize>>10)

// ReadDir reads those of the four CA files that are in dir.
func ReadDir(dir string) (Files, error) {
	files := Files{}
	for _, name := range caFiles {
		switch data, err := readFile(filepath.Join(dir, name)); {
		case err == nil:
			files[name] = data
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%w in %s; copy the cluster's CA directory there, or for a new cluster run `autoetcd pki init --ca-dir %[2]s`", ErrNoCA, dir)
	}
	return files, nil
}

func readFile(path string) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file; put a PEM file there", path)
	case info.Size() > maxFileSize:
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; let user %d read it", err, os.Getuid())
	}
	return data, err
}

// InitDir makes a first CA version in dir, which must have none of the CA files.
func InitDir(dir string, now time.Time) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return locked(dir, func() error {
		for _, name := range caFiles {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				return fmt.Errorf("%s already has %s, and nothing was changed; choose another directory, or replace its CAs with `autoetcd pki rotate`", dir, name)
			}
		}
		files, err := New(now)
		if err != nil {
			return err
		}
		return writeDir(dir, files, unchanged(dir, nil))
	})
}

// UpdateDir replaces the CA files in dir with what change makes of them, if CheckReplacement agrees.
func UpdateDir(dir string, change func(Files) (Files, error)) error {
	if _, err := ReadDir(dir); err != nil {
		return err
	}
	return locked(dir, func() error {
		before, err := ReadDir(dir)
		if err != nil {
			return err
		}
		after, err := change(before)
		if err == nil {
			err = CheckReplacement(before, after)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		return writeDir(dir, after, unchanged(dir, before))
	})
}

// unchanged returns a check that dir still holds these CA files. The lock does
// not hold off cp or rsync, and the keys that those have put there may be in use.
func unchanged(dir string, before Files) func() error {
	return func() error {
		now, err := ReadDir(dir)
		if err != nil && !errors.Is(err, ErrNoCA) {
			return err
		}
		if !maps.EqualFunc(before, now, bytes.Equal) {
			return fmt.Errorf("something else has just changed %s, and this command changed nothing; look at it, and try again", dir)
		}
		return nil
	}
}

// locked keeps two commands from each writing half of the files.
func locked(dir string, work func() error) error {
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = handle.Close() }()
	// A file system without locks is no reason to refuse.
	if err := syscall.Flock(int(handle.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("another command is changing %s; wait for it to end", dir)
	}
	return work()
}

// WriteDir makes each file appear whole and durable. New keys are private to
// their owner; a file that is replaced keeps its owner and mode, so that the
// member that could read it still can. A link stays, and its target is replaced.
func WriteDir(dir string, contents Files) error {
	return writeDir(dir, contents, func() error { return nil })
}

// writeDir replaces nothing if check fails, which it runs at the last moment.
func writeDir(dir string, contents Files, check func() error) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// All are written before any is renamed, so a full disk changes nothing.
	var staged, targets []string
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		target, err := followLink(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		path, err := files.Stage(filepath.Dir(target), bytes.NewReader(contents[name]), accessLike(filepath.Join(dir, name))...)
		if err != nil {
			return err
		}
		defer files.RemoveScratch(path)
		staged, targets = append(staged, path), append(targets, target)
	}
	if err := check(); err != nil {
		return err
	}
	for i, target := range targets {
		if err := files.Publish(staged[i], target); err != nil {
			return err
		}
	}
	return nil
}

func followLink(path string) (string, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return path, nil
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", fmt.Errorf("%s is a link that leads nowhere: %w; mount its target, or remove it", path, err)
	}
	return target, nil
}

// accessLike is the owner and mode for a file that replaces the one at path, if there is one.
func accessLike(path string) (access []files.Option) {
	mode, isKey := fs.FileMode(0o644), filepath.Ext(path) == ".key"
	if isKey {
		mode = 0o600
	}
	if old, err := os.Stat(path); err == nil {
		mode = old.Mode().Perm()
		if owner, ok := old.Sys().(*syscall.Stat_t); ok {
			access = append(access, files.Owner(int(owner.Uid), int(owner.Gid)))
		}
	}
	if isKey {
		mode &^= 0o007
	}
	return append(access, files.Mode(mode))
}

// DirSource follows a CA directory. It is safe for concurrent use.
type DirSource struct {
	dir string

	mu        sync.Mutex
	files     Files
	authority *Authority
}

// NewDirSource reads nothing until it is asked.
func NewDirSource(dir string) *DirSource { return &DirSource{dir: dir} }

// Authority returns the same pointer while the files are unchanged. With an
// error it returns the last one that loaded, if any.
func (d *DirSource) Authority() (*Authority, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	files, err := ReadDir(d.dir)
	if err != nil || maps.EqualFunc(files, d.files, bytes.Equal) {
		return d.authority, err
	}
	a, err := Parse(files)
	if err != nil {
		return d.authority, fmt.Errorf("%s: %w", d.dir, err)
	}
	d.files, d.authority = files, a
	return a, nil
}
