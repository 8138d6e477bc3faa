package plan

import (
	"fmt"
	"slices"
)

// Attempt is a proposal to begin a generation. It goes ahead only when every
// host in it has promised; then one of them writes the first disk, with all the
// voters in its membership, and the others copy it like any joiner.
type Attempt struct {
	Generation Generation `json:"generation"`
	// Seats are sorted by address.
	Seats []Seat `json:"seats"`
	// Recovery is nil for a founding.
	Recovery *Recovery `json:"recovery,omitempty"`
}

// Seat is one host's place in an attempt, under the ID that it offered.
type Seat struct {
	Member
	Spare bool `json:"spare,omitempty"`
}

// Promise binds a host to one attempt, across crashes.
type Promise struct {
	Attempt Attempt `json:"attempt"`
	// Offer is the ID under which the attempt seats this host.
	Offer ID `json:"offer"`
}

// Valid rejects a promise, read from a disk or the network, that no host made.
func (p Promise) Valid() bool {
	return p.Attempt.Generation.ClusterID != 0 && p.Offer != 0 && len(p.Attempt.Voters()) > 0
}

func (a Attempt) String() string {
	if a.Recovery != nil {
		return fmt.Sprintf("begin generation %d with %s", a.Generation.Number, memberAddresses(a.Voters()))
	}
	return fmt.Sprintf("found a cluster of %s", memberAddresses(a.Voters()))
}

// Voters returns the first membership of the new generation.
func (a Attempt) Voters() []Member {
	voting := filter(a.Seats, func(s Seat) bool { return !s.Spare })
	return each(voting, func(s Seat) Member { return s.Member })
}

func (a Attempt) proposer() string {
	if a.Recovery != nil {
		return a.Recovery.Proposer
	}
	return a.Seats[0].Address
}

func (a Attempt) seats(r *Report) bool {
	return slices.ContainsFunc(a.Seats, func(s Seat) bool { return s.ID == r.Offer && s.Address == r.Address })
}

func (a Attempt) boundTo(r *Report) bool {
	return r.Promise != nil && r.Promise.Attempt.Generation.ClusterID == a.Generation.ClusterID
}

// promisedBy is boundTo, with the same host to decide.
func (a Attempt) promisedBy(r *Report) bool {
	return a.boundTo(r) && r.Promise.Attempt.decider() == a.decider()
}

// propose seats hosts in a new generation, the first of them as voters.
func propose(generation Generation, hosts []*Report, maxVoters int) Attempt {
	attempt := Attempt{Generation: generation}
	var seated []Member
	for i, host := range hosts {
		seated = append(seated, newMember(host, seated))
		attempt.Seats = append(attempt.Seats, Seat{Member: seated[i], Spare: i >= maxVoters})
	}
	return attempt
}

// newMember gives a host a name that none of the others has.
func newMember(host *Report, others []Member) Member {
	name := host.Name
	if slices.ContainsFunc(others, func(m Member) bool { return m.Name == name }) {
		name += "-" + host.Address
	}
	return Member{ID: host.Offer, Name: name, Address: host.Address, PeerURLs: host.PeerURLs}
}

// proposals returns the attempts that seat this host and whose proposers stand by them.
func (o Observation) proposals() []Attempt {
	proposers := filter(o.others(), func(r *Report) bool {
		return r.Promise != nil && r.Promise.Attempt.seats(o.Self) && r.Promise.Attempt.proposer() == r.Address
	})
	return each(proposers, func(r *Report) Attempt { return r.Promise.Attempt })
}

// keepPromise sees an attempt through, or leaves it once it cannot succeed.
func keepPromise(o Observation) Decision {
	attempt := o.Self.Promise.Attempt
	state, complete := Joining, completeFounding
	if attempt.Recovery != nil {
		state, complete = Recovering, completeRecovery
	}
	if heir, ok := first(o.others(), func(r *Report) bool { return r.HoldsData() && r.Generation.descendsFrom(attempt.Generation) }); ok {
		return do(state, Withdraw{}, "%s holds a generation that has replaced the attempt", heir.Address)
	}
	holders := filter(o.others(), func(r *Report) bool {
		return r.Disk == Intact && r.Generation.ClusterID == attempt.Generation.ClusterID
	})
	if len(holders) == 0 {
		return complete(o, attempt)
	}
	if source, ok := o.sourceAmong(holders); ok {
		return o.copyFrom(state, source, "it holds the first copy")
	}
	switch {
	case holders[0].lists(o.Self.Offer):
		return wait(state, "", "waiting for %s to start etcd", holders[0].Address)
	case o.Self.HoldsData():
		// Freed of their promises, enough such hosts would start the old generation again.
		return do(state, SetAside{}, "generation %d has replaced it", attempt.Generation.Number)
	}
	return do(state, Withdraw{}, "the cluster has formed, and this host is not one of its voters")
}

// undecided describes the hosts that are not known to have promised.
func (o Observation) undecided(attempt Attempt) []string {
	var undecided []string
	for _, seat := range attempt.Seats {
		if host := o.host(seat.Address); !host.answers() || !attempt.promisedBy(host.Report) {
			undecided = append(undecided, host.silence())
		}
	}
	return undecided
}

func (o Observation) moved(s Seat) bool {
	return slices.ContainsFunc(o.everyone(), func(r *Report) bool { return r.Offer == s.ID && r.Address != s.Address })
}

// deserted says who has left an attempt, once it is sure that nobody has built it.
func (o Observation) deserted(attempt Attempt) string {
	// A silent host may hold the first copy, and would need this host's vote.
	if !all(attempt.Seats, func(s Seat) bool { return o.host(s.Address).answers() || o.moved(s) }) {
		return ""
	}
	if seat, ok := first(attempt.Seats, o.moved); ok {
		return "the host that promised at " + seat.Address + " has moved"
	}
	if seat, ok := first(attempt.Seats, func(s Seat) bool { return !attempt.seats(o.host(s.Address).Report) }); ok {
		return seat.Address + " has left the attempt"
	}
	return ""
}
