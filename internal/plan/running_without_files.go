package plan

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// An etcd whose files have been deleted or hidden is a copy of the data for as long
// as it runs, so it stops only on evidence that others hold all that it has (rule 14).

const adviseSnapshot = "do not restart it; save its data with `etcdctl snapshot save`, and give that file to `autoetcd restore`"

// serveWithoutFiles is serve, less every step that would restart etcd or write to its directory.
func (c cluster) serveWithoutFiles() Decision {
	self := c.Self
	successors := c.related(self, descendant)
	if c.wasRemoved() {
		return do(Joining, Stop{KeepCopy: !c.hearsItsRemover()}, "member %s was removed from the cluster", self.ID)
	}
	if successor, ok := first(successors, (*model.Report).Serves); ok && !self.Ready && !c.outlivedItsFork(self) {
		return do(Joining, Stop{KeepCopy: true}, "%s serves a newer generation", successor.Address)
	}
	if len(successors) > 0 {
		return Decision{Verdict: conflict(self, successors)}
	}
	if route, ok := c.missingRoute(); ok {
		return c.meanwhile(route, "it answers there, not at "+route.Member.Address)
	}
	if step := c.nextChange(); step != nil && step.Action != nil && self.Leads() {
		return *step
	}
	if !self.Ready {
		return wait(NoQuorum, "bring the other voters back; if they are gone, "+adviseSnapshot, "%s runs on deleted or hidden files, and has no quorum", self.Address)
	}
	return Decision{Verdict: c.verdict()}
}

func (c cluster) vanished(m model.Member) bool {
	host, ok := c.owner(m)
	return ok && host.Vanished
}

// removeVanished lets such a member rejoin with a disk, if enough of the others have theirs.
func (c cluster) removeVanished() *Decision {
	vanished := filter(c.managed(), c.vanished)
	if len(vanished) == 0 {
		return nil
	}
	voters := c.view.Voters()
	durable := filter(voters, func(m model.Member) bool { return c.ready(m) && !c.vanished(m) })
	if i := slices.IndexFunc(vanished, func(m model.Member) bool { return m.Learner || len(durable) >= quorum(len(voters)-1) }); i >= 0 {
		return c.remove(vanished[i], "its files have been deleted or hidden, and the others hold quorum")
	}
	return new(wait(Degraded, "bring the other voters back, if they are off; otherwise "+adviseSnapshot,
		"the files of %s have been deleted or hidden under a running etcd that the cluster cannot spare", memberAddresses(vanished)))
}

// NeedsCopyAtExit reports whether an exit would end data that no other host is seen to hold.
func NeedsCopyAtExit(o Observation) bool { return o.Self.Vanished && !o.hearsItsRemover() }
