package datadir

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

// Inspect reads the directory and changes nothing in it. An error means that it
// cannot be judged: unreadable is never blank. etcd must not be running on it.
func (d *Dir) Inspect() (model.Contents, error) {
	if err := d.hold(); err != nil {
		return model.Contents{}, err
	}
	if err := cmp.Or(d.checkLinks(), d.checkNoIntent()); err != nil {
		return model.Contents{}, err
	}
	seen, fingerprint := d.fileState(true), d.takeFingerprint()
	if fingerprint != d.fingerprint {
		contents, err := d.inspect()
		if err != nil {
			return model.Contents{}, d.explain(err)
		}
		d.inspected, d.fingerprint = contents, fingerprint
	}
	d.remember(seen)
	return d.inspected, nil
}

func (d *Dir) inspect() (model.Contents, error) {
	contents, err := d.inspectEtcd()
	if err != nil {
		return model.Contents{}, err
	}
	record, err := readDocument[model.Record](filepath.Join(d.member(), recordFile))
	if err != nil {
		return model.Contents{}, err
	}
	if err := d.checkWALBelongs(contents, record); err != nil {
		return model.Contents{}, err
	}
	// A record of another cluster ID is left over from data that was replaced by hand.
	clusterID := contents.Record.Generation.ClusterID
	switch {
	case record == nil:
	case record.Left:
		contents.Record, contents.Disk = *record, model.Retired
	case record.Generation.ClusterID == clusterID, contents.Disk == model.Damaged && clusterID == 0:
		contents.Record = *record
	}

	if contents.Disk == model.Intact {
		if contents.Stock, err = d.inspectStock(contents); err != nil {
			return model.Contents{}, err
		}
		// Old etcd kept the true membership elsewhere than in its database.
		if contents.Stock.Members != nil {
			contents.Members, contents.Removed = contents.Stock.Members, contents.Stock.Removed
		}
	}
	for _, path := range d.promises() {
		promise, err := readDocument[model.Promise](path)
		if err != nil {
			return model.Contents{}, err
		}
		if promise != nil && promise.Valid() {
			contents.Promise = promise
		}
	}
	return contents, nil
}

func (d *Dir) inspectEtcd() (model.Contents, error) {
	walDir, err := d.findWAL()
	if err != nil {
		return model.Contents{}, err
	}
	db, dbErr := readDatabase(dbPath(d.member()))
	noDB := errors.Is(dbErr, fs.ErrNotExist)
	if !noDB && dbfile.IsAccessError(dbErr) {
		return model.Contents{}, dbErr
	}
	if walDir == "" {
		// etcd creates its database before it knows whether it may start.
		if noDB || dbErr == nil && db.empty() {
			return model.Contents{Disk: model.Blank}, nil
		}
		return model.Contents{Disk: model.Damaged, Damage: "the database has no WAL", Members: db.members, Auth: db.auth}, nil
	}
	log, walErr := readWAL(walDir)
	if dbfile.IsAccessError(walErr) {
		return model.Contents{}, walErr
	}

	contents := model.Contents{
		Disk: model.Intact, ID: log.memberID, Members: db.members, Removed: db.removed,
		Record:   model.Record{Generation: model.Generation{ClusterID: log.clusterID}},
		Position: model.Position{Term: log.lastTerm, Index: log.lastIndex, Revision: db.revision},
		LogIsCut: log.lastIndex < db.index, Auth: db.auth,
	}
	switch {
	case noDB:
		contents.Disk, contents.Damage = model.Damaged, "the WAL has no database"
	case dbErr != nil:
		contents.Disk, contents.Damage = model.Damaged, "the database does not open: "+dbErr.Error()
	case walErr != nil:
		contents.Disk, contents.Damage = model.Damaged, "the WAL does not open: "+walErr.Error()
	case contents.ID == 0:
		contents.Disk, contents.Damage = model.Damaged, "the WAL is empty"
	case contents.LogIsCut && len(db.members) == 1:
		// With others, a power cut can leave it so, and the leader sends the rest again.
		contents.Disk, contents.Damage = model.Damaged, "the WAL ends before the database does"
	}
	return contents, nil
}
