package agent

import (
	"context"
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
)

// witnesses keeps the latest answer of each witness, so that a slow one holds up nothing.
type witnesses struct {
	all     []Witness
	clock   Clock
	changed func()

	// mu guards the rest. The slices are replaced, never changed.
	mu      sync.Mutex
	answers []plan.Witness
	heads   []model.Head
	// firstAsked is zero once the backup store has answered or failed, or if there is none.
	firstAsked time.Time
	// asked counts the questions, and answered is the latest that each witness has answered.
	asked    int
	answered []int
	// needed is as of the last decision.
	needed plan.WitnessNeeds
}

func newWitnesses(parts Parts, changed func()) *witnesses {
	w := &witnesses{all: parts.Witnesses, clock: parts.Clock, changed: changed, answered: make([]int, len(parts.Witnesses))}
	for _, witness := range w.all {
		w.answers = append(w.answers, plan.Witness{Name: witness.String(), Problem: "it has not answered yet"})
	}
	if parts.Backup != nil {
		w.firstAsked = w.clock.Now()
	}
	return w
}

// AskWitnesses asks each witness, and the backup store, and returns when all have answered or failed.
func (a *Agent) AskWitnesses(ctx context.Context) {
	for i := range a.witnesses.all {
		a.witnesses.ask(ctx, i)
	}
}

func (w *witnesses) ask(ctx context.Context, i int) {
	w.mu.Lock()
	w.asked++
	question := w.asked
	w.mu.Unlock()

	answer, heads := read(ctx, w.all[i])
	w.mu.Lock()
	defer w.mu.Unlock()
	// A question that its asker gave up says nothing of the witness.
	if question < w.answered[i] || ctx.Err() != nil {
		return
	}
	w.answered[i] = question
	if !reflect.DeepEqual(answer, w.answers[i]) {
		w.answers = slices.Clone(w.answers)
		w.answers[i] = answer
		w.changed()
	}
	if _, isBackup := w.all[i].(Backup); isBackup && (!w.firstAsked.IsZero() || !reflect.DeepEqual(heads, w.heads)) {
		w.heads, w.firstAsked = heads, time.Time{}
		w.changed()
	}
}

func read(ctx context.Context, witness Witness) (answer plan.Witness, heads []model.Head) {
	store, isBackup := witness.(Backup)
	timeout := witnessTimeout
	if isBackup {
		timeout = headsTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	generation, err := witness.Read(ctx)
	if isBackup && err == nil {
		heads, err = store.Heads(ctx)
	}
	answer = plan.Witness{Name: witness.String(), Generation: generation}
	if err != nil {
		answer.Problem, heads = err.Error(), nil
	}
	return answer, heads
}

func (w *witnesses) need(needs plan.WitnessNeeds) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.needed = needs
}

func (w *witnesses) needs() plan.WitnessNeeds {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.needed
}

func (w *witnesses) backups() []model.Head {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.heads
}

// latest has awaitsBackup true only briefly: a store that is down must not keep etcd from starting.
func (w *witnesses) latest() (answers []plan.Witness, awaitsBackup bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.answers, w.clock.Now().Sub(w.firstAsked) < witnessTimeout
}

func (w *witnesses) write(ctx context.Context, name string, generation model.Generation) error {
	i := slices.IndexFunc(w.all, func(witness Witness) bool { return witness.String() == name })
	defer w.ask(ctx, i)
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	return w.all[i].Create(ctx, generation)
}
