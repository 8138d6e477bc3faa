package model

import (
	"fmt"
	"slices"
	"strings"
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

// Failure says that an attempt or an order is over, and has changed nothing.
// It starts only at the host that could have carried it out; the others pass it on.
type Failure struct {
	// Attempt is the cluster ID that the attempt would have had.
	Attempt ID     `json:"attempt,omitempty"`
	Order   ID     `json:"order,omitempty"`
	Cause   string `json:"cause"`
}

// Recovery makes an attempt continue earlier data, rather than found a cluster.
type Recovery struct {
	Proposer string `json:"proposer"`
	// Builder is empty unless the proposer has passed the decision to the host with the best copy.
	Builder string `json:"builder,omitempty"`
	// Order is nil if nobody asked.
	Order *Order `json:"order,omitempty"`
	// Supersedes are the cluster IDs of attempts that were stuck or unasked, and are given up for this one.
	Supersedes []ID `json:"supersedes,omitempty"`
}

// Valid rejects a promise, read from a disk or the network, that no host made.
func (p Promise) Valid() bool {
	return p.Attempt.Generation.ClusterID != 0 && p.Offer != 0 && len(p.Attempt.Voters()) > 0
}

func (a Attempt) String() string {
	if a.Recovery != nil {
		return fmt.Sprintf("begin generation %d with %s", a.Generation.Number, strings.Join(addressesOf(a.Voters()), ", "))
	}
	return fmt.Sprintf("found a cluster of %s", strings.Join(addressesOf(a.Voters()), ", "))
}

// Voters returns the first membership of the new generation.
func (a Attempt) Voters() []Member {
	var voters []Member
	for _, s := range a.Seats {
		if !s.Spare {
			voters = append(voters, s.Member)
		}
	}
	return voters
}

func (a Attempt) Proposer() string {
	if a.Recovery != nil {
		return a.Recovery.Proposer
	}
	return a.Seats[0].Address
}

func (a Attempt) Includes(r *Report) bool {
	return slices.ContainsFunc(a.Seats, func(s Seat) bool { return s.ID == r.Offer && s.Address == r.Address })
}

func (a Attempt) Binds(r *Report) bool {
	return r.Promise != nil && r.Promise.Attempt.Generation.ClusterID == a.Generation.ClusterID
}

// PromisedBy is boundTo, with the same host to decide.
func (a Attempt) PromisedBy(r *Report) bool {
	return a.Binds(r) && r.Promise.Attempt.Decider() == a.Decider()
}

func (a Attempt) Decider() string {
	if a.Recovery != nil && a.Recovery.Builder != "" {
		return a.Recovery.Builder
	}
	return a.Proposer()
}

// DecidedBy goes by the offer, which a host keeps if its address changes.
func (a Attempt) DecidedBy(r *Report) bool {
	return slices.ContainsFunc(a.Seats, func(s Seat) bool { return s.Address == a.Decider() && s.ID == r.Offer })
}

// OrderID is zero unless an operator asked for the attempt.
func (a Attempt) OrderID() ID {
	if a.Recovery == nil || a.Recovery.Order == nil {
		return 0
	}
	return a.Recovery.Order.ID
}

func (a Attempt) Supersedes(p *Promise) bool {
	return a.Recovery != nil && slices.Contains(a.Recovery.Supersedes, p.Attempt.Generation.ClusterID)
}
