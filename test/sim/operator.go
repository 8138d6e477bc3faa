package sim

import (
	"regexp"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/plan"
)

// ask is an operator's look at a host, which first calls its peers again.
func (w *World) ask(h *host) (o plan.Observation, answers bool) {
	if !h.awake() {
		return o, false
	}
	h.stalePeers, h.staleStore = nil, nil
	w.changed()
	return w.observe(h), true
}

func (w *World) retire(h *host, target string) bool {
	o, answers := w.ask(h)
	if !answers {
		return false
	}
	m, err := plan.Retirement(o, target)
	if err != nil {
		w.say("refused: %v", err)
		return false
	}
	h.asked, w.truth.askedOut[m.ID] = append(h.asked, m.ID), true
	return true
}

func (w *World) order(h *host, keep string, snapshot *plan.Snapshot) bool {
	o, answers := w.ask(h)
	if !answers {
		return false
	}
	o.Fresh.ClusterID = w.nonce()
	preview, err := plan.PrepareOrder(o, keep, snapshot)
	if err != nil {
		w.say("refused: %v", err)
		return false
	}
	h.order = &preview.Order
	for _, line := range slices.Concat(preview.Holdings, preview.Effects) {
		w.say("%s", line)
	}
	return true
}

var removalAdvice = regexp.MustCompile("`autoetcd member remove (\\w+)`")

// followAdvice types the first command that a status names and that is not refused.
func (w *World) followAdvice() bool {
	defer w.changed()
	for _, h := range w.hosts {
		if !h.up {
			continue
		}
		advice := w.look(h).Advice
		w.say("%s advises: %s", h.name, advice)
		switch removal := removalAdvice.FindStringSubmatch(advice); {
		case strings.Contains(advice, "`autoetcd recover"):
			// Where it needs --keep, its refusal says so.
			if w.order(h, "", nil) || w.any(func(kept *host) bool { return kept.up && w.order(h, kept.address, nil) }) {
				return true
			}
		case strings.Contains(advice, "restart autoetcd here"):
			for _, other := range w.hosts {
				if other.up && other.decision.Advice == advice {
					w.boot(other)
				}
			}
			return true
		case advice == "add another host":
			added := w.host("z")
			w.listEverywhere(append(slices.Clone(h.roster), added.address))
			w.boot(added)
			return true
		case removal != nil && w.retire(h, removal[1]):
			return true
		}
	}
	return false
}
