package datadir

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

// PlaceWAL readies the inspected data for a start of etcd. It moves the WAL to
// --wal-dir if it is not there yet, and sets aside any other that is.
func (d *Dir) PlaceWAL() error {
	if err := d.checkUnchanged(); err != nil {
		return err
	}
	dir, stray, err := d.findWALs()
	if err == nil && stray == d.wal() {
		err = d.begin(intent{Stray: d.relative(stray)}, "this WAL in --wal-dir was not that of the database")
	}
	if err == nil && dir != "" && dir != d.wal() {
		err = d.placeOwnWAL()
	}
	d.remember(d.fileState(false))
	return d.explain(err)
}

// placeOwnWAL copies every segment before it removes one, so a whole WAL always exists.
func (d *Dir) placeOwnWAL() error {
	own := walPath(d.member())
	if err := copyFiles(own, d.wal(), isSegment); err != nil {
		return err
	}
	return removeFiles(own, isSegment)
}

// finishPlacingWAL completes a move to --wal-dir, which the segments themselves show.
func (d *Dir) finishPlacingWAL() error {
	if d.hasDedicatedWAL() && d.takeFingerprint() != d.fingerprint && continues(walPath(d.member()), d.wal()) {
		return d.placeOwnWAL()
	}
	return nil
}

// continues reports whether the segments in later carry on from those in
// earlier: none is missing between them, and those in both are the same.
func continues(later, earlier string) bool {
	head, _ := walSegments(earlier)
	tail, _ := walSegments(later)
	if len(head) == 0 || len(tail) == 0 {
		return false
	}
	last := head[len(head)-1]
	if !slices.Contains(tail, last) && sequenceOf(tail[0]) != sequenceOf(last)+1 {
		return false
	}
	return !slices.ContainsFunc(tail, func(name string) bool {
		if !slices.Contains(head, name) {
			return false
		}
		same, _ := sameContent(filepath.Join(later, name), filepath.Join(earlier, name))
		return !same
	})
}

func sequenceOf(segment string) uint64 {
	digits, _, _ := strings.Cut(segment, "-")
	sequence, _ := strconv.ParseUint(digits, 16, 64)
	return sequence
}

// findWAL returns the directory that has the database's WAL, or "".
func (d *Dir) findWAL() (string, error) {
	dir, _, err := d.findWALs()
	return dir, err
}

// findWALs also returns the other directory, if both member/wal and --wal-dir hold a WAL.
func (d *Dir) findWALs() (dir, stray string, err error) {
	dirs := []string{d.wal()}
	if d.hasDedicatedWAL() {
		dirs = append(dirs, walPath(d.member()))
	}
	var held []string
	for _, dir := range dirs {
		segments, err := walSegments(dir)
		if err != nil {
			return "", "", err
		}
		if len(segments) > 0 {
			held = append(held, dir)
		}
	}
	if len(held) < 2 {
		return strings.Join(held, ""), "", nil
	}
	db, dbErr := readDatabase(d.Database())
	dedicated, dedicatedErr := readWAL(held[0])
	own, ownErr := readWAL(held[1])
	for _, err := range []error{dedicatedErr, ownErr} {
		if dbfile.IsAccessError(err) {
			return "", "", err
		}
	}
	if dbErr == nil && prefersOwn(db, own, dedicated) {
		slices.Reverse(held)
	}
	return held[0], held[1], nil
}

// prefersOwn chooses member/wal if it was written with the database and has never
// run, as etcdutl leaves it, or if only it fits. Otherwise etcd would read --wal-dir.
func prefersOwn(db database, own, dedicated raftLog) bool {
	fits := func(log raftLog) bool { return db.knows(log.memberID) && log.lastIndex >= db.index }
	return fits(own) && (len(own.entries) == 0 && own.lastIndex == db.index || !fits(dedicated))
}

// checkWALBelongs refuses a WAL, on a volume of its own, that both our record and the database disown.
func (d *Dir) checkWALBelongs(contents model.Contents, record *model.Record) error {
	theirs := contents.Record.Generation.ClusterID
	if record == nil || record.Left || contents.Disk != model.Intact || record.Generation.ClusterID == theirs ||
		(database{members: contents.Members, removed: contents.Removed}).knows(contents.ID) || !d.hasDedicatedWAL() && !isAnchored(d.wal()) {
		return nil
	}
	return advice{fmt.Errorf("the WAL in %s is of cluster ID %s, but the database in %s is of %s: mount the volume that has its WAL, or move this one away",
		d.wal(), theirs, d.member(), record.Generation.ClusterID)}
}
