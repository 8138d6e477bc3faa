package model

import "time"

// The limits of a message.
const (
	MaxHosts     = 256
	MaxDecisions = 50
)

// Message is both the request and the reply of an exchange between two agents.
type Message struct {
	// Instance differs for each process. Within one, a higher Sequence is newer.
	Instance ID     `json:"instance"`
	Sequence uint64 `json:"sequence"`
	// Changes counts the changes to the report that may call for a decision.
	Changes uint64 `json:"changes"`
	Report  Report `json:"report"`
	// Reaches lists the hosts that answer the sender, so that all find all.
	Reaches []string `json:"reaches,omitempty"`
	// Decisions are the sender's latest, for status alone.
	Decisions []Decision `json:"decisions,omitempty"`
}

// Peer is another host, as seen from this one.
type Peer struct {
	Address string
	// Report is nil unless the host has been heard just now.
	Report *Report
	// Reachable means that it answers our calls, rather than only making its own.
	Reachable bool
	// Problem is why it does not.
	Problem string
	// Off means that nothing at all answered the last call to its peer port.
	Off bool
	// OneWay means that its calls have kept coming while nothing answered ours.
	OneWay bool
	// Expired means that the last call was refused because its certificate has run out.
	Expired bool
	// HeldData means that it had data when last heard, however long ago.
	HeldData bool
	// HadAuth means that auth was on in that data.
	HadAuth bool
	// Zone is the one that it had then.
	Zone string
	// OtherToken means that it is ignored, because it has another --initial-cluster-token.
	OtherToken bool
}

// Answers reports whether the host is heard and can be called.
func (p Peer) Answers() bool { return p.Report != nil && p.Reachable }

// Describe names a host that does not answer, with the cause if there is one.
func (p Peer) Describe() string {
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
