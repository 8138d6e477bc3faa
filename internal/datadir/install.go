package datadir

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"

	"github.com/autoetcd/autoetcd/internal/durable"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// Found writes the first disk of an empty cluster, for the member id.
func (d *Dir) Found(id plan.ID, voters []plan.Member, record Record) error {
	return d.install(id, record, func(path string) error { return beginGeneration(path, voters) })
}

// Copy writes the disk of the member id from a snapshot, in etcd's format, that
// another member took after it had applied that seat.
func (d *Dir) Copy(id plan.ID, snapshot io.Reader, record Record) error {
	return d.install(id, record, func(path string) error { return receiveSnapshot(path, snapshot) })
}

// install prepares a whole member directory, and then renames it into place.
// etcd only ever sees a restart, so none of its bootstrap paths, which derive
// identities from flags, can run.
func (d *Dir) install(id plan.ID, record Record, source Source) error {
	if err := d.prepare(id, record, source); err != nil {
		return err
	}
	return d.FinishInstall()
}

// prepare writes the record last: it marks the directory as whole.
func (d *Dir) prepare(id plan.ID, record Record, source Source) (err error) {
	if err := errors.Join(d.hold(), d.clearNext()); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, d.clearNext())
		}
	}()
	path := dbPath(d.next())
	if err := durable.MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := source(path); err != nil {
		return err
	}
	db, err := readDatabase(path)
	if err != nil {
		return fmt.Errorf("the new database does not open: %w", err)
	}
	if !slices.ContainsFunc(db.members, func(m plan.Member) bool { return m.ID == id }) {
		return fmt.Errorf("the new database has no seat for member %s", id)
	}
	if err := createWAL(walPath(d.next()), db, id, record.Generation.ClusterID); err != nil {
		return err
	}
	return writeSideFile(filepath.Join(d.next(), recordFile), record)
}

// FinishInstall puts a prepared directory in place, if there is one. After a
// crash the old data may be set aside already, so there is no going back.
func (d *Dir) FinishInstall() error {
	if _, err := os.Stat(filepath.Join(d.next(), recordFile)); err != nil {
		return nil // Inspect reports a directory that cannot be read
	}
	if err := d.vacateMember(); err != nil {
		return err
	}
	if err := durable.Rename(d.next(), d.member()); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(d.member(), promiseFile))
}

// clearNext removes what an interrupted install left, but not the promise.
func (d *Dir) clearNext() error {
	entries, err := readDir(d.next())
	for _, entry := range entries {
		if entry.Name() != promiseFile {
			err = errors.Join(err, os.RemoveAll(filepath.Join(d.next(), entry.Name())))
		}
	}
	return err
}

// vacateMember makes room for the new member directory. Whatever is still in
// the old one is kept.
func (d *Dir) vacateMember() error {
	entries, err := readDir(d.member())
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return os.RemoveAll(d.member())
	}
	return d.SetAside("newer data took its place")
}

// PlaceWAL moves the WAL to --wal-dir, if one is given and it is not there yet.
func (d *Dir) PlaceWAL() error {
	if filepath.Clean(d.wal()) == walPath(d.member()) {
		return nil
	}
	return moveWAL(walPath(d.member()), d.wal())
}

// receiveSnapshot stores a database that is followed by its SHA-256.
func receiveSnapshot(path string, snapshot io.Reader) error {
	if err := durable.WriteFile(path, snapshot); err != nil {
		return err
	}
	size, err := checkSnapshot(path)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Truncate(size), f.Sync(), f.Close())
}

// checkSnapshot returns the size of the database, if the SHA-256 that follows it is right.
func checkSnapshot(path string) (size int64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	size = max(0, info.Size()-sha256.Size)
	hash := sha256.New()
	if _, err := io.CopyN(hash, f, size); err != nil {
		return 0, err
	}
	if sum, err := io.ReadAll(f); err != nil || !bytes.Equal(sum, hash.Sum(nil)) {
		return 0, errors.Join(errors.New("the snapshot is cut short or does not match its checksum"), err)
	}
	return size, nil
}

// beginGeneration gives a database, which it creates if need be, a new
// membership at the start of a new Raft log.
func beginGeneration(path string, voters []plan.Member) error {
	return editDatabase(path, func(be backend.Backend) error {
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
