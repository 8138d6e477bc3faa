package model

import (
	"fmt"
	"slices"
	"strings"
)

// Bootstrap is a proposal to begin a generation. It goes ahead only when every
// host in it has promised; then one of them writes the seed member, with all the
// voters in its membership, and the others copy it like any joiner.
type Bootstrap struct {
	Generation Generation `json:"generation"`
	// Participants are sorted by address.
	Participants []Participant `json:"seats"`
	// Recovery is nil for a new cluster.
	Recovery *Recovery `json:"recovery,omitempty"`
}

// Participant is one host's place in a bootstrap, under its next member ID.
type Participant struct {
	Member
	Spare bool `json:"spare,omitempty"`
}

// Promise binds a host to one bootstrap, across crashes.
type Promise struct {
	Bootstrap Bootstrap `json:"attempt"`
	// MemberID is the ID that this host has in the bootstrap.
	MemberID ID `json:"offer"`
}

// Failure says that a bootstrap or a request is over, and has changed nothing.
// It starts only at the host that could have carried it out; the others pass it on.
type Failure struct {
	// Bootstrap is the cluster ID that the bootstrap would have had.
	Bootstrap ID     `json:"bootstrap,omitempty"`
	RequestID ID     `json:"request_id,omitempty"`
	Cause     string `json:"cause"`
}

// Recovery makes a bootstrap continue earlier data, rather than create a cluster.
type Recovery struct {
	Proposer string `json:"proposer"`
	// SourceHost is empty unless the proposer has passed the decision to the host with the best copy.
	SourceHost string `json:"source_host,omitempty"`
	// Request is nil for an automatic recovery.
	Request *Request `json:"order,omitempty"`
	// Supersedes are the cluster IDs of bootstraps that were stuck or automatic, and are given up for this one.
	Supersedes []ID `json:"supersedes,omitempty"`
}

// Valid rejects a promise, read from a disk or the network, that no host made.
func (p Promise) Valid() bool {
	return p.Bootstrap.Generation.ClusterID != 0 && p.MemberID != 0 && len(p.Bootstrap.Voters()) > 0
}

func (b Bootstrap) String() string {
	if b.Recovery != nil {
		return fmt.Sprintf("begin generation %d with %s", b.Generation.Number, strings.Join(addressesOf(b.Voters()), ", "))
	}
	return fmt.Sprintf("create a cluster of %s", strings.Join(addressesOf(b.Voters()), ", "))
}

// Voters returns the first membership of the new generation.
func (b Bootstrap) Voters() []Member {
	var voters []Member
	for _, p := range b.Participants {
		if !p.Spare {
			voters = append(voters, p.Member)
		}
	}
	return voters
}

// Proposer returns the address of the host that began it.
func (b Bootstrap) Proposer() string {
	if b.Recovery != nil {
		return b.Recovery.Proposer
	}
	return b.Participants[0].Address
}

// Includes reports whether a host takes part, at its present address and under its present next member ID.
func (b Bootstrap) Includes(r *Report) bool {
	return slices.ContainsFunc(b.Participants, func(p Participant) bool { return p.ID == r.NextID && p.Address == r.Address })
}

// Binds reports whether a host has promised itself to it.
func (b Bootstrap) Binds(r *Report) bool {
	return r.Promise != nil && r.Promise.Bootstrap.Generation.ClusterID == b.Generation.ClusterID
}

// PromisedBy is Binds, with the same host to decide.
func (b Bootstrap) PromisedBy(r *Report) bool {
	return b.Binds(r) && r.Promise.Bootstrap.Decider() == b.Decider()
}

// Decider returns the address of the one host that may commit or abort it.
func (b Bootstrap) Decider() string {
	if b.Recovery != nil && b.Recovery.SourceHost != "" {
		return b.Recovery.SourceHost
	}
	return b.Proposer()
}

// DecidedBy goes by the next member ID, which a host keeps if its address changes.
func (b Bootstrap) DecidedBy(r *Report) bool {
	return slices.ContainsFunc(b.Participants, func(p Participant) bool { return p.Address == b.Decider() && p.ID == r.NextID })
}

// RequestID is zero unless an operator asked for the bootstrap.
func (b Bootstrap) RequestID() ID {
	if b.Recovery == nil || b.Recovery.Request == nil {
		return 0
	}
	return b.Recovery.Request.ID
}

// Supersedes reports whether a promise may be given up for it.
func (b Bootstrap) Supersedes(p *Promise) bool {
	return b.Recovery != nil && slices.Contains(b.Recovery.Supersedes, p.Bootstrap.Generation.ClusterID)
}
