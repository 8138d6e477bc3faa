package plan

import "slices"

// serve decides for a host whose etcd is running.
func serve(o Observation) Decision {
	self := o.Self
	c := o.cluster(self)
	if heirs := o.kin(self, descendant); len(heirs) > 0 {
		if self.Ready {
			return Decision{Verdict: conflict(self, heirs)}
		}
		return do(Joining, Stop{}, "%s holds a newer generation", heirs[0].Address)
	}
	if o.DiskVanished {
		return c.abandonVanishedDisk()
	}
	if record, why, ok := o.missingFromRecord(); ok {
		return c.meanwhile(record, why)
	}
	if o.wasRemoved() {
		return do(Joining, Stop{}, "member %s was removed from the cluster", self.ID)
	}
	if route, ok := c.missingRoute(); ok {
		return c.meanwhile(route, "it answers there, not at "+route.Member.Address)
	}
	if step := c.nextChange(); step != nil && step.Action != nil && self.leads() {
		return *step
	}
	return Decision{Verdict: c.verdict()}
}

// meanwhile takes a step that has no bearing on the cluster's state.
func (c cluster) meanwhile(action Action, why string) Decision {
	return Decision{Verdict: c.verdict(), Action: action, Why: why}
}

// abandonVanishedDisk decides for an etcd that runs on deleted files. They live
// only as long as the process, so it keeps them while it may be needed.
func (c cluster) abandonVanishedDisk() Decision {
	if c.readyVotersBut(c.Self.ID) >= quorum(len(c.view.voters())) {
		return do(Degraded, Stop{}, "its data directory has been emptied, and the others hold quorum")
	}
	return wait(Degraded, "do not restart it; save its data with `etcdctl snapshot save`, and bring the other voters back",
		"the data directory of %s has been emptied under a running etcd that the cluster cannot spare", c.Self.Address)
}

// missingFromRecord refills this host's record from its fellows (rule 4). If
// none of them has one, the leader starts a lineage for the data.
func (o Observation) missingFromRecord() (record Record, why string, ok bool) {
	self := o.Self
	fellows := o.kin(self, fellow)
	record = Record{Generation: self.Generation, Retired: o.retirements()}

	informed := filter(fellows, func(r Report) bool { return r.Generation.known() })
	if leader, ok := first(informed, Report.leads); ok && leader.Generation.Lineage != self.Generation.Lineage {
		record.Generation = leader.Generation
		return record, "the leader supplied the lineage", true
	}
	if !self.Generation.known() {
		if len(informed) > 0 {
			record.Generation = informed[0].Generation
			return record, informed[0].Address + " supplied the lineage", true
		}
		if self.leads() && len(fellows)+1 >= len(self.Members) {
			record.Generation.Lineage, record.Generation.Number = o.Fresh.Lineage, 1
			return record, "no member has a record of this data's lineage, so it starts one", true
		}
	}
	return record, "an operator has retired a host", len(record.Retired) > len(self.Retired)
}

// retirements returns every retired ID that this host or a fellow knows of.
func (o Observation) retirements() []ID {
	retired := slices.Concat(o.Self.Retired, o.Asked)
	for _, r := range o.kin(o.Self, fellow) {
		retired = append(retired, r.Retired...)
	}
	slices.Sort(retired)
	return slices.Compact(retired)
}
