package sim

import (
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// terms are what an operator was told, read from the words of the prompt.
type terms struct {
	effects string
	// upload is the SHA-256 of the snapshot, if there is one.
	upload string
	// shown are the hosts that were listed, with the cluster whose data each held.
	shown map[*host]model.ID
	// kept are the writes that were in reach, on copies that were not named as lost.
	kept               writeSet
	committed, refused bool
}

func (w *World) noteTerms(preview model.Preview) {
	t := &terms{effects: strings.Join(preview.Effects, "\n"), shown: map[*host]model.ID{}}
	for _, holding := range preview.Request.Shown {
		if h := w.at(holding.Address); h != nil {
			t.shown[h] = h.clusterID()
		}
	}
	if snapshot := preview.Request.Snapshot; snapshot != nil {
		t.upload = snapshot.SHA256
	}
	t.kept, _ = w.divide(t)
	w.truth.requests[preview.Request.ID] = t
}

func (t *terms) says(words string) bool { return strings.Contains(t.effects, words) }

// divide sorts the writes on the hosts that were shown, and in their stores, by whether their loss was named.
func (w *World) divide(t *terms) (kept, named writeSet) {
	all := t.says("every later write is lost") || t.says("all its keys are lost")
	for h, cluster := range t.shown {
		switch {
		case h.clusterID() != cluster:
		case all || t.says("only "+h.address+" has are lost") || t.says("the damaged disk of "+h.address+" has"):
			named |= h.disk.last.writes
		case h.disk.state == model.Intact:
			kept |= h.disk.last.writes
		}
		s := h.store()
		for i, head := range s.visibleHeads() {
			if all || t.says("only the backup of "+head.Generation.String()) {
				named |= s.logs[i].writes
			}
		}
	}
	return kept, named
}

// checkRequest comes before a request's seed member is installed. It forgives only the losses that were named.
func (w *World) checkRequest(h *host, t *terms, source staged, first *entry) {
	if t.refused || t.committed {
		violated("13", "%s carried out a request that had ended", h.name)
	}
	if source.upload != t.upload {
		violated("13", "%s restored another snapshot than the request names", h.name)
	}
	for other, cluster := range t.shown {
		if other.clusterID() != cluster && other.disk.state == model.Intact && other.disk.promise != nil {
			violated("13", "%s replaced data on %s that the operator was not shown", h.name, other.name)
		}
	}
	kept, named := w.divide(t)
	if (t.kept|kept)&w.truth.owed&^first.writes != 0 {
		violated("13", "%s carried out a request without a write that it was to keep", h.name)
	}
	t.committed = true
	w.truth.owed &^= named &^ first.writes
}

func (w *World) checkOutcome(request model.ID, outcome model.Outcome) {
	t := w.truth.requests[request]
	if t.refused = outcome.Result == model.Refused; t.refused && t.committed || outcome.Result == model.Done && !t.committed {
		violated("13", "a request is called %s, which it is not", outcome.Result)
	}
	w.Tally["request "+string(outcome.Result)]++
}

// checkStopWithoutFiles comes before an etcd stops on deleted files. A request's prompt may have named that loss.
func (w *World) checkStopWithoutFiles(h *host) {
	for _, t := range w.truth.requests {
		if t.says(h.address+" runs on deleted files") && h.step.decision.State == plan.Recovering {
			w.truth.owed &^= h.disk.last.writes &^ w.heldBeside(h)
		}
	}
	last := h.disk.last.writes&w.truth.owed&^w.heldBeside(h) != 0
	removed := slices.Contains(w.truth.generations[h.clusterID()].committed.removed, h.disk.id)
	if !w.excuse(last && removed && h.step.keptSnapshot, excuseKeptSnapshot) {
		w.checkGivingUp(h, 0)
	}
}
