package plan

import (
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// During a pause no host makes a change that nobody has asked for (rule 20).

const adviseResume = "run `autoetcd resume`, or wait for the pause to end"

func (o Observation) paused() bool { return o.Self.PausedFor() > 0 }

// holdsBack reports whether a step must wait for the pause to end. Steps that only
// complete a change, or keep etcd running and its records true, go on.
func (o Observation) holdsBack(step Decision) bool {
	if !o.paused() || step.asked || o.Self.Promise != nil {
		return false
	}
	switch action := step.Action.(type) {
	case AddMember, Promote, Remove, UpdateMember, TransferLeadership, SetAside, MarkCorrupt, AcquireLock, Defragment, Compact, Disarm:
		return true
	case Stop:
		return action.Restart
	case SavePromise:
		return action.Promise.Bootstrap.RequestID() == 0
	}
	return false
}

// unlessPaused turns a step that is held back into a wait that names it.
func (o Observation) unlessPaused(step Decision) Decision {
	if !o.holdsBack(step) {
		return step
	}
	step.HeldBack = fmt.Sprintf("%s (%s)", step.Action, step.Why)
	if !step.routine {
		step.Reason, step.Advice = "paused, and so will not "+step.HeldBack, adviseResume
	}
	step.Action, step.Why = nil, ""
	return step
}

// heldBack lists the next step of each host that waits for the pause to end.
func (o Observation) heldBack() []string {
	hosts := filter(o.everyone(), func(r *model.Report) bool { return r.HeldBack != "" })
	slices.SortFunc(hosts, byAddress)
	return each(hosts, func(r *model.Report) string { return r.Address + " would " + r.HeldBack })
}

// SharesPauses reports whether a pause of another host is one of this host's too.
func SharesPauses(self, other *model.Report) bool {
	return Screen(self, []model.Peer{{Address: other.Address, Report: other}})[0].Report != nil
}

// OutcomeOfPause says which hosts have stored all that this one knows of pauses.
func OutcomeOfPause(o Observation) (outcome model.PauseOutcome) {
	for _, host := range append([]model.Peer{o.host(o.Self.Address)}, o.Peers...) {
		switch {
		case host.Report == nil:
			outcome.Missing = append(outcome.Missing, host.Describe())
		case all(o.Self.Pauses, func(p model.Pause) bool { return hasStored(host.Report, p) }):
			outcome.Stored = append(outcome.Stored, host.Address)
		default:
			outcome.Missing, outcome.Unstored = append(outcome.Missing, host.Address+" (it has not written it to its disk)"), true
		}
	}
	return outcome
}

func hasStored(r *model.Report, p model.Pause) bool {
	theirs, known := first(r.Pauses, func(other model.Pause) bool { return other.ID == p.ID })
	return known && theirs.Stored && theirs.Ended == p.Ended || !known && p.Ended
}
