package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	// formatVersion is in each of our JSON files. docs/formats.md describes them.
	formatVersion = 1
	maxDocument   = 1 << 20

	recordFile  = "autoetcd.json"
	promiseFile = "promise.json"
)

type document[T any] struct {
	Version int `json:"version"`
	Body    *T  `json:"body"`
}

// SaveRecord replaces the record of the inspected data. Only a blank host that
// is retired has a record without data.
func (d *Dir) SaveRecord(record model.Record) error {
	if err := d.checkLinks(); err != nil {
		return err
	}
	seen, now := d.lastSeen(), d.fileState(false)
	if now.err != nil {
		return d.explain(now.err)
	}
	if now.data != seen.data || now.member != seen.member || now.snap != seen.snap || !exists(d.member()) && !record.Left {
		return d.changed()
	}
	return d.explain(writeDocument(filepath.Join(d.member(), recordFile), record))
}

// SavePromise binds this host, with the inspected data, to a bootstrap. Installing
// new data clears the promise, so a crash cannot let it be used twice.
func (d *Dir) SavePromise(promise model.Promise) error {
	if err := d.checkUnchanged(); err != nil {
		return err
	}
	return d.explain(writeDocument(promiseIn(d.home()), promise))
}

// DropPromise aborts this host's part in a bootstrap.
func (d *Dir) DropPromise() error { return d.explain(errors.Join(d.clearPromise(), d.clearNext())) }

func (d *Dir) clearPromise() (err error) {
	for _, path := range d.promises() {
		err = errors.Join(err, files.Remove(path))
	}
	return err
}

func promiseIn(home string) string { return filepath.Join(home, "next", promiseFile) }

// promises are the places of a promise. The later one counts.
func (d *Dir) promises() []string { return []string{promiseIn(d.homes()[0]), promiseIn(d.homes()[1])} }

func writeDocument[T any](path string, body T) error {
	text, err := json.MarshalIndent(document[T]{Version: formatVersion, Body: &body}, "", "  ")
	if err != nil {
		return err
	}
	if err := files.MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	return writeBytes(path, append(text, '\n'))
}

// readDocument returns nil for a file that is missing or garbled: unknown.
func readDocument[T any](path string) (*T, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var doc document[T]
	switch err := files.ReadVersioned(f, maxDocument, formatVersion, &doc); {
	case errors.Is(err, files.ErrMalformed):
		return nil, nil
	case errors.Is(err, files.ErrNewerFormat):
		return nil, fmt.Errorf("%s %w: run that release or a later one", path, err)
	default:
		return doc.Body, err
	}
}

// readList is readDocument for a list, which is empty if it is unknown.
func readList[T any](path string) ([]T, error) {
	list, err := readDocument[[]T](path)
	if list == nil {
		return nil, err
	}
	return *list, nil
}
