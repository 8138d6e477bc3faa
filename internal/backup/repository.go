// Package backup ships an etcd's snapshots and every revision between them to a
// store, and restores any point of that history. docs/backup.md has the format.
package backup

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/autoetcd/autoetcd/internal/backup/store"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	// Each object has the lowest version that can hold it.
	firstVersion  = 1
	mergedVersion = 2
	formatVersion = mergedVersion

	maxDocument = 1 << 20
)

// Repository is the backup in one store.
type Repository struct {
	store   store.Store
	keys    keys
	cluster string

	memory memory
	// recording is held while a generation's record is read and rewritten.
	recording sync.Mutex
	// disturbed says that the store may have changed under the last Heads.
	disturbed atomic.Bool

	mu    sync.Mutex
	found findings
	// ends remembers where each generation's log was last seen to end.
	ends      map[string]object
	described map[string]description
	// pruned is the revision before which a generation's log has been deleted. In a
	// versioned bucket, a listing from further back has to pass a marker for each deleted object.
	pruned map[string]int64
}

// Open calls no store yet. keyFile may be empty; an empty cluster accepts any.
func Open(url, keyFile, cluster string) (*Repository, error) {
	s, err := store.Open(url)
	if err != nil {
		return nil, err
	}
	keys, err := readKeys(keyFile)
	if err != nil {
		return nil, err
	}
	return &Repository{store: s, keys: keys, cluster: cluster, ends: map[string]object{}, described: map[string]description{}, pruned: map[string]int64{}}, nil
}

func (r *Repository) String() string { return r.store.String() }

// record is the body of the witness, of a generation's description, and of the list of recipients.
type record struct {
	Cluster    string           `json:"cluster,omitempty"`
	StoreID    string           `json:"store_id,omitempty"`
	Generation model.Generation `json:"generation,omitzero"`
	Voters     []string         `json:"voters,omitempty"`
	// Recipients are those of the last writer's keys. It encrypts to the first.
	Recipients []string `json:"recipients,omitempty"`
	// Merged means that the generation's log may hold merged objects.
	Merged bool `json:"merged,omitempty"`
}

// document wraps a record. It is never encrypted: a host without the key must
// still learn that a cluster has been here.
type document struct {
	Version int             `json:"version"`
	Body    json.RawMessage `json:"body"`
	SHA256  string          `json:"sha256"`
}

func checksum(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }

func encodeDocument(version int, content any) ([]byte, error) {
	body, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	return json.Marshal(document{version, body, checksum(body)})
}

func (r *Repository) readRecord(ctx context.Context, name string) (rec record, err error) {
	body, err := r.get(ctx, name)
	if err != nil {
		return rec, err
	}
	defer body.Close()
	switch err := decodeDocument(body, &rec); {
	case err != nil:
		return record{}, r.errorAbout(name, err)
	case r.cluster != "" && rec.Cluster != "" && rec.Cluster != r.cluster:
		return rec, fmt.Errorf("%s belongs to cluster %.80q, not %q; correct --cluster or --backup", r, rec.Cluster, r.cluster)
	}
	return rec, nil
}

// decodeDocument fails with an error that reads on from the document's name.
func decodeDocument(r io.Reader, content any) error {
	var doc document
	switch err := files.ReadVersioned(r, maxDocument, formatVersion, &doc); {
	case errors.Is(err, files.ErrNewerFormat):
		return needsUpgrade(err)
	case err != nil && !errors.Is(err, files.ErrMalformed):
		return fmt.Errorf("cannot be read: %w", err)
	case err != nil || doc.SHA256 != checksum(doc.Body) || json.Unmarshal(doc.Body, content) != nil:
		return errDamaged
	}
	return nil
}

func (r *Repository) get(ctx context.Context, name string) (io.ReadCloser, error) {
	body, err := r.store.Get(ctx, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, r.errorAbout(name, errMissing)
	case errors.Is(err, store.ErrArchived):
		return nil, r.errorAbout(name, store.ErrArchived)
	}
	return body, err
}

// What can be wrong with an object, as opposed to the store or this host.
var (
	errMissing = errors.New("is missing")
	errDamaged = errors.New("is damaged")
)

func needsUpgrade(newerFormat error) error { return fmt.Errorf("%w; upgrade this one", newerFormat) }

func lost(err error) bool {
	return errors.Is(err, errMissing) || errors.Is(err, errDamaged) || errors.Is(err, store.ErrArchived)
}

// objectError names the object at fault.
type objectError struct {
	store, name string
	cause       error
}

func (e *objectError) Error() string { return fmt.Sprintf("%s in %s %v", e.name, e.store, e.cause) }

func (e *objectError) Unwrap() error { return e.cause }

func (r *Repository) errorAbout(name string, cause error) error {
	return &objectError{r.String(), name, cause}
}
