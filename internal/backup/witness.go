package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/backup/store"
	"github.com/autoetcd/autoetcd/internal/model"
)

const (
	witnessName = "witness.json"
	// lossShown is how long a loss of history is reported, although the backup has started again.
	lossShown = time.Hour
)

// ErrForeign means that the store's witness records another lineage.
var ErrForeign = errors.New("records another lineage")

// findings are what a Repository has last seen of its store.
type findings struct {
	witness record
	// readErr and createErr are why there is no witness to go by.
	readErr, createErr error
	loss               string
	lostAt             time.Time
}

func (r *Repository) note(change func(*findings)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.found)
}

func (r *Repository) findings() findings {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.found
}

// Read returns the generation in the witness, or nil if there is none.
func (r *Repository) Read(ctx context.Context) (*model.Generation, error) {
	held, err := r.readWitness(ctx)
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err() // which says nothing of the store
	}
	r.note(func(f *findings) {
		if f.readErr = err; err == nil || errors.Is(err, store.ErrUnmounted) {
			f.witness = held
		}
		if f.witness.StoreID != "" {
			f.createErr = nil
		}
	})
	if err != nil || held.StoreID == "" {
		return nil, err
	}
	return &held.Generation, nil
}

// readWitness returns an empty record if there is none.
func (r *Repository) readWitness(ctx context.Context) (record, error) {
	known, err := r.memory.recall(r.store)
	if err != nil {
		return record{}, err
	}
	held, err := r.readRecord(ctx, witnessName)
	switch {
	case errors.Is(err, store.ErrArchived):
		return known.Witness, r.renewWitness(ctx, known.Witness, err)
	case errors.Is(err, errDamaged):
		return record{}, fmt.Errorf("%w; remove that file while the cluster runs, or if its data is gone for good", err)
	case err != nil && !errors.Is(err, errMissing):
		return record{}, err
	}
	if id := known.Witness.StoreID; id != "" && id != held.StoreID {
		r.lose(fmt.Sprintf("%s was emptied or replaced, for it has lost its %s; what it held before may be gone", r, witnessName))
	}
	if held.StoreID != "" {
		r.memory.keep(r.store, held)
	}
	return held, nil
}

// renewWitness writes an archived witness again as this host has seen it, if the
// store holds that lineage. Otherwise it returns cause.
func (r *Repository) renewWitness(ctx context.Context, seen record, cause error) error {
	if lineages, err := r.store.Dirs(ctx, ""); err != nil || !slices.Contains(lineages, seen.Generation.Lineage) {
		return cmp.Or(err, cause)
	}
	return r.writeRecord(ctx, witnessName, seen)
}

func (r *Repository) writeRecord(ctx context.Context, name string, rec record) error {
	version := firstVersion
	if rec.Merged {
		version = mergedVersion
	}
	document, err := encodeDocument(version, rec)
	if err != nil {
		return err
	}
	return r.store.Put(ctx, name, bytes.NewReader(document))
}

// Create records g in the witness, unless its lineage is there already. Another lineage is an error.
func (r *Repository) Create(ctx context.Context, g model.Generation) error {
	document, err := encodeDocument(firstVersion, record{Cluster: r.cluster, StoreID: rand.Text(), Generation: g})
	if err != nil {
		return err
	}
	if _, err := r.memory.recall(r.store); err != nil {
		return err
	}
	if err := r.store.Create(ctx, witnessName, document); err != nil && !errors.Is(err, fs.ErrExist) {
		r.note(func(f *findings) { f.createErr = err })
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

func (r *Repository) foreign(lineage string) error {
	return fmt.Errorf("%s %w, %s; give this cluster another --backup, or remove %s if that one is gone for good", r, ErrForeign, lineage, witnessName)
}

// claim fails if the store is another lineage's, or cannot say. An emptied store gets a new witness.
func (r *Repository) claim(ctx context.Context, g model.Generation) error {
	switch held, err := r.Read(ctx); {
	case lost(err):
		return nil // a witness that nobody can read is reported, but must not stop the backup
	case err != nil:
		return err
	case held == nil:
		return r.Create(ctx, g)
	case held.Lineage != g.Lineage:
		return r.foreign(held.Lineage)
	}
	return nil
}

// StoreID is equal on hosts that share a store, as of the last Read. It is empty
// if there is no witness, or the store is not mounted.
func (r *Repository) StoreID() string { return r.findings().witness.StoreID }

// Problem is why the store could not serve a lineage at the last Read, or empty.
func (r *Repository) Problem(lineage string) string {
	f := r.findings()
	if err := cmp.Or(f.readErr, f.createErr); err != nil {
		return err.Error()
	}
	if held := f.witness.Generation.Lineage; held != "" && lineage != "" && held != lineage {
		return r.foreign(held).Error()
	}
	return ""
}

// Loss tells of history that this host has found missing in the last hour, or is empty.
func (r *Repository) Loss() string {
	if f := r.findings(); time.Since(f.lostAt) < lossShown {
		return f.loss
	}
	return ""
}

func (r *Repository) lose(what string) {
	r.note(func(f *findings) { f.loss, f.lostAt = what, time.Now() })
}

// Quiet reports whether Read and Heads should be spared while the cluster is well. Requests
// to a bucket cost money, and the one member that ships to it finds out if it is disturbed.
func (r *Repository) Quiet() bool { return r.store.Metered() && !r.disturbed.Load() }
