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
	// Seats are sorted by address. The first belongs to the proposer.
	Seats []Seat `json:"seats"`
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
	return p.Attempt.Generation.ClusterID != 0 && p.Offer != 0 && len(p.Attempt.Seats) > 0
}

func (a Attempt) String() string {
	return fmt.Sprintf("found a cluster of %s", memberAddresses(a.Voters()))
}

// Voters returns the first membership of the new generation.
func (a Attempt) Voters() []Member {
	voting := filter(a.Seats, func(s Seat) bool { return !s.Spare })
	return each(voting, func(s Seat) Member { return s.Member })
}

func (a Attempt) proposer() string { return a.Seats[0].Address }

func (a Attempt) seats(r Report) bool {
	return slices.ContainsFunc(a.Seats, func(s Seat) bool { return s.ID == r.Offer && s.Address == r.Address })
}

func (a Attempt) promisedBy(r Report) bool {
	return r.Promise != nil && r.Promise.Attempt.Generation.ClusterID == a.Generation.ClusterID
}

// propose seats hosts, which are sorted by address, in a new generation.
func propose(generation Generation, hosts []Report, maxVoters int) Attempt {
	attempt := Attempt{Generation: generation}
	var seated []Member
	for i, host := range hosts {
		seated = append(seated, newMember(host, seated))
		attempt.Seats = append(attempt.Seats, Seat{Member: seated[i], Spare: i >= maxVoters})
	}
	return attempt
}

// newMember gives a host a name that none of the others has.
func newMember(host Report, others []Member) Member {
	name := host.Name
	if slices.ContainsFunc(others, func(m Member) bool { return m.Name == name }) {
		name += "-" + host.Address
	}
	return Member{ID: host.Offer, Name: name, Address: host.Address, PeerURLs: host.PeerURLs}
}

// proposalFor finds an attempt that seats this host and whose proposer stands by it.
func (o Observation) proposalFor(self Report) (Attempt, bool) {
	for _, r := range o.others() {
		if r.Promise != nil && r.Promise.Attempt.seats(self) && r.Promise.Attempt.proposer() == r.Address {
			return r.Promise.Attempt, true
		}
	}
	return Attempt{}, false
}

// keepPromise sees an attempt through, or leaves it once it cannot succeed.
func keepPromise(o Observation) Decision {
	attempt := o.Self.Promise.Attempt
	if source, ok := o.sourceFor(o.Self.Offer); ok {
		return do(Joining, Copy{From: source}, "it holds the first copy")
	}
	if holder, ok := first(o.others(), func(r Report) bool { return r.Generation.ClusterID == attempt.Generation.ClusterID }); ok {
		if !holder.lists(o.Self.Offer) {
			return do(Joining, Withdraw{}, "the cluster has formed, and this host is not one of its voters")
		}
		return wait(Joining, "", "waiting for %s to start etcd", holder.Address)
	}
	// Once a witness has the lineage, no other attempt can succeed.
	testified := slices.ContainsFunc(o.Witnesses, func(w Witness) bool { return w.attests(attempt.Generation) })
	if testified && attempt.proposer() == o.Self.Address {
		return build(o, attempt)
	}
	if why := o.broken(attempt); why != "" {
		return do(Waiting, Withdraw{}, "%s", why)
	}

	var undecided []string
	for _, seat := range attempt.Seats {
		if host := o.host(seat.Address); !host.answers() || !attempt.promisedBy(*host.Report) {
			undecided = append(undecided, host.silence())
		}
	}
	if len(undecided) > 0 {
		return wait(Waiting, "if this lasts, start those hosts and read their status",
			"promised to %s; waiting for %s to promise too", attempt, list(undecided))
	}
	if attempt.proposer() != o.Self.Address {
		return wait(Waiting, "", "waiting for %s to write the first copy", attempt.proposer())
	}
	return build(o, attempt)
}

// build writes the witnesses first, so that no cluster serves without them.
func build(o Observation, attempt Attempt) Decision {
	if w, ok := first(o.Witnesses, func(w Witness) bool { return w.contradicts(attempt.Generation) }); ok {
		return do(Waiting, Withdraw{}, "%s records another cluster", w.Name)
	}
	if waiting, ok := o.awaitWitness(); ok {
		return waiting
	}
	if w, ok := first(o.Witnesses, Witness.empty); ok {
		return do(Waiting, Testify{Witness: w.Name, Generation: attempt.Generation}, "every host has promised")
	}
	return do(Waiting, Build{}, "every host has promised")
}

// broken says why an attempt can no longer succeed, if that is so.
func (o Observation) broken(attempt Attempt) string {
	seated := each(attempt.Seats, func(s Seat) string { return s.Address })
	if o.Self.RosterProblem == "" && !slices.Equal(seated, o.Self.Roster) || !attempt.seats(o.Self) {
		return "the roster has changed since this host promised"
	}
	if holder, ok := first(o.others(), Report.HoldsData); ok {
		return fmt.Sprintf("%s already holds a cluster", holder.Address)
	}
	// A silent host may hold the first copy, and would need this host's vote.
	if !all(seated, func(address string) bool { return o.host(address).answers() }) {
		return ""
	}
	for _, address := range seated {
		if !attempt.seats(*o.host(address).Report) {
			return fmt.Sprintf("%s has left the attempt", address)
		}
	}
	return ""
}
