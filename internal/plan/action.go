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
		// Restart means that the member would go on serving without it.
		Restart bool
	}
	// SetAside moves the data out of the way, which leaves the disk blank.
	SetAside struct{ action }
	// Retire stops etcd and marks the disk so that it stays out until wiped.
	Retire struct{ action }
	// SavePromise durably promises this host to a bootstrap.
	SavePromise struct {
		action
		Promise model.Promise
	}
	// Abort forgets this host's next member ID, and its promise if it made one.
	Abort struct {
		action
		// Failure, if set, goes into this host's reports once the promise is gone.
		Failure *model.Failure
	}
	// Refuse ends a request that has not been proposed.
	Refuse struct {
		action
		Failure model.Failure
	}
	// WriteSeed writes the seed member of the promised generation.
	WriteSeed struct {
		action
		Generation model.Generation
		Voters     []model.Member
		Origin     Origin
		// Source is the least that a disk or the backup must yield.
		Source model.Head
		// Highest is the highest revision that earlier generations are known to have reached.
		Highest int64
		// Removals are the old members that take no part.
		Removals []model.Removal
	}
	// Copy writes this host's disk from a member that lists its next member ID.
	Copy struct {
		action
		From *model.Report
		As   model.ID
	}
	// Join writes the empty log of a member that a person has added. The leader then sends the data.
	Join struct {
		action
		Generation model.Generation
		As         model.ID
	}
	// Exit ends the process with status 0, and leaves the data as it is.
	Exit struct{ action }
	// SaveRecord saves what the peers know and this host's record lacks.
	SaveRecord struct {
		action
		Record model.Record
		// Minor keeps it out of status unless it fails, so that the step before it stays the last one there.
		Minor bool
	}
	// WriteWitness writes the lineage to a witness that is empty.
	WriteWitness struct {
		action
		Witness    string
		Generation model.Generation
	}
	// MarkCorrupt stops etcd, and has this host count as damaged.
	MarkCorrupt struct{ action }
	// CheckHash sums the keys for a hash check, in the background.
	CheckHash struct {
		action
		HashCheck model.HashCheck
	}
	// Defragment gives the database's free pages back to the disk.
	Defragment struct {
		action
		SendClientsAway bool
	}
	// AcquireLock tells the others that this host is about to do planned work.
	AcquireLock struct{ action }
	// ReleaseLock tells them that it is over.
	ReleaseLock struct{ action }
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
	// AddMember adds a blank host, under its next member ID.
	AddMember struct {
		action
		Member model.Member
	}
	// Promote makes a learner a voter.
	Promote struct {
		action
		Member model.Member
	}
	// Remove removes a member for good.
	Remove struct {
		action
		Member model.Member
	}
	// UpdateMember records a member's new peer URLs.
	UpdateMember struct {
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
	// TransferLeadership passes leadership to another voter.
	TransferLeadership struct {
		action
		To model.Member
		// KeepLeases has each lease end when it would have. Otherwise a new leader begins them all afresh.
		KeepLeases bool
		// ForSpeed means that this leader is the slow one.
		ForSpeed bool
	}
)

func (Start) String() string                { return "start etcd" }
func (Stop) String() string                 { return "stop etcd" }
func (SetAside) String() string             { return "set data aside" }
func (Retire) String() string               { return "retire" }
func (a SavePromise) String() string        { return "promise to " + a.Promise.Bootstrap.String() }
func (Abort) String() string                { return "abort" }
func (Refuse) String() string               { return "refuse the request" }
func (WriteSeed) String() string            { return "write the seed member" }
func (a Copy) String() string               { return "copy data from " + a.From.Address }
func (SaveRecord) String() string           { return "update the record" }
func (a Reroute) String() string            { return "reach " + a.Member.Name + " at " + list(a.PeerURLs) }
func (a Join) String() string               { return "join as member " + a.As.String() }
func (Exit) String() string                 { return "exit" }
func (a Promote) String() string            { return "promote " + a.Member.Address }
func (a Remove) String() string             { return "remove " + a.Member.Address }
func (a UpdateMember) String() string       { return "move " + a.Member.Name + " to " + list(a.PeerURLs) }
func (a TransferLeadership) String() string { return "transfer leadership to " + a.To.Address }
func (a WriteWitness) String() string       { return "record the cluster in " + a.Witness }
func (AcquireLock) String() string          { return "take the maintenance lock" }
func (ReleaseLock) String() string          { return "release the maintenance lock" }
func (MarkCorrupt) String() string          { return "stop etcd as damaged" }
func (CheckHash) String() string            { return "hash the keys" }
func (Defragment) String() string           { return "defragment" }
func (a Compact) String() string            { return fmt.Sprint("compact to revision ", a.Revision) }
func (a Disarm) String() string             { return "disarm " + a.Alarm.Kind }

func (a AddMember) String() string {
	if a.Member.Learner {
		return "add " + a.Member.Address + " as learner"
	}
	return "add " + a.Member.Address + " as voter"
}
