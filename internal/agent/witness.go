package agent

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	witnessTimeout = 5 * time.Second
	// headsTimeout is longer, since it takes several listings of a store that may be slow.
	headsTimeout = time.Minute
	// A witness is asked often only while a decision may hang on its answer.
	witnessEager   = time.Second
	witnessRelaxed = 30 * time.Second
)

// Witness is a create-only record of the lineage, away from the disks.
type Witness interface {
	fmt.Stringer
	// Read returns nil if the record is empty.
	Read(ctx context.Context) (*model.Generation, error)
	// Create fails if another lineage is there already.
	Create(ctx context.Context, generation model.Generation) error
}

// archive is a witness that holds backups too.
type archive interface {
	Heads(ctx context.Context) ([]model.Head, error)
}

// witnesses keeps the latest answer of each, so that a slow one holds up nothing.
type witnesses struct {
	all     []Witness
	changed func()

	mu      sync.Mutex
	answers []plan.Witness
	heads   []model.Head
	// firstAsked is zero once the backup store has answered or failed, or if there is none.
	firstAsked time.Time
	// asked counts the questions, and answered is the latest that each witness has answered.
	asked    int
	answered []int
}

func newWitnesses(all []Witness, changed func()) *witnesses {
	w := &witnesses{all: all, changed: changed, answered: make([]int, len(all))}
	for _, witness := range all {
		if _, ok := witness.(archive); ok {
			w.firstAsked = time.Now()
		}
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
	w.mu.Lock()
	w.asked++
	question := w.asked
	w.mu.Unlock()

	store, isArchive := w.all[i].(archive)
	timeout := witnessTimeout
	if isArchive {
		timeout = headsTimeout
	}
	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	generation, err := w.all[i].Read(asking)
	answer := plan.Witness{Name: w.all[i].String(), Generation: generation}
	var heads []model.Head
	if isArchive && err == nil {
		heads, err = store.Heads(asking)
	}
	if err != nil {
		answer.Problem, heads = err.Error(), nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// A question that its asker gave up says nothing of the witness.
	if question < w.answered[i] || ctx.Err() != nil {
		return
	}
	if w.answered[i] = question; isArchive {
		w.firstAsked = time.Time{}
	}
	if !reflect.DeepEqual(answer, w.answers[i]) {
		w.answers[i] = answer
		w.changed()
	}
	if isArchive && !reflect.DeepEqual(heads, w.heads) {
		w.heads = heads
		w.changed()
	}
}

// awaitsBackup is true only briefly: a store that is down must not keep etcd from starting.
func (w *witnesses) awaitsBackup() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.firstAsked) < witnessTimeout
}

// refresh asks every witness now.
func (w *witnesses) refresh(ctx context.Context) {
	var asking sync.WaitGroup
	for i := range w.all {
		asking.Go(func() { w.ask(ctx, i) })
	}
	asking.Wait()
}

func (w *witnesses) backups() []model.Head {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.heads
}

func (w *witnesses) latest() []plan.Witness {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.answers)
}

func (w *witnesses) testify(ctx context.Context, name string, generation model.Generation) error {
	i := slices.IndexFunc(w.all, func(witness Witness) bool { return witness.String() == name })
	defer w.ask(ctx, i)
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	return w.all[i].Create(ctx, generation)
}
