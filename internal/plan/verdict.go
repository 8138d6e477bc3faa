package plan

import (
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// verdict says how the cluster stands, as seen from a host that is part of it.
func (c cluster) verdict() Verdict {
	if conflicting := c.conflicting(c.view); len(conflicting) > 0 {
		return conflict(c.view, conflicting)
	}
	if successor := c.successorInBackup(c.view); successor != nil {
		return behindBackup(c.view, successor)
	}
	leader, led := first(c.related(c.view, sameCluster), (*model.Report).Leads)
	if c.view.HoldsLock && !c.view.Ready && (led || all(c.view.Voters(), c.owned)) {
		return Verdict{State: Degraded, Reason: c.view.Address + " is pausing for planned work"}
	}
	if m, _ := c.view.Member(c.view.ID); !c.view.Serves() && (!c.view.Ready || !m.IsPersonsLearner()) {
		if awaitsData(c.view) {
			return Verdict{State: Joining, Reason: c.view.Address + " waits for the leader to send it the data", Advice: c.adviseLinks("the members")}
		}
		if led && c.disabling(m) != "" {
			return c.degraded(filter(c.view.Members, func(other model.Member) bool {
				return !c.ready(other) && (other.ID == m.ID || !other.IsPersonsLearner())
			}))
		}
		if led && c.view.SteppedAside {
			return Verdict{
				State:  Joining,
				Reason: fmt.Sprintf("%s sends its clients away until it keeps up with the leader, %s", c.view.Address, leader.Address),
				Advice: c.adviseLinks("the two"),
			}
		}
		if led {
			return Verdict{
				State:  Joining,
				Reason: fmt.Sprintf("%s is catching up with the leader, %s", c.view.Address, leader.Address),
				Advice: c.adviseLinks("the two"),
			}
		}
		// A member that serves has a leader, so there is a quorum.
		if witness, ok := first(c.related(c.view, sameCluster), (*model.Report).Serves); ok && c.view.Lists(witness.Leader) {
			leader, _ := c.view.Member(witness.Leader)
			return Verdict{
				State:  Joining,
				Reason: fmt.Sprintf("%s does not hear the leader, %s, which %s follows", c.view.Address, leader.Address, witness.Address),
				Advice: c.adviseLinks("the two"),
			}
		}
		return c.withoutQuorum()
	}
	if step := c.nextChange(); step != nil {
		return step.Verdict
	}
	if len(c.view.AlarmsOf(model.Corrupt)) > 0 {
		return c.corrupted()
	}
	if c.view.OutOfSpace() {
		return c.outOfSpace()
	}
	if unhealthy := filter(c.managed(), func(m model.Member) bool { return m.Learner || !c.ready(m) }); len(unhealthy) > 0 {
		return c.degraded(unhealthy)
	}
	if n := len(c.view.Voters()); n > 1 {
		return Verdict{State: Healthy, Reason: fmt.Sprintf("all %d voters are ready", n)}
	}
	return Verdict{State: Healthy, Reason: "the only voter is ready"}
}

// adviseLinks names a proxy if there is one: Raft goes through it, and the agents do not.
func (c cluster) adviseLinks(who string) string {
	if r, ok := first(c.hosts, func(r *model.Report) bool { return r.Proxy != "" }); ok {
		return fmt.Sprintf("%s sends its Raft traffic through the proxy %s; if this lasts, add the peers to NO_PROXY", r.Address, r.Proxy)
	}
	return "if this lasts, check that " + who + " reach each other's peer port"
}

func (c cluster) degraded(unhealthy []model.Member) Verdict {
	advice, unexplained := c.adviseOnCauses(unhealthy)
	absent := filter(unexplained, func(m model.Member) bool { return !c.owned(m) })
	commands := each(absent, func(m model.Member) string { return "`autoetcd member remove " + c.handle(m) + "`" })
	if len(absent) == 1 {
		advice = append(advice, fmt.Sprintf("%s; if it is gone for good, run %s", c.adviseStart(absent[0].Address), commands[0]))
	} else if len(absent) > 1 {
		advice = append(advice, fmt.Sprintf("%s; if they are gone for good, run %s", c.adviseStart(memberAddresses(absent)), list(commands)))
	}
	if (len(absent) > 0 || slices.ContainsFunc(unhealthy, c.hasStalled)) && c.Policy.ReplaceAfter > 0 && len(c.candidates()) > 0 {
		advice = append(advice, fmt.Sprintf("a spare takes its place once it has been unreachable for %s", c.Policy.ReplaceAfter))
	}
	return Verdict{State: Degraded, Reason: c.describe(unhealthy), Advice: joinAdvice(advice...)}
}

// withoutQuorum explains why no leader serves.
func (c cluster) withoutQuorum() Verdict {
	voters := c.view.Voters()
	needed := quorum(len(voters))
	absent := filter(voters, func(m model.Member) bool {
		host, ok := c.owner(m)
		return !ok || !host.Running || stalled(host)
	})
	lost := filter(absent, c.isLost)
	remedies, unexplained := c.adviseOnCauses(absent)

	v := Verdict{State: NoQuorum, Reason: fmt.Sprintf("a quorum is %d of %d voters, but %s", needed, len(voters), c.describe(absent))}
	switch {
	case awaitsData(c.view):
		v.Reason = fmt.Sprintf("the only member in sight, on %s, has not been sent the data yet", c.view.Address)
		v.Advice = "bring the other members back; if they are gone for good, run `autoetcd recover`"
	case len(voters) == 0:
		v.Reason = fmt.Sprintf("the only data in sight, on %s, is damaged", c.view.Address)
		v.Advice = "bring the other members back"
	case len(voters)-len(lost) < needed:
		v.Advice = "start the unreachable hosts, and quorum is rebuilt from the best data; if they are gone for good, run `autoetcd recover`"
	case len(voters)-len(absent) < needed && len(voters)-len(unexplained) >= needed:
		v.Advice = joinAdvice(append(remedies, "service then resumes")...)
	case len(voters)-len(absent) < needed:
		v.Advice = c.adviseStart("those hosts") + ", and service resumes at quorum; if they are gone for good, run `autoetcd recover`"
	default:
		v.Reason = fmt.Sprintf("enough of the voters %s are running, but they have no leader yet", memberAddresses(voters))
		v.Advice = c.adviseLinks("they")
	}
	return v
}

func (c cluster) describe(members []model.Member) string {
	return list(each(members, func(m model.Member) string { return m.Address + " " + c.problem(m) }))
}

// problem says what keeps a member from being a ready voter; empty if nothing.
func (c cluster) problem(m model.Member) string {
	if c.knownRemoved(c.view, m.ID) {
		return "has been removed"
	}
	if host, ok := c.owner(m); ok {
		switch {
		case host.ID != m.ID && lacksRoom(host, c.view.DatabaseSize()) != "":
			return lacksRoom(host, c.view.DatabaseSize())
		case c.disabling(m) != "":
			return causeTexts[c.disabling(m)].problem
		case host.Trouble != "" && !host.Ready:
			return host.Trouble
		case host.Vanished:
			return "runs on deleted or hidden files"
		case host.ID != m.ID:
			return "is copying the data"
		case host.HoldsLock && !host.Ready:
			return "is pausing for planned work"
		case !host.Running:
			return "has not started etcd"
		case m.Learner && (!host.Ready || !m.IsPersonsLearner()):
			return "is catching up"
		case host.SteppedAside && !host.Ready:
			return "does not keep up with the leader, and sends its clients away"
		case !host.Ready:
			return "is not ready"
		}
		return ""
	}
	if disk, lost := c.lost(m); lost {
		return "is " + string(disk)
	}
	switch host := c.host(m.Address); {
	case m.Unstarted:
		return "has not started"
	case host.Answers():
		return "holds other data"
	case host.Expired:
		return causeTexts[CertificateExpired].problem
	case c.agentless(m):
		return "runs etcd, but no agent answers there"
	case host.Problem != "":
		return "does not answer (" + host.Problem + ")"
	}
	return "does not answer"
}
