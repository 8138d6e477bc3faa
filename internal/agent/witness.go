package agent

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	witnessTimeout = 5 * time.Second
	// A witness is asked often only while a decision may hang on its answer.
	witnessEager   = time.Second
	witnessRelaxed = 30 * time.Second
)

// Witness is a create-only record of the lineage, away from the disks.
type Witness interface {
	fmt.Stringer
	// Read returns nil if the record is empty.
	Read(ctx context.Context) (*plan.Generation, error)
	// Create fails if another lineage is there already.
	Create(ctx context.Context, generation plan.Generation) error
}

// archive is a witness that holds backups too.
type archive interface {
	Heads(ctx context.Context) ([]plan.Head, error)
}

// witnesses keeps the latest answer of each, so that a slow one holds up nothing.
type witnesses struct {
	all     []Witness
	changed func()

	mu      sync.Mutex
	answers []plan.Witness
	heads   []plan.Head
}

func newWitnesses(all []Witness, changed func()) *witnesses {
	w := &witnesses{all: all, changed: changed}
	for _, witness := range all {
		w.answers = append(w.answers, plan.Witness{Name: witness.String(), Problem: "it has not answered yet"})
	}
	return w
}

// poll asks each witness until ctx ends; less often while serving says so.
func (w *witnesses) poll(ctx context.Context, serving func() bool) {
	for i := range w.all {
		go func() {
			var asked time.Time
			for ctx.Err() == nil {
				if answer := w.latest()[i]; answer.Generation == nil || answer.Problem != "" || !serving() || time.Since(asked) > witnessRelaxed {
					asked = time.Now()
					w.ask(ctx, i)
				}
				time.Sleep(witnessEager)
			}
		}()
	}
}

func (w *witnesses) ask(ctx context.Context, i int) {
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	generation, err := w.all[i].Read(ctx)
	answer := plan.Witness{Name: w.all[i].String(), Generation: generation}
	store, isArchive := w.all[i].(archive)
	var heads []plan.Head
	if isArchive && err == nil {
		heads, err = store.Heads(ctx)
	}
	if err != nil {
		answer.Problem = err.Error()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !reflect.DeepEqual(answer, w.answers[i]) {
		w.answers[i] = answer
		w.changed()
	}
	if isArchive && !reflect.DeepEqual(heads, w.heads) {
		w.heads = heads
		w.changed()
	}
}

// refresh asks every witness now.
func (w *witnesses) refresh(ctx context.Context) {
	var asking sync.WaitGroup
	for i := range w.all {
		asking.Go(func() { w.ask(ctx, i) })
	}
	asking.Wait()
}

func (w *witnesses) backups() []plan.Head {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.heads
}

func (w *witnesses) latest() []plan.Witness {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.answers)
}

func (w *witnesses) testify(ctx context.Context, name string, generation plan.Generation) error {
	i := slices.IndexFunc(w.all, func(witness Witness) bool { return witness.String() == name })
	defer w.ask(ctx, i)
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	return w.all[i].Create(ctx, generation)
}
