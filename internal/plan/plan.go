// Package plan makes every decision that autoetcd takes about a cluster.
//
// Next is a pure function of one host's Observation: it has no I/O, clock,
// randomness or memory. Every host runs it, takes the one step it returns and
// observes again, so a crash between any two steps loses nothing but time.
// "Rule N" refers to the safety rules in docs/architecture.md.
package plan

import "github.com/autoetcd/autoetcd/internal/model"

// phase is where a host stands. Each has one function that decides its next step.
type phase int

const (
	// retired: an operator has removed this host, which stays out.
	retired phase = iota
	// promised: it is bound to a bootstrap, with etcd stopped.
	promised
	// running: its etcd runs.
	running
	// scaledAway: its StatefulSet no longer wants it, and etcd has stopped.
	scaledAway
	// stopped: its data is intact.
	stopped
	// damaged: it has data that etcd cannot run on.
	damaged
	// blank: it has no data.
	blank
)

func phaseOf(r *model.Report) phase {
	switch {
	case r.Disk == model.Retired:
		return retired
	case r.Promise != nil:
		return promised
	case r.Running:
		return running
	case r.ScaledAway():
		return scaledAway
	case r.Disk == model.Intact:
		return stopped
	case r.Disk == model.Damaged:
		return damaged
	default:
		return blank
	}
}

var steps = [...]func(Observation) Decision{
	retired:    stepRetired,
	promised:   stepPromised,
	running:    stepRunning,
	scaledAway: stepScaledAway,
	stopped:    stepStopped,
	damaged:    stepDamaged,
	blank:      stepBlank,
}

// Next returns the step that this host should take now, or why it waits.
func Next(o Observation) Decision {
	phase := phaseOf(o.Self)
	// A recovery may begin in any phase but the first.
	if phase != retired {
		if decision, ok := o.enterRecovery(); ok {
			return decision
		}
	}
	decision := o.unlessPaused(steps[phase](o))
	if phase == retired || phase == promised {
		return decision
	}
	return o.blameOwnCertificate(o.awaitRecovery(decision))
}
