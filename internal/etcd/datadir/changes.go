package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// reopenTimeout is how long etcd may take to open a database that it has renamed into place.
const reopenTimeout = 2 * time.Second

// ErrChanged means that the data is no longer what the caller has judged.
var ErrChanged = errors.New("has changed since it was inspected")

// fileState says which directories and files were in place at one moment.
type fileState struct {
	data, member, snap, wal, db identity
	// tail is the newest WAL segment.
	tail     identity
	tailName string
	// content is a fingerprint of etcd's files; empty once they are expected to change.
	content string
	err     error
}

func (d *Dir) fileState(withContent bool) (s fileState) {
	see := func(path string) identity {
		id, err := identify(path)
		s.err = errors.Join(s.err, err)
		return id
	}
	s.data, s.member, s.snap, s.wal, s.db = see(d.path), see(d.member()), see(d.snap()), see(d.wal()), see(d.Database())
	if s.wal != (identity{}) {
		segments, err := walSegments(d.wal())
		if s.err = errors.Join(s.err, err); len(segments) > 0 {
			s.tailName = slices.Max(segments)
			s.tail = see(filepath.Join(d.wal(), s.tailName))
		}
	}
	if withContent {
		s.content = fingerprintOf(d.etcdFiles())
	}
	return s
}

func (s fileState) sameDirectories(other fileState) bool {
	return s.data == other.data && s.member == other.member && s.snap == other.snap && s.wal == other.wal
}

func (d *Dir) remember(s fileState) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.seen, d.unlockedSince = s, time.Time{}
}

func (d *Dir) lastSeen() fileState {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.seen
}

// checkUnchanged fails if a volume has come or gone, or files have, since the last inspection.
func (d *Dir) checkUnchanged() error {
	if err := d.checkLinks(); err != nil {
		return err
	}
	seen := d.lastSeen()
	now := d.fileState(seen.content != "")
	if now.err != nil {
		return d.explain(now.err)
	}
	if !now.sameDirectories(seen) || now.content != seen.content {
		return d.changed()
	}
	return nil
}

func (d *Dir) changed() error {
	return advice{fmt.Errorf("data directory %s %w, so it was left as it is", d.path, ErrChanged)}
}

// Vanished reports whether the files that etcd started on have been deleted,
// hidden or replaced. A disk that cannot be read proves none of these.
func (d *Dir) Vanished() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := d.fileState(false)
	switch {
	case now.err != nil:
		return false
	case !now.sameDirectories(d.seen), now.db == identity{}, now.tailName == "", now.tailName < d.seen.tailName:
		return true
	case now.tailName == d.seen.tailName && now.tail != d.seen.tail:
		return true
	}
	d.seen.tail, d.seen.tailName = now.tail, now.tailName
	// A defrag and a Raft snapshot replace the database too, but etcd then locks the new one.
	if now.db == d.seen.db || !isUnlocked(d.Database()) {
		d.seen.db, d.unlockedSince = now.db, time.Time{}
		return false
	}
	if d.unlockedSince.IsZero() {
		d.unlockedSince = time.Now()
	}
	return time.Since(d.unlockedSince) > reopenTimeout
}

func isUnlocked(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
}

// takeFingerprint spares a waiting host from reading its whole WAL again and again.
func (d *Dir) takeFingerprint() string {
	paths := append(d.etcdFiles(), d.member(), d.snap(), d.wal(), walPath(d.member()), filepath.Join(d.member(), recordFile))
	return fingerprintOf(append(paths, d.promises()...))
}

func (d *Dir) etcdFiles() []string {
	paths := []string{d.Database()}
	for _, dir := range slices.Compact([]string{d.wal(), walPath(d.member())}) {
		segments, _ := walSegments(dir)
		for _, name := range segments {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func fingerprintOf(paths []string) string {
	var fingerprint strings.Builder
	for _, path := range paths {
		var stat unix.Stat_t
		err := unix.Stat(path, &stat)
		fmt.Fprintln(&fingerprint, err, stat.Dev, stat.Ino, stat.Size, stat.Ctim)
	}
	return fingerprint.String()
}
