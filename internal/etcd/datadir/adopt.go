package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

// workingRoom is what etcd needs beside the copy: two segments of its WAL.
const workingRoom = 128 << 20

// inspectStock is called for an intact directory, once its record has been read.
func (d *Dir) inspectStock(contents model.Contents) (model.StockDisk, error) {
	if contents.Record.Generation.Lineage != "" {
		return model.StockDisk{}, nil
	}
	pending := contents.Record.Cluster == ""
	// The copy is made once the v2 store has been found empty. After that, the
	// requests that emptied it may be gone from the log.
	uncopied := pending && !d.hasCopy(contents)
	stock, err := d.describeStock(pending, uncopied)
	switch {
	case dbfile.IsAccessError(err) && !errors.Is(err, fs.ErrNotExist):
		return model.StockDisk{}, err
	case err != nil && pending:
		return model.StockDisk{Stock: model.Stock{Pending: true, Problem: err.Error()}}, nil
	case err != nil:
		return model.StockDisk{}, nil // etcd 3.7 has been at work here, and is the judge
	}
	if uncopied {
		walDir, err := d.findWAL()
		stock.Room = sizeIn(d.snap(), isSnap) + sizeIn(walDir, isWAL) + workingRoom
		return stock, err
	}
	return stock, nil
}

func (d *Dir) describeStock(pending, uncopied bool) (model.StockDisk, error) {
	data, err := d.readStock(!pending)
	if err != nil {
		return model.StockDisk{}, err
	}
	committed, err := data.raftMembers.after(data.between(data.applied, data.commit))
	if err != nil {
		return model.StockDisk{}, err
	}
	proposed, err := committed.after(data.between(data.commit, data.lastIndex))
	if err != nil {
		return model.StockDisk{}, err
	}
	stock := model.StockDisk{Members: committed.list(), Removed: committed.removed}
	stock.Pending, stock.Version, stock.Peers = pending, data.version, committed.list()
	for _, m := range proposed.list() {
		if !slices.ContainsFunc(stock.Members, func(known model.Member) bool { return known.ID == m.ID }) {
			stock.Peers = append(stock.Peers, m)
		}
	}
	if uncopied && model.OlderThan(data.version, 7) { // a 3.7 cluster has no v2 store left to lose
		stock.V2Keys, err = data.v2Keys()
	}
	return stock, err
}

// Adopt keeps a copy of stock data, and then makes it fit for etcd 3.7. Each
// step is atomic and can be repeated; the record comes last.
func (d *Dir) Adopt(cluster string) error {
	contents, err := d.Inspect()
	if err != nil || !contents.Stock.Pending {
		return err
	}
	if len(contents.Stock.V2Keys) > 0 {
		return errors.New("the directory holds v2 keys, which adoption would drop")
	}
	data, err := d.readStock(false)
	if err != nil {
		return err
	}
	if !d.hasCopy(contents) {
		if err := d.keepCopy(data.walDir, copyReason(contents)); err != nil {
			return fmt.Errorf("copying %s: %w", d.member(), err)
		}
	}
	if err := data.convertDatabase(dbPath(d.member())); err != nil {
		return err
	}
	if err := data.emptyV2Entries(); err != nil {
		return err
	}
	return d.SaveRecord(model.Record{Cluster: cluster, Generation: contents.Record.Generation})
}

// copyReason tells one state of the data from another, and conversion does not change it.
func copyReason(c model.Contents) string {
	return fmt.Sprintf("a copy of member %s as stock etcd left it, at revision %d and log index %d", c.ID, c.Position.Revision, c.Position.Index)
}

func (d *Dir) hasCopy(contents model.Contents) bool {
	return slices.ContainsFunc(d.ListAside(), func(aside Aside) bool {
		_, err := os.Stat(dbPath(filepath.Join(aside.Path, "member")))
		return err == nil && aside.Reason == copyReason(contents)
	})
}

// keepCopy copies etcd's files, as they are, to the set-aside data.
func (d *Dir) keepCopy(walDir, reason string) error {
	return d.keep(reason, func(place string) error {
		member := filepath.Join(place, "member")
		if err := copyFiles(d.snap(), snapPath(member), isSnap); err != nil {
			return err
		}
		return copyFiles(walDir, walPath(member), isWAL)
	})
}
