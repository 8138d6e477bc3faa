package plan

import (
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Planned work needs the maintenance lock (rule 9). The leader names its holder in its report; that
// member takes it, says so in its own, and releases it when it is ready again. So the
// lock outlives a leader change, and needs no key.

// maintenanceTask is planned work that interrupts one member.
type maintenanceTask struct {
	action Action
	why    string
}

func maintenanceDue(r *model.Report) (maintenanceTask, bool) {
	if r.Running && r.Trust.Reload {
		return maintenanceTask{Stop{Restart: true}, "it reads its CAs only when it starts, and they have changed"}, true
	}
	if r.Running && wantsDefrag(r.Space) && obstacleToDefrag(r.Space) == "" {
		why := fmt.Sprintf("only %d of its %d MiB are in use", r.Space.InUse/mebibyte, r.Space.Size/mebibyte)
		return maintenanceTask{Defragment{SendClientsAway: len(r.Voters()) > 1}, why}, true
	}
	return maintenanceTask{}, false
}

func needsMaintenance(r *model.Report) bool {
	_, ok := maintenanceDue(r)
	return ok
}

// allHealthy means that no repair is due, and that every member is a ready voter. Under
// NOSPACE a defrag is itself a repair, and a missing member does not hold it up.
func (c cluster) allHealthy() bool {
	whole := all(c.managed(), func(m model.Member) bool { return !m.Learner && c.ready(m) })
	return c.nextChange() == nil && (whole || c.view.OutOfSpace() && !c.Self.Trust.Reload)
}

func (c cluster) pausing(m model.Member) bool {
	host, ok := c.owner(m)
	return ok && host.HoldsLock
}

// lockHolder returns the member that may have the maintenance lock, or zero.
func (c cluster) lockHolder() model.ID {
	self := c.Self
	if !self.Leads() {
		return 0
	}
	hosts := append(c.related(self, sameCluster), self) // the leader goes last
	if holder, ok := first(hosts, func(r *model.Report) bool { return r.ID == self.LockHolder }); ok && (holder.HoldsLock || needsMaintenance(holder) && !c.paused()) {
		return self.LockHolder
	}
	// A member that follows this leader can no longer take a lock that the last one gave out.
	follows := func(r *model.Report) bool {
		m, listed := self.Member(r.ID)
		return !r.HoldsLock && (r.Leader == self.ID || !listed || m.IsPersonsLearner())
	}
	if c.paused() || !c.allHealthy() || !all(hosts, follows) {
		return 0
	}
	// A member that has yet to see what the last compaction freed may be about to want the lock before the leader.
	if slices.ContainsFunc(hosts, func(r *model.Report) bool { return r.Ready && r.Space.Compacted < self.Space.Compacted }) {
		hosts = hosts[:len(hosts)-1]
	}
	if next, ok := first(hosts, needsMaintenance); ok {
		return next.ID
	}
	return 0
}

// maintain returns this host's next step of planned work, if it has one.
func (c cluster) maintain() (Action, string) {
	self := c.Self
	work, due := maintenanceDue(self)
	members := c.related(self, sameCluster)
	safe := c.allHealthy() && !slices.ContainsFunc(members, func(r *model.Report) bool { return r.HoldsLock })

	switch {
	case !self.HoldsLock && c.paused():
		return work.action, work.why // to be shown as held back
	case !self.HoldsLock:
		holder := slices.ContainsFunc(append(members, self), func(r *model.Report) bool { return r.ID == self.Leader && r.LockHolder == self.ID })
		if due && holder && safe && !Needed(c.Observation) {
			return AcquireLock{}, "planned work is due, and the cluster can spare this member"
		}
	case !self.Ready:
	case !due:
		return ReleaseLock{}, "this member is ready again"
	case c.paused():
		return ReleaseLock{}, "an operator has paused planned work"
	case !safe:
		return ReleaseLock{}, "the cluster cannot spare this member now"
	default:
		if transferee, ok := c.transferee(); ok && self.Leads() {
			// Clients stay connected through a defrag. After a restart they need the time that a new leader gives them.
			_, defrags := work.action.(Defragment)
			return TransferLeadership{To: transferee, KeepLeases: defrags}, "the leader is about to pause"
		}
		return work.action, work.why
	}
	return nil, ""
}

// Needed reports whether this member may be the only one that clients are
// connected to, because all the others have only just restarted. One counts
// as soon as it runs, since it serves a moment before its report says so.
func Needed(o Observation) bool {
	others := filter(o.related(o.Self, sameCluster), func(r *model.Report) bool { return r.Serves() || r.JustStarted })
	return o.Self.Serves() && len(others) >= quorum(len(o.Self.Voters())) && all(others, func(r *model.Report) bool { return r.JustStarted })
}

// Transferee returns the voter that a leader which is stopping should transfer leadership to.
func Transferee(o Observation) (model.Member, bool) {
	transferee, ok := o.cluster(o.Self).transferee()
	return transferee, ok && o.Self.Running && o.Self.Leader == o.Self.ID
}

// transferee picks a ready voter to lead next, if possible one that is staying, is not slow, and is in the --leader-zone.
func (c cluster) transferee() (model.Member, bool) {
	ready := filter(c.view.Voters(), func(m model.Member) bool { return m.ID != c.view.Leader && c.ready(m) })
	staying := filter(ready, func(m model.Member) bool { return !c.scaledAway(m) && !c.retired(m) && !c.vanished(m) })
	quick := filter(staying, func(m model.Member) bool { return c.cause(m) != DiskSlow })
	return first(slices.Concat(filter(quick, c.inLeaderZone), quick, staying, ready), func(model.Member) bool { return true })
}
