// Package plan makes every decision that autoetcd takes about a cluster.
//
// Next is a pure function of one host's Observation: it has no I/O, clock,
// randomness or memory. Every host runs it, takes the one step it returns and
// looks again, so a crash between any two steps loses nothing but time.
// "Rule N" refers to the safety rules in docs/architecture.md.
package plan

import "github.com/autoetcd/autoetcd/internal/model"

// Next returns the step that this host should take now, or why it waits.
func Next(o Observation) Decision {
	if o.Self.Disk == model.Retired {
		return stayRetired()
	}
	if decision, ok := o.enterRecovery(); ok {
		return decision
	}
	if o.Self.Promise != nil {
		return keepPromise(o)
	}
	return o.awaitRecovery(carryOn(o))
}

// carryOn decides within the present generation.
func carryOn(o Observation) Decision {
	switch self := o.Self; {
	case self.Running:
		decision := serve(o)
		decision.LockHolder = o.cluster(self).grant()
		return decision
	case self.ScaledAway():
		return awaitExit(o)
	case self.Disk == model.Intact:
		return resume(o)
	case self.Disk == model.Damaged:
		return replaceDamaged(o)
	default:
		return joinOrFound(o)
	}
}
