package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

func (d *Dir) member() string { return filepath.Join(d.path, "member") }
func (d *Dir) snap() string   { return snapPath(d.member()) }
func (d *Dir) aside() string  { return filepath.Join(d.home(), "aside") }

// Database is the path of the database in place.
func (d *Dir) Database() string { return dbPath(d.member()) }

func (d *Dir) wal() string {
	if d.dedicatedWAL != "" {
		return d.dedicatedWAL
	}
	return walPath(d.member())
}

func preparedIn(home string) string { return filepath.Join(home, "new") }
func snapPath(member string) string { return filepath.Join(member, "snap") }
func dbPath(member string) string   { return filepath.Join(snapPath(member), "db") }
func walPath(member string) string  { return filepath.Join(member, "wal") }

// home is where data is prepared and set aside. If member is a volume, it lies
// there: that is the disk which was given room for the data, and which is kept.
func (d *Dir) home() string {
	homes := d.homes()
	if isAnchored(d.member()) || exists(homes[1]) {
		return homes[1]
	}
	return homes[0]
}

// homes are both places that home may have been, as a layout can change.
func (d *Dir) homes() [2]string {
	return [2]string{filepath.Join(d.path, "autoetcd"), filepath.Join(d.member(), "autoetcd")}
}

// hasDedicatedWAL reports whether --wal-dir is anything but another name of member/wal.
func (d *Dir) hasDedicatedWAL() bool {
	own := walPath(d.member())
	if within(d.wal(), own) && within(own, d.wal()) {
		return false
	}
	id, err := identify(own)
	other, _ := identify(d.wal())
	return err != nil || id == identity{} || id != other
}

// anchors are the directories that a person has put in place, and which stay there.
func (d *Dir) anchors() (dirs []string) {
	for _, dir := range []string{d.member(), d.snap(), walPath(d.member())} {
		if isAnchored(dir) {
			dirs = append(dirs, d.relative(dir))
		}
	}
	if d.hasDedicatedWAL() {
		dirs = append(dirs, d.relative(d.wal()))
	}
	return dirs
}

// memberCanMove reports whether one rename of member takes only its data along.
func (d *Dir) memberCanMove() bool {
	member, _ := filepath.EvalSymlinks(d.member())
	wal, err := filepath.EvalSymlinks(d.wal())
	holdsWALDir := d.dedicatedWAL != "" && (within(d.wal(), d.member()) || err == nil && within(wal, member))
	return !holdsWALDir && d.home() == d.homes()[0] && !isAnchored(d.snap()) && !isAnchored(walPath(d.member()))
}

// relative names a directory in a way that holds wherever the data directory is mounted.
func (d *Dir) relative(path string) string {
	if path == "" {
		return ""
	}
	path, _ = filepath.Abs(path)
	root, _ := filepath.Abs(d.path)
	if name, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(name) {
		return name
	}
	return path
}

// resolve is the reverse of relative.
func (d *Dir) resolve(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(d.path, name)
}

// isAnchored reports whether a directory is a mount point, or is reached by a link.
func isAnchored(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && exists(dir) && (info.Mode()&fs.ModeSymlink != 0 || !sameMount(dir, filepath.Dir(dir)))
}

// sameMount reports whether a rename can move files between two directories.
func sameMount(a, b string) bool {
	first, _ := identify(a)
	second, _ := identify(b)
	// A bind mount has the device of its source. Renaming "." always fails, and
	// Linux says first of all if it would leave the mount.
	return first.device == second.device && !errors.Is(unix.Rename(a+"/.", b+"/."), unix.EXDEV)
}

// checkLinks fails if a link leads nowhere. The data behind it is absent, not lost.
func (d *Dir) checkLinks() error {
	return cmp.Or(checkLink(d.Database()), checkLink(walPath(d.member())), checkLink(filepath.Clean(d.wal())))
}

// checkLink looks at a path, and at the directories above it.
func checkLink(path string) error {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if target, err := os.Readlink(path); err == nil {
			return advice{fmt.Errorf("%s is a link to %s, which is missing: mount its volume, or create that directory if the volume is new", path, target)}
		}
	}
	return nil
}

// identity tells files apart, whatever their names. It is zero for a missing one.
type identity struct{ device, inode uint64 }

func identify(path string) (identity, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return identity{}, nil
	}
	return identity{device: uint64(stat.Dev), inode: stat.Ino}, err //nolint:unconvert // Dev is narrower on some systems
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// within reports whether path is dir or lies under it, going by their names.
func within(path, dir string) bool {
	path, _ = filepath.Abs(path)
	dir, _ = filepath.Abs(dir)
	return strings.HasPrefix(path+"/", dir+"/")
}
