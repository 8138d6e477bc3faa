package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

const (
	// hashCheckEvery is the longest time between two comparisons of the members' keys.
	hashCheckEvery = time.Hour
	// cutLogTimeout is how long a member whose WAL ends early gets to catch up.
	cutLogTimeout = 10 * time.Second
)

// DamageIn returns the damage that a crash proves, if any. Only Raft's word that
// the log went back does: a full disk or an I/O error can cause any other message.
func DamageIn(crash string) string {
	if strings.Contains(crash, "Was the raft log corrupted") {
		return fmt.Sprintf("etcd crashed with %.200q", crash)
	}
	return ""
}

// check returns this member's part in comparing keys, if it has one now.
func (c cluster) check() (Action, string) {
	self := c.Self
	others := filter(c.related(self, sameCluster), (*model.Report).Serves)
	if leader, ok := first(others, (*model.Report).Leads); ok && leader.HashCheck.Covers(self) && leader.HashCheck.ID != self.HashCheck.ID {
		check := leader.HashCheck
		check.Hash, check.Failed = "", false
		return CheckHash{HashCheck: check}, "the leader is comparing the members' keys"
	}
	if slices.ContainsFunc(c.hosts, func(r *model.Report) bool { return r.KeepsAlarms }) {
		return nil, ""
	}
	// It takes three to tell which one is wrong.
	if !self.Leads() || len(others) < 2 || self.HashCheck.ID != 0 && !self.HashCheck.Ended() {
		return nil, ""
	}
	members := append(slices.Clip(others), self)
	alarms := len(self.AlarmsOf(model.Corrupt))
	var why string
	switch {
	case !all(members, self.HashCheck.Covers):
		why = "a member has started"
	case alarms > self.HashCheck.Alarms:
		why = "etcd has raised a CORRUPT alarm"
	case c.SinceHashCheck >= hashCheckEvery:
		why = "it is an hour since the last time"
	case c.SinceHashCheck >= time.Minute && slices.ContainsFunc(members, func(r *model.Report) bool { return r.HashCheck.Failed }):
		why = "the last time did not finish"
	default:
		return nil, ""
	}
	runs := each(members, func(r *model.Report) model.ID { return r.Run })
	return CheckHash{HashCheck: model.HashCheck{ID: c.Fresh.HashCheck, Revision: self.Position.Revision, Runs: runs, Alarms: alarms}}, why
}

// ownDamage says what is wrong with this running member's data, if a quorum of
// the others vouches for theirs. It also names a wait, if it is timing one.
func (c cluster) ownDamage() (damage, timer string) {
	self := c.Self
	needed := quorum(len(self.Voters()))
	others := filter(c.related(self, sameCluster), (*model.Report).Serves)
	if len(others) < needed {
		return "", ""
	}
	if c.LogIsCut && !self.Ready {
		if timer = "cut log"; c.waited(timer) >= cutLogTimeout {
			damage = "its WAL ends before its database does, and etcd does not get ready"
		}
		return damage, timer
	}

	checked := filter(others, func(r *model.Report) bool { return r.HashCheck.ID == self.HashCheck.ID && r.HashCheck.Hash != "" })
	for _, r := range checked {
		agreeing := filter(checked, func(other *model.Report) bool { return other.HashCheck.Hash == r.HashCheck.Hash })
		if self.HashCheck.Hash == "" || origins(agreeing) < needed {
			continue
		}
		if r.HashCheck.Hash != self.HashCheck.Hash {
			return fmt.Sprintf("its keys at revision %d differ from those of %s", self.HashCheck.Revision, addresses(agreeing)), ""
		}
		// etcd's check sees old revisions too. It trusts the leader, so it counts only if it blames this member alone.
		if alarms := self.AlarmsOf(model.Corrupt); self.HashCheck.Alarms > 0 && len(alarms) == 1 && alarms[0].Member == self.ID {
			return "etcd's corruption check found that its history differs from the others'", ""
		}
	}
	return "", ""
}

// originOf names the member that a hash speaks for. A new member has any changed value that its source had.
func originOf(r *model.Report) model.ID { return cmp.Or(r.CopiedFrom, r.ID) }

// origins counts members, but a source and its copies as one.
func origins(members []*model.Report) int {
	return len(slices.Compact(slices.Sorted(slices.Values(each(members, originOf)))))
}

// allAgree reports whether the latest hash check has found this member's keys on every voter.
func (c cluster) allAgree() bool {
	own := c.Self.HashCheck
	return own.Hash != "" && own.Covers(c.Self) && all(c.Self.Voters(), func(m model.Member) bool {
		host, ok := c.owner(m)
		return ok && host.HashCheck.ID == own.ID && host.HashCheck.Hash == own.Hash
	})
}

// clearCorruption disarms an alarm once the member that it blames is gone.
func (c cluster) clearCorruption() (Action, string) {
	if alarm, ok := first(c.Self.AlarmsOf(model.Corrupt), func(a model.Alarm) bool { return c.Self.HasRemoved(a.Member) }); ok && c.Self.Leads() {
		return Disarm{Alarm: alarm}, "the member that it blames has been replaced"
	}
	return nil, ""
}

func (c cluster) corrupted() Verdict {
	return Verdict{
		State:  Degraded,
		Reason: "etcd refuses requests (CORRUPT): the data of " + memberAddresses(c.view.Members) + " differs, and no single member is known to be at fault yet",
		Advice: "if this lasts, compare them with `etcdctl endpoint hashkv --cluster`, empty the data directory of each that is wrong, and run `etcdctl alarm disarm`",
	}
}

// differing returns the members whose keys are known to differ from those of the view.
func (c cluster) differing() []*model.Report {
	check := c.view.HashCheck
	return filter(c.related(c.view, sameCluster), func(r *model.Report) bool {
		return r.HashCheck.ID == check.ID && r.HashCheck.Hash != "" && check.Hash != "" && r.HashCheck.Hash != check.Hash
	})
}

// hashWarnings tells of a difference that no majority settles.
func (c cluster) hashWarnings() []string {
	differing := c.differing()
	if len(differing) == 0 {
		return nil
	}
	text := fmt.Sprintf("the keys of %s differ from those of %s", c.view.Address, addresses(differing))
	for _, m := range c.view.Members {
		if host, ok := c.owner(m); ok {
			if source, ok := c.view.Member(host.CopiedFrom); ok {
				text += fmt.Sprintf(", and %s is only a copy of %s", m.Address, source.Address)
			}
		}
	}
	return []string{text + "; a member that a majority contradicts is replaced, and otherwise empty the data directory of the wrong one, " +
		"or if several are wrong, give a snapshot of a sound one to `autoetcd restore`"}
}

// stepDamaged gives up damaged data only after the leader has removed its
// member, which proves that the others hold quorum without it (rule 4).
func stepDamaged(o Observation) Decision {
	self := o.Self
	if leader, ok := first(o.others(), (*model.Report).Leads); ok && leader.Serves() {
		k := relationOf(self, leader)
		listed := slices.ContainsFunc(leader.Members, func(m model.Member) bool { return m.ID == self.ID || m.Address == self.Address })
		if k == descendant && o.outlivedItsFork(self) {
			return pastTheFork(self, []*model.Report{leader})
		}
		if !listed && k != foreign && k != ancestor {
			return do(StateDamaged, SetAside{}, "it is damaged (%s), and the others hold quorum", self.Damage)
		}
	}
	return wait(StateDamaged, "bring the other members back, and this host rejoins by itself; if there are none, give a snapshot to `autoetcd restore`, or see what `autoetcd recover` can keep",
		"the data on %s is damaged (%s), and stays untouched while it might be the last copy", self.Address, self.Damage)
}
