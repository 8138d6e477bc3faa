package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/storage/wal"
	"golang.org/x/sys/unix"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// smallFiles is room for our records, and for the pages of etcd's first commits.
const smallFiles = 1 << 20

// volume is the file system that holds a directory.
type volume struct {
	dir    string
	device uint64
	free   int64
}

// volumeOf goes by the nearest parent of a directory that does not exist yet.
func volumeOf(dir string) (volume, error) {
	free, err := files.FreeSpace(dir)
	if errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		return volumeOf(filepath.Dir(dir))
	}
	id, idErr := identify(dir)
	return volume{dir: dir, device: id.device, free: free}, errors.Join(err, idErr)
}

// part is the database's files or the WAL's, which may lie away from home.
type part struct {
	volume
	bytes int64
	// copied means that no rename reaches it from home.
	copied bool
}

// usage is where the data lies, and how large its parts are.
type usage struct {
	home      volume
	snap, wal part
}

// fits is the largest database that an install has room for. It prepares the
// database and one WAL segment at home, moves the old files there, and then
// moves the new ones out.
func (u usage) fits() int64 {
	segment := wal.SegmentSizeBytes
	left := map[uint64]int64{u.snap.device: u.snap.free, u.wal.device: u.wal.free, u.home.device: u.home.free}
	left[u.home.device] -= segment + u.inflow()
	for _, p := range []part{u.snap, u.wal} {
		if p.device != u.home.device {
			left[p.device] += p.bytes
		}
	}
	if u.wal.device != u.home.device {
		if left[u.wal.device] -= segment; left[u.wal.device] < 0 {
			return left[u.wal.device]
		}
	}
	fits := min(left[u.home.device], left[u.snap.device])
	// Between two mounts of one file system, a file exists twice for a moment.
	if u.wal.copied && u.wal.device == u.home.device {
		fits -= segment
	}
	if u.snap.copied && u.snap.device == u.home.device {
		fits = min(fits-u.snap.bytes, fits/2)
	}
	return fits - smallFiles
}

// inflow is how much of the present data comes from other volumes when it is set aside.
func (u usage) inflow() (bytes int64) {
	for _, p := range []part{u.snap, u.wal} {
		if p.device != u.home.device {
			bytes += p.bytes
		}
	}
	return bytes
}

func (u usage) freeing(device uint64, bytes int64) usage {
	for _, v := range []*volume{&u.home, &u.snap.volume, &u.wal.volume} {
		if v.device == device {
			v.free += bytes
		}
	}
	return u
}

func (d *Dir) usage() (usage, error) {
	home, err := volumeOf(d.home())
	partIn := func(dir string, wanted func(string) bool) part {
		v, volumeErr := volumeOf(dir)
		err = errors.Join(err, volumeErr)
		return part{volume: v, bytes: sizeIn(dir, wanted), copied: !sameMount(v.dir, home.dir)}
	}
	u := usage{home: home, snap: partIn(d.snap(), isSnap), wal: partIn(d.wal(), isWAL)}
	return u, err
}

// checkRoomToMove refuses a move between volumes that would stop half-way.
func (d *Dir) checkRoomToMove(prepared string) error {
	u, err := d.usage()
	if err != nil || !u.snap.copied && !u.wal.copied {
		return err
	}
	lack := u.inflow() - u.home.free
	if prepared != "" {
		u = u.freeing(u.home.device, sizeOf(prepared))
		lack = sizeIn(snapPath(prepared), isSnap) - u.fits() - smallFiles
	}
	if lack > 0 {
		return fmt.Errorf("moving data between its volumes takes %d MiB more: %w", lack>>20+1, unix.ENOSPC)
	}
	return nil
}

// Room measures the disks. The next WAL segment, which a running etcd keeps at
// hand, counts as taken: the etcd that follows takes one too.
func (d *Dir) Room() (model.Room, error) {
	u, err := d.usage()
	if err != nil {
		return model.Room{}, err
	}
	room := model.Room{WALFree: u.wal.free, Full: min(u.wal.free, u.snap.free) < smallFiles, Aside: d.asideBytes()}
	if atRest := d.lastSeen().content != ""; atRest {
		u = u.freeing(u.wal.device, sizeIn(d.wal(), isSpare))
	}
	room.Fits = u.fits()
	if info, err := os.Stat(d.Database()); err == nil {
		room.Database = info.Size()
	}
	return room, nil
}

// FreeRoom is the space that Adopt could use.
func (d *Dir) FreeRoom() (int64, error) {
	home, err := volumeOf(d.home())
	return home.free + sizeOf(d.partialCopy()), err
}

// sizeIn adds up some of the files that lie directly in a directory.
func sizeIn(dir string, wanted func(name string) bool) (size int64) {
	names, _ := filesIn(dir, wanted)
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			size += info.Size()
		}
	}
	return size
}

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
