package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const replacedReason = "newer data took its place"

// Create writes the first disk of an empty cluster, for the member id.
func (d *Dir) Create(id model.ID, voters []model.Member, record model.Record) error {
	return d.install(id, record, func(path string) error { return beginGeneration(path, voters) })
}

// Copy writes the disk of the member id from a snapshot, in etcd's format, that
// another member took after it had applied the addition of that member.
func (d *Dir) Copy(id model.ID, snapshot io.Reader, record model.Record) error {
	return d.install(id, record, func(path string) error { return receiveSnapshot(path, snapshot) })
}

// Join writes the disk of a member that has received nothing yet, as etcd's own start
// with --initial-cluster-state=existing does. It learns of its peers when they call it.
func (d *Dir) Join(id model.ID, record model.Record) error {
	return d.install(id, record, func(path string) error {
		return dbfile.Edit(path, func(be backend.Backend) error {
			schema.NewMembershipBackend(zap.NewNop(), be).MustCreateBackendBuckets()
			return nil
		})
	})
}

// install prepares a whole member directory, and then moves it into place.
// etcd only ever sees a restart, so none of its bootstrap paths, which derive
// identities from flags, can run.
func (d *Dir) install(id model.ID, record model.Record, source Source) error {
	if err := cmp.Or(d.hold(), d.checkUnchanged()); err != nil {
		return err
	}
	if err := d.checkNoIntent(); err != nil {
		return err
	}
	prepared := preparedIn(d.home())
	err := d.prepare(prepared, id, record, source)
	if err == nil {
		err = d.replace(prepared, replacedReason)
	}
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		err = d.explain(err) // other errors may be the source's, such as the network's
	}
	_ = d.tidy() // leftovers only take room
	return err
}

func (d *Dir) prepare(dir string, id model.ID, record model.Record, source Source) error {
	if err := errors.Join(files.Remove(dir), d.clearNext(), removeFiles(d.wal(), isSpare)); err != nil {
		return err
	}
	path := dbPath(dir)
	if err := files.MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := source(path); err != nil {
		return err
	}
	db, err := readDatabase(path)
	if err != nil {
		return fmt.Errorf("the new database does not open: %w", err)
	}
	if !db.empty() && !slices.ContainsFunc(db.members, func(m model.Member) bool { return m.ID == id }) {
		return fmt.Errorf("the new database does not list member %s", id)
	}
	if err := errors.Join(files.SyncDir(filepath.Dir(path)), createWAL(walPath(dir), db, id, record.Generation.ClusterID)); err != nil {
		return err
	}
	return writeDocument(filepath.Join(dir, recordFile), record)
}

// replace sets the inspected data aside, and moves in a prepared directory, if one is given.
func (d *Dir) replace(prepared, reason string) error {
	if err := cmp.Or(d.checkUnchanged(), d.checkNoIntent()); err != nil {
		return err
	}
	_, stray, err := d.findWALs()
	if err != nil {
		return err
	}
	if err := removeFiles(d.wal(), isSpare); err != nil {
		return err
	}
	if err := d.checkRoomToMove(prepared); err != nil {
		return err
	}
	return d.begin(intent{Member: true, Stray: d.relative(stray), Prepared: d.relative(prepared)}, reason)
}

func (d *Dir) checkNoIntent() error {
	for _, home := range d.homes() {
		if path := filepath.Join(home, intentFile); exists(path) {
			return fmt.Errorf("the move of data that %s records has to finish first", path)
		}
	}
	return nil
}

// finishWithoutIntent takes over an install from a release that wrote none. That
// may have moved a part of the old WAL from --wal-dir to member/wal.
func (d *Dir) finishWithoutIntent(prepared string) error {
	_, stray, err := d.findWALs()
	if err != nil {
		return err
	}
	if continues(d.wal(), walPath(d.member())) {
		stray = ""
	}
	return d.begin(intent{Member: true, Stray: d.relative(stray), Prepared: d.relative(prepared)}, replacedReason)
}

// clearNext removes what such a release had half prepared beside the promise.
func (d *Dir) clearNext() error {
	next := filepath.Join(d.homes()[0], "next")
	return errors.Join(files.Remove(snapPath(next)), files.Remove(walPath(next)))
}

// receiveSnapshot stores a database that is followed by its SHA-256.
func receiveSnapshot(path string, snapshot io.Reader) error {
	if err := files.WriteFile(path, snapshot); err != nil {
		return err
	}
	return dbfile.CutHash(path)
}

// beginGeneration gives a database, which it creates if need be, a new
// membership at the start of a new Raft log.
func beginGeneration(path string, voters []model.Member) error {
	return dbfile.Edit(path, func(be backend.Backend) error {
		members := schema.NewMembershipBackend(zap.NewNop(), be)
		members.MustCreateBackendBuckets()
		be.ForceCommit()
		if err := members.TrimMembershipFromBackend(); err != nil {
			return err
		}
		for _, m := range voters {
			members.MustSaveMemberToBackend(EtcdMember(m))
		}
		tx := be.BatchTx()
		tx.LockOutsideApply()
		defer tx.Unlock()
		schema.UnsafeCreateMetaBucket(tx)
		schema.UnsafeUpdateConsistentIndexForce(tx, 1, 1)
		schema.MustUnsafeSaveConfStateToBackend(zap.NewNop(), tx, confState(voters))
		return nil
	})
}
