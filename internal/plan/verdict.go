package plan

import (
	"fmt"
	"slices"
)

// verdict says how the cluster stands, as seen from a host that is part of it.
func (c cluster) verdict() Verdict {
	if rivals := c.rivals(c.view); len(rivals) > 0 {
		return conflict(c.view, rivals)
	}
	if !c.view.Serves() {
		if leader, ok := first(c.kin(c.view, fellow), Report.leads); ok {
			return Verdict{
				State:  Joining,
				Reason: fmt.Sprintf("%s is catching up with the leader, %s", c.view.Address, leader.Address),
				Advice: "if this lasts, check that the two reach each other's peer port",
			}
		}
		return c.withoutQuorum()
	}
	if step := c.nextChange(); step != nil {
		return step.Verdict
	}
	if ailing := filter(c.view.Members, func(m Member) bool { return m.Learner || !c.ready(m) }); len(ailing) > 0 {
		return c.degraded(ailing)
	}
	if n := len(c.view.Members); n > 1 {
		return Verdict{State: Healthy, Reason: fmt.Sprintf("all %d voters are ready", n)}
	}
	return Verdict{State: Healthy, Reason: "the only voter is ready"}
}

func (c cluster) degraded(ailing []Member) Verdict {
	v := Verdict{State: Degraded, Reason: c.describe(ailing)}
	if m, ok := first(ailing, func(m Member) bool { return !c.claimed(m) }); ok {
		v.Advice = fmt.Sprintf("start autoetcd on %s; if it is gone for good, run `autoetcd member remove %[1]s`", m.Address)
		if c.Policy.ReplaceAfter > 0 && len(c.candidates()) > 0 {
			v.Advice += fmt.Sprintf("; a spare takes its seat after %s of silence", c.Policy.ReplaceAfter)
		}
	}
	return v
}

// withoutQuorum explains why no leader serves.
func (c cluster) withoutQuorum() Verdict {
	voters := c.view.voters()
	needed := quorum(len(voters))
	absent := filter(voters, func(m Member) bool {
		host, ok := c.claimant(m)
		return !ok || !host.Running
	})
	lost := filter(absent, func(m Member) bool {
		_, lost := c.lost(m)
		return lost
	})

	v := Verdict{State: NoQuorum, Reason: fmt.Sprintf("a quorum is %d of %d voters, but %s", needed, len(voters), c.describe(absent))}
	switch {
	case len(voters) == 0:
		v.Reason = fmt.Sprintf("the only data in sight, on %s, is damaged", c.view.Address)
		v.Advice = "bring the other members back"
	case len(voters)-len(lost) < needed:
		v.Advice = "if their volumes are not mounted, mount them; otherwise too few disks are left, and quorum has to be rebuilt from the survivors"
	case len(voters)-len(absent) < needed:
		v.Advice = "start autoetcd on those hosts; service resumes at quorum"
	default:
		v.Reason = fmt.Sprintf("enough of the voters %s are running, but they have no leader yet", memberAddresses(voters))
		v.Advice = "if this lasts, check that they reach each other's peer port"
	}
	return v
}

func (c cluster) describe(members []Member) string {
	return list(each(members, func(m Member) string { return m.Address + " " + c.ailment(m) }))
}

// ailment says what keeps a member from being a ready voter; empty if nothing.
func (c cluster) ailment(m Member) string {
	if host, ok := c.claimant(m); ok {
		switch {
		case host.ID != m.ID:
			return "is copying the data"
		case !host.Running:
			return "has not started etcd"
		case m.Learner:
			return "is catching up"
		case !host.Ready:
			return "is not ready"
		}
		return ""
	}
	if disk, lost := c.lost(m); lost {
		return "is " + string(disk)
	}
	switch host := c.host(m.Address); {
	case host.answers():
		return "holds other data"
	case c.agentless(m):
		return "runs etcd, but no agent answers there"
	case host.Problem != "":
		return "does not answer (" + host.Problem + ")"
	}
	return "does not answer"
}

// Summary is the cluster at a glance.
type Summary struct {
	Generation Generation
	Hosts      []Standing
	// CanLose is how many more voters can fail before quorum does.
	CanLose  int
	Warnings []string
}

// Standing is how one host stands in the cluster.
type Standing struct {
	Member
	// Role is leader, voter, learner or spare.
	Role    string
	Healthy bool
	// Note says why it is not healthy.
	Note       string
	ClientURLs []string
}

// Votes reports whether the host is the leader or another voter.
func (s Standing) Votes() bool { return s.ID != 0 && !s.Learner }

// Summarize lists the members and spares, whatever this host's own part.
func Summarize(o Observation) Summary {
	c, ok := o.visibleCluster()
	if !ok {
		return Summary{}
	}
	s := Summary{Generation: c.view.Generation, Warnings: c.warnings()}
	for _, m := range c.view.Members {
		s.Hosts = append(s.Hosts, c.standing(m))
	}
	for _, host := range filter(c.candidates(), c.isSpare) {
		spare := Member{Name: host.Name, Address: host.Address}
		s.Hosts = append(s.Hosts, Standing{Member: spare, Role: "spare", Healthy: true, ClientURLs: host.ClientURLs})
	}
	s.CanLose = max(0, c.readyVotersBut(0)-quorum(len(c.view.voters())))
	return s
}

func (o Observation) visibleCluster() (cluster, bool) {
	if o.Self.Running {
		return o.cluster(o.Self), true
	}
	view, ok := o.bestView()
	if o.Self.Disk == Intact && (!ok || o.Self.kinshipOf(view) == stranger || !view.Running) {
		return o.cluster(o.Self), true
	}
	return o.cluster(view), ok
}

func (c cluster) standing(m Member) Standing {
	s := Standing{Member: m, Role: "voter", Note: c.ailment(m)}
	s.Healthy = s.Note == ""
	if host, ok := c.claimant(m); ok {
		s.Address, s.ClientURLs = host.Address, host.ClientURLs
	}
	switch {
	case m.Learner:
		s.Role = "learner"
	case m.ID == c.view.Leader:
		s.Role = "leader"
	}
	return s
}

func (c cluster) warnings() []string {
	var warnings []string
	if len(c.view.voters()) == 2 {
		warnings = append(warnings, "two voters tolerate no loss; add a third host")
	}
	for _, address := range c.Self.Roster {
		seated := slices.ContainsFunc(c.view.Members, func(m Member) bool { return m.Address == address })
		if host := c.host(address); !seated && !host.answers() {
			warnings = append(warnings, fmt.Sprintf("%s is in the roster but does not answer; start it, or take it off the roster", host.silence()))
		}
	}
	return warnings
}
