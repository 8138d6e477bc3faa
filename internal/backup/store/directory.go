package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	// incoming is where objects are written before they get their names.
	incoming = ".incoming"
	// abandonedAfter is how long a file may lie there unchanged before it counts as left by a crash.
	abandonedAfter = time.Hour
)

// A directory is a Store in which each object is a file.
type directory struct {
	root string
	// mount is set once the store has been seen.
	mount atomic.Pointer[string]
}

func (d *directory) String() string { return location{dir: d.root}.String() }

func (*directory) Metered() bool { return false }

func (*directory) Notes() []string { return nil }

func (d *directory) path(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

func (d *directory) Put(ctx context.Context, name string, body io.Reader) error {
	return d.write(ctx, name, body, func(staged, path string) error { return files.Publish(staged, path) })
}

func (d *directory) Create(ctx context.Context, name string, body []byte) error {
	return d.write(ctx, name, bytes.NewReader(body), func(staged, path string) error {
		err := files.Publish(staged, path, files.NeverReplace())
		if errors.Is(err, files.ErrNoHardLinks) {
			return fmt.Errorf("the backup directory needs a file system with hard links: %w", err)
		}
		return err
	})
}

func (d *directory) write(ctx context.Context, name string, body io.Reader, publish func(staged, path string) error) error {
	if err := checkName(name); err != nil {
		return err
	}
	d.sweep()
	if err := d.makeDir(d.path(incoming)); err != nil {
		return d.explain(err)
	}
	staged, err := files.Stage(d.path(incoming), files.Interruptible(ctx, body))
	if err != nil {
		return d.explain(err)
	}
	defer files.RemoveScratch(staged) // or else a later sweep does

	// A Delete may remove the directory between its making and its use.
	parent := filepath.Dir(d.path(name))
	for range 100 {
		if err = d.makeDir(parent); err == nil {
			err = publish(staged, d.path(name))
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return d.explain(err)
}

// makeDir makes nothing in the place of a store that has gone.
func (d *directory) makeDir(path string) error {
	if err := d.Check(); err != nil {
		return err
	}
	return files.MakeDir(path)
}

// Probe writes a file that it never publishes, and asks whether it could.
func (d *directory) Probe(ctx context.Context, name string) (bool, error) {
	return false, d.write(ctx, "probe", strings.NewReader("\n"), func(_, _ string) error {
		dir := filepath.Dir(d.path(name))
		for dir != d.root && !isDir(dir) {
			dir = filepath.Dir(dir)
		}
		if err := unix.Access(dir, unix.W_OK); err != nil {
			return &fs.PathError{Op: "write to", Path: dir, Err: err}
		}
		return nil
	})
}

// sweep removes what crashed writers have left, as far as it can.
func (d *directory) sweep() {
	entries, _ := os.ReadDir(d.path(incoming))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = files.RemoveScratch(d.path(incoming + "/" + entry.Name()))
		}
	}
}

func (d *directory) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := errors.Join(checkName(name), ctx.Err()); err != nil {
		return nil, err
	}
	f, err := os.Open(d.path(name))
	if err != nil {
		return nil, d.explain(err)
	}
	return readCloser{files.Interruptible(ctx, f), f.Close}, nil
}

func (d *directory) List(ctx context.Context, prefix, after string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		d.walk(ctx, prefix[:strings.LastIndex(prefix, "/")+1], prefix, after, yield)
	}
}

// walk lists dir, which is empty or ends in a slash, and reports whether to go on.
func (d *directory) walk(ctx context.Context, dir, prefix, after string, yield func(Object, error) bool) bool {
	fail := func(err error) bool {
		yield(Object{}, err)
		return false
	}
	names, err := d.children(ctx, dir)
	if err != nil {
		return fail(err)
	}
	for _, name := range names {
		isDir := strings.HasSuffix(name, "/")
		switch {
		case !strings.HasPrefix(name, prefix):
		case isDir && (name > after || strings.HasPrefix(after, name)):
			if !d.walk(ctx, name, prefix, after, yield) {
				return false
			}
		case !isDir && name > after:
			info, err := os.Stat(d.path(name))
			if errors.Is(err, fs.ErrNotExist) {
				continue // deleted meanwhile
			} else if err != nil {
				return fail(d.explain(err))
			}
			if !yield(Object{Name: name, Size: info.Size()}, nil) {
				return false
			}
		}
	}
	return true
}

// children returns the sorted full names in dir. Those of directories end in a slash,
// which puts them where their objects sort.
func (d *directory) children(ctx context.Context, dir string) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(d.path(dir))
	if err = d.explain(err); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := make([]string, 0, len(entries))
	for _, entry := range entries {
		switch name := dir + entry.Name(); {
		case hidden(entry.Name()):
		case entry.IsDir(), entry.Type() == fs.ModeSymlink && isDir(d.path(name)):
			names = append(names, name+"/")
		default:
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func (d *directory) Dirs(ctx context.Context, prefix string) ([]string, error) {
	prefix = asDir(prefix)
	names, err := d.children(ctx, prefix)
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, name := range names {
		if !strings.HasSuffix(name, "/") {
			continue
		}
		if used, err := holdsObject(d.path(name)); err != nil {
			return nil, d.explain(err)
		} else if used {
			dirs = append(dirs, name[len(prefix):len(name)-1])
		}
	}
	slices.Sort(dirs)
	return dirs, nil
}

func (d *directory) Delete(ctx context.Context, name string) error {
	if err := errors.Join(checkName(name), ctx.Err()); err != nil {
		return err
	}
	path := d.path(name)
	if err := d.explain(files.RemoveFile(path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for dir := filepath.Dir(path); dir != d.root && files.RemoveEmptyDir(dir) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}

// explain adds the next step to an error of the file system.
func (d *directory) explain(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist) && isDanglingLink(d.root):
		return fmt.Errorf("the backup directory %s is a link to nothing; mount or create its target", d.root)
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("%w; let user %d read and write %s", err, os.Geteuid(), d.root)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w; make room, or shorten --backup-retention", err)
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w; mount a writable volume at %s", err, d.root)
	case errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("%w; --backup must name a directory", err)
	}
	return err
}
