package sim

import (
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
}

// storeAnswer is what a host has heard from its store.
type storeAnswer struct {
	witnesses []plan.Witness
	heads     []model.Head
}

func (w *World) storeOf(h *host) *store {
	if h.ownStore != nil {
		return h.ownStore
	}
	return w.store
}

func (s *store) answer() storeAnswer {
	switch {
	case s == nil:
		return storeAnswer{}
	case s.Problem != "":
		return storeAnswer{witnesses: []plan.Witness{{Name: s.Name, Problem: s.Problem}}}
	}
	return storeAnswer{[]plan.Witness{s.Witness}, s.heads}
}

func (s *store) headOf(cluster model.ID) int {
	return slices.IndexFunc(s.heads, func(head model.Head) bool { return head.Generation.ClusterID == cluster })
}

// ship backs up what a ready voter has applied, unless the store is down.
func (w *World) ship(h *host) {
	s, generation, applied := w.storeOf(h), h.disk.generation, h.disk.applied
	if s == nil || !s.backsUp || s.Problem != "" || !h.serves() || generation.Lineage == "" || s == w.store && !h.leads {
		return
	}
	if s.Generation == nil || s.Generation.Lineage != generation.Lineage {
		return // nothing ships under another lineage's witness
	}
	i := s.headOf(generation.ClusterID)
	if i < 0 {
		i, s.heads, s.logs = len(s.heads), append(s.heads, model.Head{}), append(s.logs, nil)
	}
	if s.logs[i] == applied || s.logs[i] != nil && applied.behind(s.logs[i]) {
		return
	}
	head := model.Head{Generation: generation, Position: model.Position{Term: applied.term, Index: applied.index}, Time: w.now}
	for _, m := range applied.members {
		if !m.Learner {
			head.Voters = append(head.Voters, m.Address)
		}
	}
	s.heads = slices.Clone(s.heads) // stale answers keep the old ones
	s.heads[i], s.logs[i] = head, applied
}
