package plan

import (
	"fmt"
	"slices"
)

const (
	mebibyte = 1 << 20
	// worthwhileWaste is the least that is worth a pause, unless the quota is small.
	worthwhileWaste = 64 * mebibyte
	// largestRequest is etcd's default limit, and a little more.
	largestRequest = 2 * mebibyte
)

// Space is a running member's database against its quota and its disk, in bytes.
type Space struct {
	Size  int64 `json:"size"`
	InUse int64 `json:"in_use"`
	// Quota is negative if there is none.
	Quota int64 `json:"quota"`
	Free  int64 `json:"free"`
	// Compacted is the revision of the last compaction, and Kept what was in use after it.
	Compacted int64 `json:"compacted,omitempty"`
	Kept      int64 `json:"kept,omitempty"`
	// Rested is false for a while after a defrag. Failure is why the last one failed, lately.
	Rested  bool   `json:"rested,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// Alarm is one of etcd's alarms, and the member that it names.
type Alarm struct {
	Kind   string `json:"kind"`
	Member ID     `json:"member"`
}

// The kinds of alarm.
const (
	NoSpace = "NOSPACE"
	Corrupt = "CORRUPT"
)

func (r *Report) alarms(kind string) []Alarm {
	return filter(r.Alarms, func(a Alarm) bool { return a.Kind == kind })
}

func (r *Report) outOfSpace() bool { return len(r.alarms(NoSpace)) > 0 }

// roomy reports whether a database of this size leaves room to write.
func (s Space) roomy(size int64) bool {
	return s.Quota <= 0 || size <= s.Quota-max(s.Quota/10, min(largestRequest, s.Quota/4))
}

func (s Space) wantsDefrag() bool {
	waste := s.Size - s.InUse
	if !s.roomy(s.Size) && (waste >= s.Quota/10 || s.roomy(s.InUse) && waste >= s.Quota/100) {
		return true
	}
	least := int64(worthwhileWaste)
	if s.Quota > 0 {
		least = min(least, s.Quota/8)
	}
	return s.Rested && waste >= least && waste >= s.Size/3
}

// obstacleToDefrag is empty if there is none on the member itself.
func (s Space) obstacleToDefrag() string {
	// A defrag writes a second copy, and the WAL must be able to grow meanwhile.
	if s.Free < s.InUse+s.InUse/5+64*mebibyte {
		return "its disk has too little free space for a second copy of the database; make room there"
	}
	if s.Failure != "" {
		return "the last one failed: " + s.Failure
	}
	return ""
}

// pressed reports whether history should go before its time. It must have grown
// since the last compaction: if live data is what fills it, another frees nothing.
func (s Space) pressed() bool {
	return s.Quota > 0 && s.InUse >= s.Quota/10*7 && s.InUse-s.Kept >= (s.Quota-s.Kept)/4
}

// freeSpace returns the leader's next step to keep the cluster under its quota.
func (c cluster) freeSpace() (Action, string) {
	self := c.Self
	members := filter(append(c.kin(self, fellow), self), func(r *Report) bool { return r.Running && r.Space.Size > 0 })
	history := self.Position.Revision - max(1, self.Space.Compacted)
	// Members that are still compacting have not shown what the last one freed.
	current := filter(members, func(r *Report) bool { return r.Space.Compacted >= self.Space.Compacted })

	switch full, pressed := first(current, func(r *Report) bool { return r.Space.pressed() }); {
	case !self.leads():
	case self.outOfSpace() && all(members, func(r *Report) bool { return r.Space.roomy(r.Space.Size) }):
		return Disarm{Alarm: self.alarms(NoSpace)[0]}, "every member has room again"
	case c.keepsHistory():
	case self.outOfSpace() && history > 0:
		return Compact{Revision: self.Position.Revision}, "the quota is used up, so all history has to go"
	case pressed && history > 1:
		return Compact{Revision: self.Position.Revision - history/2}, full.Address + " is near its quota, so the older half of the history goes"
	}
	return nil, ""
}

// keepsHistory reports whether a member allows no compaction beyond the retention that its user set.
func (c cluster) keepsHistory() bool {
	return slices.ContainsFunc(append(c.kin(c.view, fellow), c.view), func(r *Report) bool { return r.KeepsHistory })
}

func (c cluster) outOfSpace() Verdict {
	members := append(c.kin(c.view, fellow), c.view)
	full := filter(members, func(r *Report) bool {
		return r.Running && !r.Space.roomy(r.Space.InUse) && r.Position.Revision <= max(1, r.Space.Compacted)
	})
	if len(full) > 0 {
		slices.SortFunc(full, byAddress)
		return Verdict{
			State:  Degraded,
			Reason: fmt.Sprintf("writes are refused (NOSPACE): live data fills the quota of %d MiB on %s", full[0].Space.Quota/mebibyte, addresses(full)),
			Advice: "delete keys, or restart each member with a higher --quota-backend-bytes; the alarm then clears by itself",
		}
	}
	v := Verdict{
		State:  Degraded,
		Reason: "writes are refused (NOSPACE) until compaction and defrag have made room on " + memberAddresses(c.view.Members),
		Advice: "if this lasts, see the warnings",
	}
	if c.keepsHistory() {
		v.Advice = "run `etcdctl compact REVISION`, or restart each member with --compact-when-full; the defrag and the alarm then need nothing more"
	}
	return v
}

func (c cluster) spaceWarnings() []string {
	var warnings []string
	for _, m := range c.view.Members {
		host, ok := c.claimant(m)
		if !ok || !host.Running {
			continue
		}
		space := host.Space
		if space.Kept > 0 && !space.roomy(space.Kept+space.Quota/10) {
			warnings = append(warnings, m.Address+" is near its quota even after compaction; delete keys, or raise --quota-backend-bytes")
		}
		obstacle := space.obstacleToDefrag()
		if missing := filter(c.view.Members, func(m Member) bool { return !c.ready(m) && !c.pausing(m) }); len(missing) > 0 && !c.view.outOfSpace() {
			obstacle = "it waits until every voter is ready, and " + c.describe(missing)
		}
		if space.wantsDefrag() && obstacle != "" {
			warnings = append(warnings, fmt.Sprintf("the defrag of %s is skipped: %s", m.Address, obstacle))
		}
	}
	return warnings
}
