// Package roster says which hosts should run the cluster, and which of them this machine is.
package roster

import (
	"context"
	"slices"
	"strings"
)

// A Host is one entry of a roster.
type Host struct {
	Name    string // "" if the entry gave none
	Scheme  string // that of a peer URL, or "" if the entry gave none
	Address string // host:peer-port, as ParseAddress spells it
}

// A Kind says what a roster is made of, and so what it means for a host to leave it.
type Kind int

// The kinds.
const (
	Listed   Kind = iota // by hand; a list only ever adds
	Ordinals             // of a StatefulSet; empty at zero replicas
	Nodes                // that a DaemonSet selects
)

// A Roster is a set of hosts, sorted by address. It is shared: callers must not change Hosts.
type Roster struct {
	Hosts    []Host
	Kind     Kind
	Zone     string   // this host's, if the source knows it
	Warnings []string // faults of the set-up that leave the roster usable, each with its fix
}

// A Source supplies the current roster.
type Source interface {
	// Roster never waits on the outside world. If the current roster cannot
	// be had, it returns the last good one together with the error.
	Roster() (Roster, error)
}

// A Refresher is a Source that lags behind the truth, and can be told to catch up.
type Refresher interface {
	// Refresh asks at once, and returns when Roster has the outcome or ctx ends.
	Refresh(ctx context.Context)
}

// New returns the roster of hosts, whose addresses must be distinct.
func New(hosts ...Host) Roster {
	sorted := slices.Clone(hosts)
	slices.SortFunc(sorted, func(a, b Host) int { return strings.Compare(a.Address, b.Address) })
	return Roster{Hosts: sorted}
}

// Roster makes a fixed roster its own Source.
func (r Roster) Roster() (Roster, error) { return r, nil }

// Find returns the host at address.
func (r Roster) Find(address string) (Host, bool) {
	i := slices.IndexFunc(r.Hosts, func(h Host) bool { return h.Address == address })
	if i < 0 {
		return Host{}, false
	}
	return r.Hosts[i], true
}

// Addresses returns every host's address, in order.
func (r Roster) Addresses() []string {
	addresses := make([]string, len(r.Hosts))
	for i, h := range r.Hosts {
		addresses[i] = h.Address
	}
	return addresses
}
