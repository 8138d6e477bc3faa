package model

import (
	"fmt"
	"slices"
	"strings"
)

// Bootstrap is a proposal to begin a generation. It goes ahead only when every
// host in it has promised; then one of them writes the first disk, with all the
// voters in its membership, and the others copy it like any joiner.
type Bootstrap struct {
	Generation Generation `json:"generation"`
	// Participants are sorted by address.
	Participants []Participant `json:"seats"`
	// Recovery is nil for a founding.
	Recovery *Recovery `json:"recovery,omitempty"`
}

// Participant is one host's place in an attempt, under the ID that it offered.
type Participant struct {
	Member
	Spare bool `json:"spare,omitempty"`
}

// Promise binds a host to one attempt, across crashes.
type Promise struct {
	Bootstrap Bootstrap `json:"attempt"`
	// MemberID is the ID under which the attempt seats this host.
	MemberID ID `json:"offer"`
}

// Failure says that an attempt or an order is over, and has changed nothing.
// It starts only at the host that could have carried it out; the others pass it on.
type Failure struct {
	// Bootstrap is the cluster ID that the attempt would have had.
	Bootstrap ID     `json:"attempt,omitempty"`
	RequestID ID     `json:"order,omitempty"`
	Cause     string `json:"cause"`
}

// Recovery makes an attempt continue earlier data, rather than found a cluster.
type Recovery struct {
	Proposer string `json:"proposer"`
	// SourceHost is empty unless the proposer has passed the decision to the host with the best copy.
	SourceHost string `json:"builder,omitempty"`
	// Request is nil if nobody asked.
	Request *Request `json:"order,omitempty"`
	// Supersedes are the cluster IDs of attempts that were stuck or unasked, and are given up for this one.
	Supersedes []ID `json:"supersedes,omitempty"`
}

// Valid rejects a promise, read from a disk or the network, that no host made.
func (p Promise) Valid() bool {
	return p.Bootstrap.Generation.ClusterID != 0 && p.MemberID != 0 && len(p.Bootstrap.Voters()) > 0
}

func (a Bootstrap) String() string {
	if a.Recovery != nil {
		return fmt.Sprintf("begin generation %d with %s", a.Generation.Number, strings.Join(addressesOf(a.Voters()), ", "))
	}
	return fmt.Sprintf("found a cluster of %s", strings.Join(addressesOf(a.Voters()), ", "))
}

// Voters returns the first membership of the new generation.
func (a Bootstrap) Voters() []Member {
	var voters []Member
	for _, s := range a.Participants {
		if !s.Spare {
			voters = append(voters, s.Member)
		}
	}
	return voters
}

func (a Bootstrap) Proposer() string {
	if a.Recovery != nil {
		return a.Recovery.Proposer
	}
	return a.Participants[0].Address
}

func (a Bootstrap) Includes(r *Report) bool {
	return slices.ContainsFunc(a.Participants, func(s Participant) bool { return s.ID == r.NextID && s.Address == r.Address })
}

func (a Bootstrap) Binds(r *Report) bool {
	return r.Promise != nil && r.Promise.Bootstrap.Generation.ClusterID == a.Generation.ClusterID
}

// PromisedBy is boundTo, with the same host to decide.
func (a Bootstrap) PromisedBy(r *Report) bool {
	return a.Binds(r) && r.Promise.Bootstrap.Decider() == a.Decider()
}

func (a Bootstrap) Decider() string {
	if a.Recovery != nil && a.Recovery.SourceHost != "" {
		return a.Recovery.SourceHost
	}
	return a.Proposer()
}

// DecidedBy goes by the offer, which a host keeps if its address changes.
func (a Bootstrap) DecidedBy(r *Report) bool {
	return slices.ContainsFunc(a.Participants, func(s Participant) bool { return s.Address == a.Decider() && s.ID == r.NextID })
}

// RequestID is zero unless an operator asked for the attempt.
func (a Bootstrap) RequestID() ID {
	if a.Recovery == nil || a.Recovery.Request == nil {
		return 0
	}
	return a.Recovery.Request.ID
}

func (a Bootstrap) Supersedes(p *Promise) bool {
	return a.Recovery != nil && slices.Contains(a.Recovery.Supersedes, p.Bootstrap.Generation.ClusterID)
}
