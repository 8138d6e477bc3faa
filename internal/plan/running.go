package plan

import "cmp"

// stepRunning decides for a host whose etcd is running.
func stepRunning(o Observation) Decision {
	decision := serve(o)
	c := o.cluster(o.Self)
	decision.LockHolder, decision.StepAside = c.lockHolder(), c.stepsAside()
	if o.Self.Leads() && (o.tracksRemovals() || o.paused()) {
		change := cmp.Or(c.nextChange(), &Decision{})
		decision.Replacing, decision.HeldBack = change.Replacing, change.HeldBack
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
		return do(Degraded, Stop{Restart: true}, "none of the CAs that it started with is still in use, so it refuses every new connection")
	}
	damage, timer := c.ownDamage()
	// The leader must first record where it is, or it would not find the damaged disk to replace.
	if damage != "" && (!self.Moved || !self.Ready) {
		decision := do(StateDamaged, MarkCorrupt{}, "%s", damage)
		decision.Timer = timer
		return decision
	}
	if step := c.nextChange(); step != nil && step.Action != nil && self.Leads() {
		return *step
	}
	var held []Decision
	for _, upkeep := range []func() (Action, string){c.clearCorruption, c.freeSpace, c.check, c.maintain, c.fillWitness} {
		if action, why := upkeep(); action != nil {
			step := c.meanwhile(action, why)
			if !c.holdsBack(step) {
				return step
			}
			held = append(held, step)
		}
	}
	if len(held) > 0 {
		return held[0]
	}
	// Health comes before zone. A decision has one timer, so damage comes before both.
	for _, transfer := range []func() (Decision, bool){c.handOver, c.returnToLeaderZone} {
		if step, due := transfer(); due && timer == "" {
			return step
		}
	}
	return Decision{Verdict: c.verdict(), Timer: timer}
}

func (c cluster) fillWitness() (Action, string) {
	if w, ok := first(c.Witnesses, Witness.empty); ok && c.Self.Serves() && c.Self.Generation.Known() {
		return WriteWitness{Witness: w.Name, Generation: c.Self.Generation}, "it is empty"
	}
	return nil, ""
}

// meanwhile takes a step that has no bearing on the cluster's state.
func (c cluster) meanwhile(action Action, why string) Decision {
	return Decision{Verdict: c.verdict(), Action: action, Why: why, routine: true}
}
