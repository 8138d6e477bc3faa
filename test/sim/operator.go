package sim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// ask reports whether a host answers an operator.
func (w *World) ask(h *host) bool {
	if w.catchUp(); h.awake() {
		w.decide(h)
	}
	return h.awake()
}

func (w *World) retire(h *host, target string) bool {
	if !w.ask(h) {
		return false
	}
	m, err := h.agent.FindRetiree(background, w.unalias(target))
	if err != nil {
		w.say("refused: %v", err)
		return false
	}
	h.agent.BeginRetiring(m)
	w.truth.askedOut[m.ID] = true
	return true
}

// prompt shows an operator what a command would do. The answer is still to come.
func (w *World) prompt(h *host, command model.Command) bool {
	if !w.ask(h) {
		return false
	}
	preview, err := h.agent.Preview(background, command)
	if err != nil {
		w.say("refused: %v", err)
		return false
	}
	w.noteTerms(preview)
	for _, line := range slices.Concat(preview.Holdings, preview.Effects) {
		w.say("%s", line)
	}
	h.prompts = append(h.prompts, preview.Request)
	return true
}

// confirm answers yes to the oldest open question about a host.
func (w *World) confirm(h *host) bool {
	if len(h.prompts) == 0 {
		return false
	}
	request := h.prompts[0]
	if h.prompts = h.prompts[1:]; !w.ask(h) {
		return false
	}
	release, err := h.agent.Take(background, request)
	if err != nil {
		w.say("refused: %v", err)
		return false
	}
	h.request, h.release = &request, release
	return true
}

// command is prompt and confirm at once, as with --yes.
func (w *World) command(h *host, command model.Command) bool {
	earlier := h.prompts
	h.prompts = nil
	defer func() { h.prompts = earlier }()
	return w.prompt(h, command) && w.confirm(h)
}

// followRequest is the operator's command, as it waits for the outcome.
func (w *World) followRequest(h *host, o plan.Observation, impatient bool) {
	if h.request == nil || !plan.Settled(*h.request, o) && (!impatient || plan.UnderWay(*h.request, o)) {
		return
	}
	outcome := plan.OutcomeOf(*h.request, o)
	w.say("%s", strings.TrimSuffix("the request at "+h.name+" is "+string(outcome.Result)+": "+outcome.Why, ": "))
	w.checkOutcome(h.request.ID, outcome)
	h.interrupt()
}

// interrupt ends the command that waits at a host.
func (h *host) interrupt() {
	if h.request != nil {
		h.release()
		h.request = nil
		h.world.changed()
	}
}

// recoverCommand reads [KEEP] [--allow-empty].
func recoverCommand(args []string) (command model.Command) {
	for _, arg := range args {
		if arg == "--allow-empty" {
			command.AllowEmpty = true
		} else {
			command.Keep = arg
		}
	}
	return command
}

// restoreCommand has a snapshot of its own each time.
func (w *World) restoreCommand() model.Command {
	return model.Command{Snapshot: &model.Snapshot{SHA256: fmt.Sprint("snapshot ", w.version), Revision: 7, Size: 30 << 20}}
}

var removalAdvice = regexp.MustCompile("`autoetcd member remove (\\w+)`")

// followAdvice types the first command that a status names and that is not refused.
func (w *World) followAdvice() bool {
	defer w.rewire()
	for _, h := range w.hosts {
		if !h.up {
			continue
		}
		advice := w.decide(h).Advice
		w.say("%s advises: %s", h.name, advice)
		switch removal := removalAdvice.FindStringSubmatch(advice); {
		case strings.Contains(advice, "`autoetcd recover"):
			// Where it needs --keep or --allow-empty, its refusal says so.
			if w.command(h, model.Command{}) || w.any(func(kept *host) bool { return kept.up && w.command(h, model.Command{Keep: kept.address}) }) ||
				w.command(h, model.Command{AllowEmpty: true}) {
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
