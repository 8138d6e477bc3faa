package model

import "time"

// Peer is another host, as seen from this one.
type Peer struct {
	Address string
	// Report is nil unless the host has been heard just now.
	Report *Report
	// Reachable means that it answers our calls, rather than only making its own.
	Reachable bool
	// Problem is why it does not.
	Problem string
	// HeldData means that it had data when last heard, however long ago.
	HeldData bool
}

// Answers reports whether the host is heard and can be called.
func (p Peer) Answers() bool { return p.Report != nil && p.Reachable }

// Silence names a host that does not answer, with the cause if there is one.
func (p Peer) Silence() string {
	if p.Problem == "" {
		return p.Address
	}
	return p.Address + " (" + p.Problem + ")"
}

// Decision is something that a host did, and why.
type Decision struct {
	Address string    `json:"address"`
	Time    time.Time `json:"time"`
	Action  string    `json:"action"`
	Reason  string    `json:"reason"`
	Error   string    `json:"error"`
}
