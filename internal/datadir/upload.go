package datadir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/autoetcd/autoetcd/internal/durable"
)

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

func (d *Dir) upload() string { return filepath.Join(d.path, "autoetcd", "upload.db") }
