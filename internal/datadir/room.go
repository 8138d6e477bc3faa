package datadir

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/storage/wal"
	"golang.org/x/sys/unix"

	"github.com/autoetcd/autoetcd/internal/plan"
)

// smallFiles is room for our records, and for the pages of etcd's first commits.
const smallFiles = 1 << 20

// volume is the file system that holds a directory.
type volume struct {
	device uint64
	free   int64
}

// volumeOf goes by the nearest parent of a directory that does not exist yet.
func volumeOf(dir string) (volume, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	if errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		return volumeOf(filepath.Dir(dir))
	}
	id, idErr := identify(dir)
	return volume{device: id.device, free: int64(stat.Bavail * uint64(stat.Bsize))}, errors.Join(err, idErr)
}

// usage is where the data lies, and how large its parts are.
type usage struct {
	home, snap, wal     volume
	snapBytes, walBytes int64
}

// fits is the largest database that an install has room for. It prepares the
// database and one WAL segment at home, moves the old files there, and then
// moves the new ones out.
func (u usage) fits() int64 {
	atHome := u.home.free - wal.SegmentSizeBytes - smallFiles
	left := map[uint64]int64{u.snap.device: u.snap.free, u.wal.device: u.wal.free}
	if u.snap.device != u.home.device {
		atHome -= u.snapBytes
		left[u.snap.device] += u.snapBytes - smallFiles
	}
	forWAL := int64(math.MaxInt64)
	if u.wal.device != u.home.device {
		atHome -= u.walBytes
		left[u.wal.device] += u.walBytes - wal.SegmentSizeBytes
		forWAL = left[u.wal.device]
	}
	switch {
	case forWAL < 0:
		return min(atHome, forWAL)
	case u.snap.device != u.home.device:
		return min(atHome, left[u.snap.device])
	}
	return atHome
}

// Room measures the disks. The next WAL segment, which a running etcd keeps at
// hand, counts as taken: the etcd that follows takes one too.
func (d *Dir) Room() (plan.Room, error) {
	home, homeErr := volumeOf(d.home())
	snap, snapErr := volumeOf(d.snap())
	log, walErr := volumeOf(d.wal())
	if err := errors.Join(homeErr, snapErr, walErr); err != nil {
		return plan.Room{}, err
	}
	u := usage{home: home, snap: snap, wal: log, snapBytes: sizeIn(d.snap(), anyFile), walBytes: sizeIn(d.wal(), isWAL)}
	room := plan.Room{Fits: u.fits(), WALFree: log.free, Aside: d.asideBytes()}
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
