package sim

import (
	"regexp"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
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

// prompt shows an operator what a command would do. The answer is still to come.
func (w *World) prompt(h *host, request model.Command) bool {
	o, answers := w.ask(h)
	if !answers {
		return false
	}
	o.Fresh.ClusterID = w.nonce()
	preview, err := plan.PrepareRequest(o, request)
	if err != nil {
		w.say("refused: %v", err)
		return false
	}
	for _, line := range slices.Concat(preview.Holdings, preview.Effects) {
		w.say("%s", line)
	}
	w.noteTerms(preview)
	h.prompts = append(h.prompts, &preview.Request)
	return true
}

// confirm answers yes to the oldest open question about a host.
func (w *World) confirm(h *host) bool {
	if len(h.prompts) == 0 {
		return false
	}
	order := h.prompts[0]
	if h.prompts = h.prompts[1:]; !h.awake() || h.order != nil {
		w.say("refused: %s takes no order now", h.name)
		return false
	}
	h.order, h.proposed = order, false
	return true
}

func (w *World) order(h *host, request model.Command) bool {
	earlier := h.prompts
	h.prompts = nil
	defer func() { h.prompts = earlier }()
	return w.prompt(h, request) && w.confirm(h)
}

// followOrder is the operator's command, as it waits for the outcome.
func (w *World) followOrder(h *host, o plan.Observation, impatient bool) {
	if h.order != nil && (plan.Settled(*h.order, o) || impatient && !plan.UnderWay(*h.order, o)) {
		outcome := plan.OutcomeOf(*h.order, o)
		w.say("%s", strings.TrimSuffix("the order at "+h.name+" is "+string(outcome.Result)+": "+outcome.Why, ": "))
		w.checkOutcome(h.order.ID, outcome)
		h.order = nil
	}
}

// request reads [KEEP] [--allow-empty].
func request(args []string) (r model.Command) {
	for _, arg := range args {
		if arg == "--allow-empty" {
			r.AllowEmpty = true
		} else {
			r.Keep = arg
		}
	}
	return r
}

var restoreRequest = model.Command{Snapshot: &model.Snapshot{Revision: 7, Size: 30 << 20}}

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
			// Where it needs --keep or --allow-empty, its refusal says so.
			if w.order(h, model.Command{}) || w.any(func(kept *host) bool { return kept.up && w.order(h, model.Command{Keep: kept.address}) }) ||
				w.order(h, model.Command{AllowEmpty: true}) {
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
