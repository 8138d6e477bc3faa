package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// ErrNoHardLinks means that a file system cannot honour NeverReplace.
var ErrNoHardLinks = errors.New("the file system has no hard links")

// An Option changes how a file is written or published.
type Option func(*options)

type options struct {
	mode         *fs.FileMode
	owner        *[2]int
	neverReplace bool
}

// Mode gives a file these permissions, whatever the umask. The default is 0600.
func Mode(mode fs.FileMode) Option { return func(o *options) { o.mode = &mode } }

// Owner gives a file to a user and a group, if this process is allowed to.
func Owner(uid, gid int) Option { return func(o *options) { o.owner = &[2]int{uid, gid} } }

// NeverReplace fails with fs.ErrExist if the name is taken.
func NeverReplace() Option { return func(o *options) { o.neverReplace = true } }

func collect(all []Option) (o options) {
	for _, option := range all {
		option(&o)
	}
	return o
}

// WriteFile makes a file appear whole and durable, or not at all. It is for a file
// with one writer: the temporary name is fixed, so that crashes leave at most one behind.
func WriteFile(path string, content io.Reader, with ...Option) error {
	temporary := path + ".part"
	// A crash may have left it as a hard link to the file itself.
	if _, err := os.Lstat(temporary); err == nil {
		if err := RemoveScratch(temporary); err != nil {
			return err
		}
	}
	if err := write(temporary, content, collect(with)); err != nil {
		return err
	}
	err := Publish(temporary, path, with...)
	if err != nil {
		_ = RemoveScratch(temporary) // or else the next write does
	}
	return err
}

// Stage writes durable content under a new hidden name in dir, and returns its
// path. The caller passes that to Publish or to RemoveScratch.
func Stage(dir string, content io.Reader, with ...Option) (staged string, err error) {
	staged = filepath.Join(dir, ".staged-"+rand.Text())
	return staged, write(staged, content, collect(with))
}

func write(path string, content io.Reader, o options) error {
	var f *os.File
	err := do(OpCreate, path, "", func() (err error) {
		f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	if err = fill(f, content, o); err == nil {
		err = syncFile(f)
	}
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		_ = RemoveScratch(path) // the first error says more
	}
	return err
}

func fill(f *os.File, content io.Reader, o options) error {
	if _, err := io.Copy(f, content); err != nil {
		return err
	}
	if o.owner != nil {
		_ = f.Chown(o.owner[0], o.owner[1]) // only root may give a file away
	}
	if o.mode != nil {
		return f.Chmod(*o.mode)
	}
	return nil
}

// Publish durably gives its final name to a file whose content has been synced.
func Publish(staged, path string, with ...Option) error {
	place := rename
	if collect(with).neverReplace {
		place = renameUnlessTaken
	}
	if err := place(staged, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// renameUnlessTaken links, because O_EXCL would show a reader half a file.
func renameUnlessTaken(from, to string) error {
	err := do(OpLink, from, to, func() error { return os.Link(from, to) })
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM) {
		return fmt.Errorf("%w: %w", ErrNoHardLinks, err)
	}
	if err == nil {
		_ = RemoveScratch(from) // a second name takes no room
	}
	return err
}
