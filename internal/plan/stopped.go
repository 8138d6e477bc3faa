package plan

import (
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// diskFullPause is how long etcd stays stopped on a full disk before it is tried again.
const diskFullPause, diskFullTimer = 20 * time.Second, "disk full"

// stepStopped decides for a host whose disk is intact and whose etcd is stopped.
func stepStopped(o Observation) Decision {
	self := o.Self
	if !o.CalledAll {
		return wait(Waiting, "", "calling the other hosts before starting etcd")
	}
	if successors := o.related(self, descendant); len(successors) > 0 {
		return yieldToDescendant(o, successors)
	}
	if exit, ok := o.exitAsRemoved(); ok {
		return exit
	}
	if o.wasRemoved() {
		return rejoin(o)
	}
	if twin, ok := o.twin(); ok {
		return twin
	}
	if successor := o.successorInBackup(self); successor != nil {
		return Decision{Verdict: behindBackup(self, successor)}
	}
	if o.AwaitsBackup && !slices.ContainsFunc(o.related(self, sameCluster), (*model.Report).Serves) {
		return wait(Waiting, "", "asking the backup store whether it holds a later generation")
	}
	if conflicting := o.conflicting(self); len(conflicting) > 0 && !o.rosterSharesHistory() {
		return Decision{Verdict: conflict(self, conflicting)}
	}
	if step, ok := o.beforeAdopting(); ok {
		return step
	}
	start := do(Waiting, Start{}, "the disk holds member %s of %s", self.ID, self.Generation)
	if self.DiskFull {
		// etcd would only crash again, and take with it the agent that can say why.
		if o.waited(diskFullTimer) < diskFullPause {
			start = wait(Waiting, "make room there; etcd then starts by itself", "etcd has crashed because the disk of %s is full", self.Address)
		}
		start.Timer = diskFullTimer
	}
	return start
}

// twin keeps two copies of one disk from running Raft under one ID. The one that runs
// is the member, or else the one at the recorded address. A disk with no twin has moved.
func (o Observation) twin() (Decision, bool) {
	self := o.Self
	recorded, _ := self.Member(self.ID)
	moved := recorded.Address != self.Address
	if twins := filter(o.related(self, foreign), func(r *model.Report) bool {
		return r.ID == self.ID && r.Generation.ClusterID == self.Generation.ClusterID && r.Disk == model.Intact && (r.Running || moved)
	}); len(twins) > 0 {
		return Decision{Verdict: conflict(self, append(twins, filter(o.conflicting(self), func(r *model.Report) bool { return !slices.Contains(twins, r) })...))}, true
	}
	witness, ok := first(o.related(self, sameCluster), func(r *model.Report) bool {
		m, _ := r.Member(self.ID)
		return m.Linked && m.Address != self.Address
	})
	if !ok {
		return Decision{}, false
	}
	return wait(Conflict, "stop that etcd if this disk has moved here; empty this data directory if it is a copy",
		"this disk holds member %s, which %s is still connected to at another address", self.ID, witness.Address), true
}

// rosterSharesHistory lets a cluster restart although one stray host holds
// other data. The stray, which has no such majority, stays out.
func (o Observation) rosterSharesHistory() bool {
	members := filter(o.related(o.Self, sameCluster), func(r *model.Report) bool { return slices.Contains(o.Self.Roster, r.Address) })
	return len(members) > 0 && len(members)+1 >= quorum(len(o.Self.Roster))
}

// yieldToDescendant decides for data that a later generation has replaced (rule 7).
func yieldToDescendant(o Observation, successors []*model.Report) Decision {
	successor, serving := first(successors, (*model.Report).Serves)
	if !serving {
		successor = successors[0]
	}
	fork, _ := successor.Generation.ForkFrom(o.Self.Generation)
	if o.outlivedItsFork(o.Self) {
		return pastTheFork(o.Self, successors)
	}
	if !serving {
		return wait(Joining, "bring the newer generation's voters back; if they are gone for good, run `autoetcd recover`",
			"%s holds the newer %s; this host keeps its data until that serves", successor.Address, successor.Generation)
	}
	return do(Joining, SetAside{}, "generation %d has replaced it, and it holds nothing beyond the fork at revision %d", successor.Generation.Number, fork.Position.Revision)
}

func pastTheFork(self *model.Report, successors []*model.Report) Decision {
	verdict := conflict(self, successors)
	verdict.Reason += "; the log on this host goes past the fork"
	return Decision{Verdict: verdict}
}

// outlivedItsFork reports whether a host's log goes past the point at which a later generation left it.
func (o Observation) outlivedItsFork(r *model.Report) bool {
	return slices.ContainsFunc(o.related(r, descendant), func(successor *model.Report) bool {
		fork, _ := successor.Generation.ForkFrom(r.Generation)
		return fork.OutlivedAt(r.Position)
	})
}

func (o Observation) wasRemoved() bool { return o.knownRemoved(o.Self, o.Self.ID) }

// knownRemoved reports whether any host of view's generation has applied a member's removal.
func (o Observation) knownRemoved(view *model.Report, id model.ID) bool {
	return view.HasRemoved(id) || slices.ContainsFunc(o.everyone(), func(r *model.Report) bool { return r.HasRemoved(id) && relationOf(view, r) == sameCluster })
}

// hearsItsRemover reports whether a leader is in sight whose cluster has removed this member.
func (o Observation) hearsItsRemover() bool {
	return slices.ContainsFunc(o.related(o.Self, sameCluster), func(r *model.Report) bool { return r.Leads() && r.HasRemoved(o.Self.ID) })
}

// rejoin decides for a member that has been removed. Only the leader is sure to
// know whether it was also retired, and its word proves that other copies exist.
func rejoin(o Observation) Decision {
	self := o.Self
	if slices.Contains(o.retirements(), self.ID) {
		return do(StateRetired, Retire{}, "an operator removed this host")
	}
	if o.hearsItsRemover() {
		return do(Joining, SetAside{}, "member %s was removed from the cluster", self.ID)
	}
	return wait(Joining, "bring the other members back, or name one of them in this host's roster",
		"member %s was removed; this host keeps its data until it hears the cluster's leader", self.ID)
}

func stepRetired(Observation) Decision {
	return wait(StateRetired, "stop autoetcd here; or, to rejoin, empty the data directory",
		"an operator removed this host with `autoetcd member remove`")
}
