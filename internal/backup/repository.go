// Package backup ships an etcd's snapshots and every revision between them to a
// store, and restores any point of that history. docs/backup.md has the format.
package backup

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/autoetcd/autoetcd/internal/backup/store"
	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	formatVersion = 1
	witnessName   = "witness.json"
	maxDocument   = 1 << 20
)

// Repository is the backup in one store.
type Repository struct {
	store   store.Store
	keys    keys
	cluster string

	mu sync.Mutex
	// witness is as the last Read found it.
	witness record
	// ends remembers where each generation's log was last seen to end.
	ends      map[string]object
	described map[string]description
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
	return &Repository{store: s, keys: keys, cluster: cluster, ends: map[string]object{}, described: map[string]description{}}, nil
}

func (r *Repository) String() string { return r.store.String() }

// record is the body of the witness, and of a generation's description.
type record struct {
	Cluster    string          `json:"cluster,omitempty"`
	StoreID    string          `json:"store_id,omitempty"`
	Generation plan.Generation `json:"generation"`
	Voters     []string        `json:"voters,omitempty"`
}

// Read returns the generation in the witness, or nil if there is none.
func (r *Repository) Read(ctx context.Context) (*plan.Generation, error) {
	held, err := r.readRecord(ctx, witnessName)
	switch {
	case errors.Is(err, errMissing):
		r.setWitness(record{})
		return nil, nil
	case errors.Is(err, errDamaged):
		return nil, fmt.Errorf("%w; remove that file while the cluster runs, or if its data is gone for good", err)
	case err != nil:
		return nil, err
	}
	r.setWitness(held)
	return &held.Generation, nil
}

// Create records g in the witness, unless its lineage is there already. Another lineage is an error.
func (r *Repository) Create(ctx context.Context, g plan.Generation) error {
	document, err := encodeRecord(record{Cluster: r.cluster, StoreID: rand.Text(), Generation: g})
	if err != nil {
		return err
	}
	if err := r.store.Create(ctx, witnessName, document); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	switch held, err := r.Read(ctx); {
	case err != nil:
		return err
	case held == nil:
		return fmt.Errorf("%s does not return the %s that it just accepted; check the store", r, witnessName)
	case held.Lineage != g.Lineage:
		return r.foreign(held.Lineage)
	}
	return nil
}

// ErrForeign means that the store's witness records another lineage.
var ErrForeign = errors.New("records another lineage")

func (r *Repository) foreign(lineage string) error {
	return fmt.Errorf("%s %w, %s; give this cluster another --backup, or remove %s if that one is gone for good", r, ErrForeign, lineage, witnessName)
}

// checkWitness fails if the store is another lineage's, or cannot say.
func (r *Repository) checkWitness(ctx context.Context, lineage string) error {
	switch g, err := r.Read(ctx); {
	case err != nil && !lost(err):
		return err
	case g != nil && g.Lineage != lineage:
		return r.foreign(g.Lineage)
	}
	return nil
}

// StoreID is equal on hosts that share a store, as of the last Read. It is empty if there is no witness.
func (r *Repository) StoreID() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.witness.StoreID
}

func (r *Repository) setWitness(held record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.witness = held
}

// document wraps a record. It is never encrypted: a host without the key must
// still learn that a cluster has been here.
type document struct {
	Version int             `json:"version"`
	Body    json.RawMessage `json:"body"`
	SHA256  string          `json:"sha256"`
}

func checksum(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }

func encodeRecord(rec record) ([]byte, error) {
	body, err := json.Marshal(rec)
	if err != nil {
		return nil, err
	}
	return json.Marshal(document{formatVersion, body, checksum(body)})
}

func (r *Repository) readRecord(ctx context.Context, name string) (rec record, err error) {
	body, err := r.get(ctx, name)
	if err != nil {
		return rec, err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, maxDocument))
	if err != nil {
		return rec, err
	}
	var doc document
	parsed := json.Unmarshal(text, &doc) == nil
	switch {
	case doc.Version > formatVersion:
		return rec, r.blame(name, newerFormat(doc.Version))
	case !parsed || doc.Version != formatVersion || doc.SHA256 != checksum(doc.Body) || json.Unmarshal(doc.Body, &rec) != nil:
		return record{}, r.blame(name, errDamaged)
	case r.cluster != "" && rec.Cluster != "" && rec.Cluster != r.cluster:
		return rec, fmt.Errorf("%s belongs to cluster %.80q, not %q; correct --cluster or --backup", r, rec.Cluster, r.cluster)
	}
	return rec, nil
}

func (r *Repository) get(ctx context.Context, name string) (io.ReadCloser, error) {
	body, err := r.store.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, r.blame(name, errMissing)
	}
	return body, err
}

// What can be wrong with an object, as opposed to the store or this host.
var (
	errMissing = errors.New("is missing")
	errDamaged = errors.New("is damaged")
)

func newerFormat(version int) error {
	return fmt.Errorf("was written by a newer autoetcd (format %d); upgrade this one", version)
}

func lost(err error) bool { return errors.Is(err, errMissing) || errors.Is(err, errDamaged) }

// objectError names the object at fault.
type objectError struct {
	store, name string
	cause       error
}

func (e *objectError) Error() string { return fmt.Sprintf("%s in %s %v", e.name, e.store, e.cause) }

func (e *objectError) Unwrap() error { return e.cause }

func (r *Repository) blame(name string, cause error) error {
	return &objectError{r.String(), name, cause}
}
