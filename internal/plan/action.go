package plan

import (
	"fmt"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Action is one step. Each is atomic, and safe to repeat.
type Action interface {
	fmt.Stringer
	isAction()
}

type action struct{}

func (action) isAction() {}

// Steps that a host takes on its own etcd and disk.
type (
	// Start runs etcd on the disk's data.
	Start struct{ action }
	// Stop ends etcd and keeps its data.
	Stop struct {
		action
		// KeepCopy first sets a snapshot aside, for an etcd whose files are gone.
		KeepCopy bool
	}
	// SetAside moves the data out of the way, which leaves the disk blank.
	SetAside struct{ action }
	// Retire stops etcd and marks the disk so that it stays out until wiped.
	Retire struct{ action }
	// Pledge durably promises this host to an attempt.
	Pledge struct {
		action
		Promise model.Promise
	}
	// Withdraw forgets this host's offer, and its promise if it made one.
	Withdraw struct {
		action
		// Failure, if set, goes into this host's reports once the promise is gone.
		Failure *model.Failure
	}
	// Refuse ends an order that has not been proposed.
	Refuse struct {
		action
		Failure model.Failure
	}
	// Build writes the first disk of the promised generation.
	Build struct {
		action
		Generation model.Generation
		Voters     []model.Member
		Origin     Origin
		// Source is the least that a disk or the backup must yield.
		Source model.Head
		// Highest is the highest revision that earlier generations are known to have reached.
		Highest int64
	}
	// Copy writes this host's disk from a member that lists its offer.
	Copy struct {
		action
		From *model.Report
		As   model.ID
	}
	// Record saves what the peers know and this host's record lacks.
	Record struct {
		action
		Generation model.Generation
		Retired    []model.ID
		TrustFloor string
	}
	// Testify writes the lineage to a witness that is empty.
	Testify struct {
		action
		Witness    string
		Generation model.Generation
	}
	// Condemn stops etcd, and has this host count as damaged.
	Condemn struct{ action }
	// Hash sums the keys for an audit, in the background.
	Hash struct {
		action
		Audit model.Audit
	}
	// Defragment gives the database's free pages back to the disk.
	Defragment struct {
		action
		SendClientsAway bool
	}
	// TakeTurn tells the others that this host is about to do planned work.
	TakeTurn struct{ action }
	// EndTurn tells them that it is over.
	EndTurn struct{ action }
	// Reroute sends this host's Raft traffic for a member to other URLs. It
	// changes no membership, so it needs no quorum.
	Reroute struct {
		action
		Member   model.Member
		PeerURLs []string
	}
)

// Steps that only the leader takes.
type (
	// AddLearner gives a blank host a seat under the ID that it offered.
	AddLearner struct {
		action
		Member model.Member
	}
	// Promote makes a learner a voter.
	Promote struct {
		action
		Member model.Member
	}
	// Remove ends a member's seat for good.
	Remove struct {
		action
		Member model.Member
	}
	// Readdress records a member's new peer URLs.
	Readdress struct {
		action
		Member   model.Member
		PeerURLs []string
	}
	// Compact drops the history before a revision.
	Compact struct {
		action
		Revision int64
	}
	// Disarm clears an alarm.
	Disarm struct {
		action
		Alarm model.Alarm
	}
	// HandOver passes leadership to another voter.
	HandOver struct {
		action
		To model.Member
	}
)

func (Start) String() string        { return "start etcd" }
func (Stop) String() string         { return "stop etcd" }
func (SetAside) String() string     { return "set data aside" }
func (Retire) String() string       { return "retire" }
func (a Pledge) String() string     { return "promise to " + a.Promise.Attempt.String() }
func (Withdraw) String() string     { return "withdraw" }
func (Refuse) String() string       { return "refuse the order" }
func (Build) String() string        { return "write the first copy" }
func (a Copy) String() string       { return "copy data from " + a.From.Address }
func (Record) String() string       { return "update the record" }
func (a Reroute) String() string    { return "reach " + a.Member.Name + " at " + list(a.PeerURLs) }
func (a AddLearner) String() string { return "add " + a.Member.Address + " as learner" }
func (a Promote) String() string    { return "promote " + a.Member.Address }
func (a Remove) String() string     { return "remove " + a.Member.Address }
func (a Readdress) String() string  { return "move " + a.Member.Name + " to " + list(a.PeerURLs) }
func (a HandOver) String() string   { return "hand leadership to " + a.To.Address }
func (a Testify) String() string    { return "record the cluster in " + a.Witness }
func (TakeTurn) String() string     { return "take a turn" }
func (EndTurn) String() string      { return "end the turn" }
func (Condemn) String() string      { return "stop etcd as damaged" }
func (Hash) String() string         { return "hash the keys" }
func (Defragment) String() string   { return "defragment" }
func (a Compact) String() string    { return fmt.Sprint("compact to revision ", a.Revision) }
func (a Disarm) String() string     { return "disarm " + a.Alarm.Kind }
