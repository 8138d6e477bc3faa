package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/autoetcd/autoetcd/internal/durable"
	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	// formatVersion is in every side file. docs/formats.md describes them.
	formatVersion = 1
	maxSideFile   = 1 << 20

	recordFile  = "autoetcd.json"
	promiseFile = "promise.json"
)

// ErrNewerFormat means that a later release wrote a side file.
var ErrNewerFormat = errors.New("was written by a newer autoetcd")

// Record is what we keep beside etcd's data. Losing it loses nothing: the other
// members supply it again.
type Record struct {
	Cluster    string          `json:"cluster"`
	Generation plan.Generation `json:"generation"`
	Retired    []plan.ID       `json:"retired,omitempty"`
	// TrustFloor is the oldest edition of the CAs that is still trusted.
	TrustFloor string `json:"trust_floor,omitempty"`
	// Left means that this host itself is retired.
	Left bool `json:"left,omitempty"`
}

type sideFile[T any] struct {
	Version int `json:"version"`
	Body    *T  `json:"body"`
}

// SaveRecord replaces the record of the data in place.
func (d *Dir) SaveRecord(record Record) error {
	return writeSideFile(filepath.Join(d.member(), recordFile), record)
}

// SavePromise binds this host to an attempt. The promise lies in the directory
// that will become the member, so the rename that fulfils it also spends it.
func (d *Dir) SavePromise(promise plan.Promise) error {
	return writeSideFile(filepath.Join(d.next(), promiseFile), promise)
}

// Withdraw drops the promise, and whatever was prepared under it.
func (d *Dir) Withdraw() error {
	if err := os.RemoveAll(d.next()); err != nil {
		return err
	}
	if err := durable.SyncDir(filepath.Dir(d.next())); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func writeSideFile[T any](path string, body T) error {
	text, err := json.MarshalIndent(sideFile[T]{Version: formatVersion, Body: &body}, "", "  ")
	if err != nil {
		return err
	}
	if err := durable.MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	return writeBytes(path, append(text, '\n'))
}

// readSideFile returns nil for a file that is missing or garbled: unknown.
func readSideFile[T any](path string) (*T, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSideFile))
	if err != nil {
		return nil, err
	}
	body, err := parseSideFile[T](text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return body, nil
}

func parseSideFile[T any](text []byte) (*T, error) {
	var header sideFile[json.RawMessage]
	if json.Unmarshal(text, &header) == nil && header.Version > formatVersion {
		return nil, fmt.Errorf("%w (format %d; this one reads %d): run that release or a later one", ErrNewerFormat, header.Version, formatVersion)
	}
	var file sideFile[T]
	if json.Unmarshal(text, &file) == nil && file.Version == formatVersion {
		return file.Body, nil
	}
	return nil, nil
}
