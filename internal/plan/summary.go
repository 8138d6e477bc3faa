package plan

import (
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Summary is the cluster at a glance.
type Summary struct {
	Generation model.Generation
	Hosts      []MemberStatus
	// CanLose is how many more voters can fail before quorum does.
	CanLose  int
	Warnings []string
	// HeldBack are the steps that wait for a pause to end.
	HeldBack []string
}

// MemberStatus is how one host stands in the cluster.
type MemberStatus struct {
	model.Member
	// Role is leader, voter, learner or spare.
	Role    string
	Zone    string
	Healthy bool
	// Note says why it is not healthy.
	Note string
	// Cause is what has been seen to be wrong with it, if anything. A healthy one may have one too.
	Cause      Cause
	ClientURLs []string
	StatusURL  string
	Space      model.Space
	Version    string
	Revision   int64
	// Lag is how many log entries it is behind the member that has most; nil if unknown.
	Lag *uint64
}

// Votes reports whether the host is the leader or another voter.
func (s MemberStatus) Votes() bool { return s.ID != 0 && !s.Learner }

// Summarize lists the members and spares, whatever this host's own part.
func Summarize(o Observation) Summary {
	c, ok := o.visibleCluster()
	if !ok {
		return Summary{HeldBack: o.heldBack()}
	}
	s := Summary{Generation: c.view.Generation, Warnings: c.warnings(), HeldBack: o.heldBack()}
	for _, m := range c.view.Members {
		s.Hosts = append(s.Hosts, c.statusOf(m))
	}
	for _, host := range filter(c.candidates(), c.isSpare) {
		spare := model.Member{Name: host.Name, Address: host.Address}
		s.Hosts = append(s.Hosts, MemberStatus{Member: spare, Role: "spare", Zone: host.Zone, Healthy: true, ClientURLs: host.ClientURLs, StatusURL: host.StatusURL, Version: host.Version})
	}
	s.CanLose = max(0, c.readyVotersBut(0)-quorum(len(c.view.Voters())))
	return s
}

func (o Observation) visibleCluster() (cluster, bool) {
	if o.Self.Running {
		return o.cluster(o.Self), true
	}
	view, ok := o.bestView()
	if o.Self.Disk == model.Intact && (!ok || relationOf(o.Self, view) == foreign || !view.Running) {
		return o.cluster(o.Self), true
	}
	return o.cluster(view), ok
}

func (c cluster) statusOf(m model.Member) MemberStatus {
	s := MemberStatus{Member: m, Role: "voter", Zone: c.zoneOf(m), Note: c.problem(m), Cause: c.cause(m)}
	s.Healthy = s.Note == ""
	if host, ok := c.owner(m); ok {
		s.Address, s.ClientURLs, s.Space, s.Version = host.Address, host.ClientURLs, host.Space, host.Version
		if s.StatusURL = host.StatusURL; host.ID == m.ID {
			s.Revision, s.Lag = host.Position.Revision, new(c.lag(host))
		}
	}
	switch {
	case m.Learner:
		s.Role = "learner"
	case m.ID == c.view.Leader:
		s.Role = "leader"
	}
	return s
}

func (c cluster) lag(host *model.Report) uint64 {
	foremost := host.Position.Index
	for _, r := range c.related(host, sameCluster) {
		foremost = max(foremost, r.Position.Index)
	}
	return foremost - host.Position.Index
}

func (c cluster) warnings() []string {
	warnings := slices.Concat(c.causeWarnings(), c.witnessWarnings(c.view.Generation), c.trustWarnings(), c.newCAWarnings(), c.spaceWarnings(), c.hashWarnings(), c.roomWarnings(),
		c.learnerWarnings(), c.usersWarnings(), c.zoneWarnings())
	if other := OtherWriter(c.Observation); other != "" {
		warnings = append(warnings, other)
	}
	if shipper, ok := Shipper(c.Observation); ok {
		warnings = append(warnings, shipper.Shipping.Warnings...)
	}
	if len(c.view.Voters()) == 2 {
		warnings = append(warnings, "two voters tolerate no loss; add a third host")
	}
	for _, address := range c.Self.Roster {
		listed := c.view.HasMemberAt(address) || c.Self.RosterIsInitial && c.Self.CalledAsEtcd()
		if host := c.host(address); !listed && !host.Answers() {
			warnings = append(warnings, fmt.Sprintf("%s is in the roster but does not answer; start it, or take it off the roster", host.Describe()))
		}
	}
	return warnings
}
