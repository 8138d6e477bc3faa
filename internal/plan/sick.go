package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// A member is sick only beside a healthier one, so when all are slow nothing here happens (rule 18).

const (
	// Another member must answer so many times sooner, or sync so many times faster. A read waits for several syncs, and varies more.
	soonerBy, fasterBy = 10, 4
	// stallTime is how long a sync must take for its disk to count as stalled.
	stallTime = 5 * time.Second
	// slowSync is the least at which a change of leader is worth its pause.
	slowSync = 20 * time.Millisecond
	// slowTime is how long a leader must be the slow one. It outlasts the age of any report.
	slowTime  = 5 * time.Second
	slowTimer = "slow leader"
	// hangTime is far longer than a defrag of the largest database.
	hangTime = 10 * time.Minute
)

func stalled(r *model.Report) bool { return r.Pace.Syncing >= stallTime }

// otherVoters returns the reports of the other voters that serve.
func (c cluster) otherVoters() []*model.Report {
	return filter(c.related(c.Self, sameCluster), func(r *model.Report) bool { return r.Serves() && c.Self.Lists(r.ID) })
}

func (c cluster) hasVoterWithin(limit time.Duration) bool {
	return slices.ContainsFunc(c.otherVoters(), func(r *model.Report) bool { return r.Pace.Slowest() < limit })
}

// stepsAside reports whether this member should send its clients to the others.
func (c cluster) stepsAside() bool {
	self, pace := c.Self, c.Self.Pace
	late := max(c.Policy.ElectionTimeout, time.Second)
	// Of hosts that are out of sight nothing is known, but they cannot be worse than no leader.
	unheard := filter(self.Voters(), func(m model.Member) bool { return !c.owned(m) && !c.isLost(m) })
	cutOff := self.Leader == 0 && len(unheard) >= quorum(len(self.Voters()))
	switch {
	case self.HoldsLock:
		return false
	case !self.SteppedAside:
		return pace.Waiting >= late && (cutOff || c.hasVoterWithin(pace.Waiting/soonerBy))
	default:
		// It returns later than it left, and for a smaller difference, so that it cannot flap.
		return cutOff || pace.SinceLate < 2*late && c.hasVoterWithin(max(pace.Waiting, late)/2)
	}
}

// fasterVoters returns those whose disks are much faster than a host's, if they are a quorum without it.
func (c cluster) fasterVoters(slow *model.Report) []*model.Report {
	if slow.Pace.Sync < slowSync {
		return nil
	}
	faster := filter(c.related(slow, sameCluster), func(r *model.Report) bool {
		return r.Serves() && r.Pace.Sync > 0 && max(r.Pace.Sync, r.Pace.Syncing)*fasterBy < slow.Pace.Sync
	})
	if len(faster) < quorum(len(slow.Voters())) {
		return nil
	}
	return faster
}

// handOver has a leader with a slow disk give way. Leading may be what slows a disk,
// so it is not handed to a member that has lately given it up.
func (c cluster) handOver() (step Decision, slow bool) {
	self := c.Self
	if !self.Leads() || self.LockHolder != 0 {
		return step, false
	}
	successor, slow := first(c.fasterVoters(self), func(r *model.Report) bool { return !r.HandedOver && !r.Vanished && self.Lists(r.ID) })
	if !slow {
		return step, false
	}
	if step = c.meanwhile(nil, ""); c.waited(slowTimer) >= slowTime {
		to, _ := self.Member(successor.ID)
		step.Action = TransferLeadership{To: to, ForSpeed: true}
		step.Why = fmt.Sprintf("a sync takes %s here, and %s there", self.Pace.Sync.Round(time.Millisecond), successor.Pace.Sync.Round(time.Millisecond))
	}
	step.Timer = slowTimer
	return step, true
}

// Hangs reports whether etcd has long answered nothing here, although its disk works
// and a leader that serves is connected to it. Only a restart can help then.
func Hangs(o Observation) bool {
	self := o.Self
	return self.Pace.Waiting >= hangTime && !stalled(self) && !self.Vanished && !self.HoldsLock && !o.paused() && self.Leader != 0 &&
		slices.ContainsFunc(o.related(self, sameCluster), func(r *model.Report) bool {
			m, _ := r.Member(self.ID)
			return r.Leads() && m.Linked
		})
}
