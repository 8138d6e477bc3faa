package plan

import (
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// leaderZoneTime is how long a voter in the --leader-zone must have been fit before it is asked to lead.
const leaderZoneTime = 15 * time.Second

// inLeaderZone needs both hosts' flags to agree, or two leaders would pass leadership to and fro.
func (c cluster) inLeaderZone(m model.Member) bool {
	host, ok := c.owner(m)
	return ok && host.Zone != "" && host.Zone == host.LeaderZone && host.LeaderZone == c.view.LeaderZone
}

// returnToLeaderZone has a leader outside the --leader-zone give way to a healthy voter in it.
func (c cluster) returnToLeaderZone() (step Decision, due bool) {
	self := c.Self
	if !self.Leads() || self.LeaderZone == "" || self.Zone == self.LeaderZone || self.LockHolder != 0 || c.nextChange() != nil && !c.paused() {
		return step, false
	}
	to, due := first(self.Voters(), func(m model.Member) bool {
		host, _ := c.owner(m)
		return c.inLeaderZone(m) && c.problem(m) == "" && c.cause(m) == "" && !host.HandedOver && !host.HoldsLock && !host.JustStarted
	})
	if !due {
		return step, false
	}
	step = c.meanwhile(nil, "")
	if step.Timer = "leader zone " + to.Address; c.waited(step.Timer) >= leaderZoneTime {
		step.Action, step.Why = TransferLeadership{To: to, KeepLeases: true}, "it is in zone "+self.LeaderZone+", which --leader-zone names"
	}
	return step, true
}
