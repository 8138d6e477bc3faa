package plan

import (
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

const (
	mebibyte = 1 << 20
	// worthwhileWaste is the least that is worth a pause, unless the quota is small.
	worthwhileWaste = 64 * mebibyte
	// largestRequest is etcd's default limit, and a little more.
	largestRequest = 2 * mebibyte
)

// underQuota reports whether a database of this size leaves room to write.
func underQuota(s model.Space, size int64) bool {
	return s.Quota <= 0 || size <= s.Quota-max(s.Quota/10, min(largestRequest, s.Quota/4))
}

func wantsDefrag(s model.Space) bool {
	waste := s.Size - s.InUse
	if !underQuota(s, s.Size) && (waste >= s.Quota/10 || underQuota(s, s.InUse) && waste >= s.Quota/100) {
		return true
	}
	least := int64(worthwhileWaste)
	if s.Quota > 0 {
		least = min(least, s.Quota/8)
	}
	return s.Rested && waste >= least && waste >= s.Size/3
}

// obstacleToDefrag is empty if there is none on the member itself.
func obstacleToDefrag(s model.Space) string {
	// A defrag writes a second copy, and the WAL must be able to grow meanwhile.
	if s.Free < s.InUse+s.InUse/5+64*mebibyte {
		return "its disk has too little free space for a second copy of the database; make room there"
	}
	if s.Failure != "" {
		return "the last one failed: " + s.Failure
	}
	return ""
}

// nearQuota reports whether history should go before its time. It must have grown
// since the last compaction: if live data is what fills it, another frees nothing.
func nearQuota(s model.Space) bool {
	return s.Quota > 0 && s.InUse >= s.Quota/10*7 && s.InUse-s.Kept >= (s.Quota-s.Kept)/4
}

// freeSpace returns the leader's next step to keep the cluster under its quota.
func (c cluster) freeSpace() (Action, string) {
	self := c.Self
	members := filter(append(c.related(self, sameCluster), self), func(r *model.Report) bool { return r.Running && r.Space.Size > 0 })
	history := self.Position.Revision - max(1, self.Space.Compacted)
	// Members that are still compacting have not shown what the last one freed.
	current := filter(members, func(r *model.Report) bool { return r.Space.Compacted >= self.Space.Compacted })

	switch full, pressed := first(current, func(r *model.Report) bool { return nearQuota(r.Space) }); {
	case !self.Leads():
	case self.OutOfSpace() && all(members, func(r *model.Report) bool { return underQuota(r.Space, r.Space.Size) }):
		return Disarm{Alarm: self.AlarmsOf(model.NoSpace)[0]}, "every member has room again"
	case c.keepsHistory():
	case self.OutOfSpace() && history > 0:
		return Compact{Revision: self.Position.Revision}, "the quota is used up, so all history has to go"
	case pressed && history > 1:
		return Compact{Revision: self.Position.Revision - history/2}, full.Address + " is near its quota, so the older half of the history goes"
	}
	return nil, ""
}

// keepsHistory reports whether a member allows no compaction beyond the retention that its user set.
func (c cluster) keepsHistory() bool {
	return slices.ContainsFunc(append(c.related(c.view, sameCluster), c.view), func(r *model.Report) bool { return r.KeepsHistory })
}

func (c cluster) outOfSpace() Verdict {
	members := append(c.related(c.view, sameCluster), c.view)
	full := filter(members, func(r *model.Report) bool {
		return r.Running && !underQuota(r.Space, r.Space.InUse) && r.Position.Revision <= max(1, r.Space.Compacted)
	})
	if len(full) > 0 {
		slices.SortFunc(full, byAddress)
		return Verdict{
			State:  Degraded,
			Reason: fmt.Sprintf("writes are refused (NOSPACE): live data fills the quota of %d MiB on %s", full[0].Space.Quota/mebibyte, addresses(full)),
			Advice: "see what fills it with `autoetcd usage`; delete keys, or restart each member with a higher --quota-backend-bytes; the alarm then clears by itself",
		}
	}
	v := Verdict{
		State:  Degraded,
		Reason: "writes are refused (NOSPACE) until compaction and defrag have made room on " + memberAddresses(c.view.Members),
		Advice: "if this lasts, see the warnings; `autoetcd usage` shows who writes most",
	}
	if c.paused() {
		v.Advice = adviseResume + "; `autoetcd usage` shows who writes most"
	}
	if c.keepsHistory() {
		v.Advice = "run `etcdctl compact REVISION`, or restart each member with --compact-when-full; the defrag and the alarm then need nothing more"
	}
	return v
}

func (c cluster) spaceWarnings() []string {
	var warnings []string
	for _, m := range c.view.Members {
		host, ok := c.owner(m)
		if !ok || !host.Running {
			continue
		}
		space := host.Space
		if space.Kept > 0 && !underQuota(space, space.Kept+space.Quota/10) {
			warnings = append(warnings, m.Address+" is near its quota even after compaction; see what fills it with `autoetcd usage`, and delete keys or raise --quota-backend-bytes")
		}
		obstacle := obstacleToDefrag(space)
		if missing := filter(c.view.Members, func(m model.Member) bool { return !c.ready(m) && !c.pausing(m) }); len(missing) > 0 && !c.view.OutOfSpace() {
			obstacle = "it waits until every voter is ready, and " + c.describe(missing)
		}
		if wantsDefrag(space) && obstacle != "" {
			warnings = append(warnings, fmt.Sprintf("the defrag of %s is skipped: %s", m.Address, obstacle))
		}
	}
	return warnings
}
