package plan

import (
	"fmt"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Decision is the outcome of one observation of the cluster.
type Decision struct {
	Verdict
	// Action is nil when there is nothing to do but wait.
	Action Action
	// Why is the reason for the action.
	Why string
	// Spare means that this host forwards its clients to the voters.
	Spare bool
	// StepAside means that its etcd sends clients to the other members. It is no action, since one may be stuck on the disk.
	StepAside bool
	// Timer names a wait. It runs for as long as every decision names it. The decision that
	// ends the wait names it too, so that it is the same when the gate makes it again.
	Timer string
	// These go into this host's next report.
	LockHolder, Joins model.ID
	Replacing         model.Removal
	HeldBack          string

	// asked means that the action carries out an operator's command, and routine that the verdict is not about it.
	asked, routine bool
}

// Verdict is how things stand, in words for a person (rule 12).
type Verdict struct {
	State  State
	Reason string
	// Advice is what a person should do; empty if nothing.
	Advice string
}

// State is the one-word verdict.
type State string

// The states that /status reports.
const (
	Waiting      State = "waiting"
	Joining      State = "joining"
	Healthy      State = "healthy"
	Degraded     State = "degraded"
	NoQuorum     State = "no-quorum"
	Recovering   State = "recovering"
	Conflict     State = "conflict"
	StateDamaged State = "damaged"
	StateRetired State = "retired"
)

func wait(state State, advice, format string, args ...any) Decision {
	return Decision{Verdict: Verdict{State: state, Reason: fmt.Sprintf(format, args...), Advice: advice}}
}

func do(state State, action Action, format string, args ...any) Decision {
	why := fmt.Sprintf(format, args...)
	return Decision{
		Verdict: Verdict{State: state, Reason: fmt.Sprintf("about to %s: %s", action, why)},
		Action:  action,
		Why:     why,
	}
}
