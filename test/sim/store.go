package sim

import (
	"context"
	"errors"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// store is a witness, and perhaps a backup store too.
type store struct {
	plan.Witness
	backsUp bool
	// heads has the end of each generation's backup, and logs what each of them holds.
	heads []model.Head
	logs  []*entry
	// version rises with each change.
	version int
}

func newStore(name string, backsUp bool) *store {
	return &store{Witness: plan.Witness{Name: name}, backsUp: backsUp, version: 1}
}

func (h *host) store() *store {
	if h.ownStore != nil {
		return h.ownStore
	}
	return h.world.store
}

func (s *store) visibleHeads() []model.Head {
	if s == nil || s.Problem != "" {
		return nil
	}
	return s.heads
}

func (s *store) headOf(cluster model.ID) int {
	return slices.IndexFunc(s.heads, func(head model.Head) bool { return head.Generation.ClusterID == cluster })
}

// ship backs up what a host has applied, unless its store is down, or another lineage's.
func (h *host) ship() {
	s, generation, applied := h.store(), h.disk.generation, h.disk.applied
	if s == nil || !s.backsUp || s.Problem != "" || s.Generation == nil || s.Generation.Lineage != generation.Lineage {
		return
	}
	i := s.headOf(generation.ClusterID)
	if i >= 0 && !s.logs[i].behind(applied) {
		return
	}
	s.heads = slices.Clone(s.heads) // the agents keep the old ones
	if i < 0 {
		i, s.heads, s.logs = len(s.heads), append(s.heads, model.Head{}), append(s.logs, nil)
	}
	head := model.Head{Generation: generation, Position: applied.position(), Time: clock{h}.Now()}
	for _, m := range applied.members {
		if !m.Learner {
			head.Voters = append(head.Voters, m.Address)
		}
	}
	s.heads[i], s.logs[i] = head, applied
	s.version++
}

// fakeWitness is the fake agent.Witness.
type fakeWitness struct {
	host  *host
	store *store
}

func (f fakeWitness) String() string { return f.store.Name }

func (f fakeWitness) problem() error {
	if f.store.Problem != "" {
		return errors.New(f.store.Problem)
	}
	return nil
}

func (f fakeWitness) Read(context.Context) (*model.Generation, error) {
	if err := f.problem(); err != nil {
		return nil, err
	}
	return f.store.Generation, nil
}

func (f fakeWitness) Create(_ context.Context, generation model.Generation) error {
	f.host.takeEffect()
	switch s := f.store; {
	case s.Problem != "":
		return f.problem()
	case s.Generation == nil:
		s.Generation = &generation
		s.version++
	case s.Generation.Lineage != generation.Lineage:
		return errors.New("it records another lineage")
	}
	return nil
}

// fakeBackup is the fake agent.Backup.
type fakeBackup struct{ fakeWitness }

func (f fakeBackup) Heads(context.Context) ([]model.Head, error) { return f.store.heads, f.problem() }

func (f fakeBackup) Restore(_ context.Context, generation model.Generation, _ string, _ func(string)) (model.Position, error) {
	i := f.store.headOf(generation.ClusterID)
	if err := f.problem(); err != nil {
		return model.Position{}, err
	}
	if i < 0 {
		return model.Position{}, errors.New("it holds no backup of that generation")
	}
	*f.host.staged = staged{log: f.store.logs[i], cluster: generation.ClusterID}
	return f.store.heads[i].Position, nil
}

func (f fakeBackup) ShipRest(_ context.Context, generation model.Generation, _ []string) error {
	if f.store.headOf(generation.ClusterID) >= 0 && f.host.clusterID() == generation.ClusterID {
		f.host.ship()
	}
	return f.problem()
}

func (fakeBackup) Quiet() bool { return false }

func (fakeBackup) Shipping() model.Shipping { return model.Shipping{} }
