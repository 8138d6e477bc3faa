package sim

import (
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
)

// terms are what an operator was told, read from the words of the prompt.
type terms struct {
	effects string
	// shown are the hosts that were listed, with the cluster whose data each held.
	shown map[*host]model.ID
	// kept are the writes that were in reach, on copies that were not named as lost.
	kept           writeSet
	built, refused bool
}

func (w *World) noteTerms(preview model.Preview) {
	t := &terms{effects: strings.Join(preview.Effects, "\n"), shown: map[*host]model.ID{}}
	for _, holding := range preview.Request.Shown {
		if h := w.at(holding.Address); h != nil {
			t.shown[h] = h.clusterID()
		}
	}
	t.kept, _ = w.divide(t)
	w.truth.orders[preview.Request.ID] = t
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
		s := w.storeOf(h)
		for i, head := range s.answer().heads {
			if all || t.says("only the backup of "+head.Generation.String()) {
				named |= s.logs[i].writes
			}
		}
	}
	return kept, named
}

// checkOrder comes before an order's first copy is installed. It forgives only the losses that were named.
func (w *World) checkOrder(h *host, t *terms, first *entry) {
	if t.refused || t.built {
		violated("13", "%s carried out an order that had ended", h.name)
	}
	for other, cluster := range t.shown {
		if other.clusterID() != cluster && other.disk.state == model.Intact && other.disk.promise != nil {
			violated("13", "%s replaced data on %s that the operator was not shown", h.name, other.name)
		}
	}
	kept, named := w.divide(t)
	if (t.kept|kept)&w.truth.owed&^first.writes != 0 {
		violated("13", "%s carried out an order without a write that it was to keep", h.name)
	}
	t.built = true
	w.truth.owed &^= named &^ first.writes
}

func (w *World) checkOutcome(order model.ID, outcome model.Outcome) {
	t := w.truth.orders[order]
	if t.refused = outcome.Result == model.Refused; t.refused && t.built || outcome.Result == model.Done && !t.built {
		violated("13", "an order is called %s, which it is not", outcome.Result)
	}
	w.Tally["order "+string(outcome.Result)]++
}

// forgiveVanished lets an etcd stop on deleted files, for an order whose prompt named that.
func (w *World) forgiveVanished(h *host) {
	named := func(order model.ID) bool {
		return order != 0 && w.truth.orders[order].says(h.address+" runs on deleted files")
	}
	if slices.ContainsFunc(w.hosts, func(other *host) bool {
		return other.order != nil && named(other.order.ID) || other.disk.promise != nil && named(other.disk.promise.Bootstrap.RequestID())
	}) {
		w.truth.owed &^= h.disk.last.writes &^ w.heldBeside(h)
	}
}
