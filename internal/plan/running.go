package plan

import "cmp"

// stepRunning decides for a host whose etcd is running.
func stepRunning(o Observation) Decision {
	decision := serve(o)
	c := o.cluster(o.Self)
	decision.LockHolder, decision.StepAside = c.lockHolder(), c.stepsAside()
	if o.Self.Leads() && o.tracksRemovals() {
		decision.Replacing = cmp.Or(c.nextChange(), &Decision{}).Replacing
	}
	return decision
}

func serve(o Observation) Decision {
	self := o.Self
	c := o.cluster(self)
	switch successors := o.related(self, descendant); {
	case self.Vanished:
		return c.serveWithoutFiles()
	case len(successors) > 0 && self.Ready:
		return Decision{Verdict: conflict(self, successors)}
	case len(successors) > 0:
		return do(Joining, Stop{}, "%s holds a newer generation", successors[0].Address)
	}
	if record, why, ok := c.missingFromRecord(); ok {
		return c.meanwhile(record, why)
	}
	if o.wasRemoved() {
		return do(Joining, Stop{}, "member %s was removed from the cluster", self.ID)
	}
	if route, ok := c.missingRoute(); ok {
		return c.meanwhile(route, "it answers there, not at "+route.Member.Address)
	}
	if self.Unpublished {
		return do(Joining, Stop{}, "its first proposal was lost, and a restart is quicker than its own retry")
	}
	// This is a repair, and takes no lock: the first to restart is refused by all that have not.
	if self.Trust.Outdated {
		return do(Degraded, Stop{}, "none of the CAs that it started with is still in use, so it refuses every new connection")
	}
	damage, timer := c.ownDamage()
	if damage != "" {
		decision := do(StateDamaged, MarkCorrupt{}, "%s", damage)
		decision.Timer = timer
		return decision
	}
	if step := c.nextChange(); step != nil && step.Action != nil && self.Leads() {
		return *step
	}
	for _, upkeep := range []func() (Action, string){c.clearCorruption, c.freeSpace, c.check, c.maintain} {
		if action, why := upkeep(); action != nil {
			return c.meanwhile(action, why)
		}
	}
	if w, ok := first(o.Witnesses, Witness.empty); ok && self.Serves() && self.Generation.Known() {
		return c.meanwhile(WriteWitness{Witness: w.Name, Generation: self.Generation}, "it is empty")
	}
	if step, slow := c.handOver(); slow && timer == "" {
		return step
	}
	return Decision{Verdict: c.verdict(), Timer: timer}
}

// meanwhile takes a step that has no bearing on the cluster's state.
func (c cluster) meanwhile(action Action, why string) Decision {
	return Decision{Verdict: c.verdict(), Action: action, Why: why}
}
