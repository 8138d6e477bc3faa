package datadir

import (
	"path/filepath"

	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

// Source writes, at path, the database that a new generation starts from.
type Source = func(path string) error

// Rebuild writes the first disk of a generation that follows earlier ones, whose
// revisions reached highest. The data in place is set aside only once that is whole.
func (d *Dir) Rebuild(id model.ID, voters []model.Member, record model.Record, source Source, highest int64) error {
	return d.install(id, record, func(path string) error {
		if err := source(path); err != nil {
			return err
		}
		if err := beginGeneration(path, voters); err != nil {
			return err
		}
		db, err := readDatabase(path)
		if err != nil {
			return err
		}
		return jumpRevision(path, max(highest, db.revision)+model.RevisionJump)
	})
}

// FromNothing is the source of an empty cluster.
func FromNothing(string) error { return nil }

// FromDisk is the data in place, with every entry of its WAL applied. Those that
// this member did not know to be committed may have been acknowledged by another.
func (d *Dir) FromDisk(path string) error {
	walDir, err := d.findWAL()
	if err != nil {
		return err
	}
	log, err := readWAL(walDir)
	if err != nil {
		return err
	}
	if err := copyFile(dbPath(d.member()), path); err != nil {
		return err
	}
	return applyLog(path, log.entries)
}

// Scratch is a place on the data's disk for large files that may be lost.
func (d *Dir) Scratch() string { return filepath.Join(d.home(), "scratch") }

// jumpRevision marks all history as compacted at a revision that etcd then
// continues from, so that every watcher and cache has to list again.
func jumpRevision(path string, revision int64) error {
	return dbfile.Edit(path, func(be backend.Backend) error {
		tx := be.BatchTx()
		tx.LockOutsideApply()
		defer tx.Unlock()
		mvcc.UnsafeSetScheduledCompact(tx, revision)
		// Alarms name members of the old generation.
		tx.UnsafeDeleteBucket(schema.Alarm)
		return nil
	})
}
