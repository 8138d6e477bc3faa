package datadir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/autoetcd/autoetcd/internal/durable"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// Source writes, at path, the database that a new generation starts from.
type Source func(path string) error

// Rebuild writes the first disk of a generation that follows earlier ones, whose
// revisions reached highest. The data in place is set aside only once that is whole.
func (d *Dir) Rebuild(id plan.ID, voters []plan.Member, record Record, source Source, highest int64) error {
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
		return jumpRevision(path, max(highest, db.revision)+plan.RevisionJump)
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

// FromUpload is the snapshot that ReceiveUpload stored.
func (d *Dir) FromUpload(path string) error { return copyFile(d.upload(), path) }

// ReceiveUpload stores an operator's snapshot, and returns its revision. It may
// be called while etcd runs.
func (d *Dir) ReceiveUpload(snapshot io.Reader) (revision int64, err error) {
	if err := durable.MakeDir(filepath.Dir(d.upload())); err != nil {
		return 0, err
	}
	if err := receiveSnapshot(d.upload(), snapshot); err != nil {
		return 0, errors.Join(err, d.DropUpload())
	}
	db, err := readDatabase(d.upload())
	if err != nil {
		return 0, errors.Join(fmt.Errorf("the snapshot is not an etcd database: %w", err), d.DropUpload())
	}
	return max(1, db.revision), nil
}

// DropUpload frees the space of an operator's snapshot, who still has the original.
func (d *Dir) DropUpload() error { return os.RemoveAll(d.upload()) }

// Scratch is a place on the data's disk for large files that may be lost.
func (d *Dir) Scratch() string { return filepath.Join(d.path, "autoetcd", "scratch") }

func (d *Dir) upload() string { return filepath.Join(d.path, "autoetcd", "upload.db") }

// jumpRevision marks all history as compacted at a revision that etcd then
// continues from, so that every watcher and cache has to list again.
func jumpRevision(path string, revision int64) error {
	return editDatabase(path, func(be backend.Backend) error {
		tx := be.BatchTx()
		tx.LockOutsideApply()
		defer tx.Unlock()
		mvcc.UnsafeSetScheduledCompact(tx, revision)
		// Alarms name members of the old generation.
		tx.UnsafeDeleteBucket(schema.Alarm)
		return nil
	})
}

// editDatabase opens a database that no etcd is using, and creates it if need be.
func editDatabase(path string, edit func(backend.Backend) error) (err error) {
	defer recoverAs(&err)
	be := backend.NewDefaultBackend(zap.NewNop().WithOptions(zap.WithFatalHook(zapcore.WriteThenPanic)), path)
	defer func() { err = errors.Join(err, be.Close()) }()
	return edit(be)
}
