package agent

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Parts is everything outside the agent. The daemon supplies the real ones, and
// the simulator fakes. test/contract holds both to the same behaviour.
type Parts struct {
	Clock     Clock
	Transport Transport
	Disk      Disk
	Engine    Engine
	// Witnesses are the records of the lineage, the backup store's among them.
	Witnesses []Witness
	// Backup and Certificates are nil if this host has none.
	Backup       Backup
	Certificates Certificates
	// Users returns a digest of the declared users. It is nil if none are declared.
	Users func() string
}

// Clock is this host's own. Its times are never compared with another host's.
type Clock interface {
	Now() time.Time
	// NewID returns a random ID that is not zero.
	NewID() model.ID
}

// Transport reaches the other hosts, each named by its address.
type Transport interface {
	// Exchange sends a message to each host at once, and returns an answer for each, in order.
	Exchange(ctx context.Context, ours model.Message, addresses ...string) []Answer
	// FetchSnapshot fails unless that host is running that cluster.
	FetchSnapshot(ctx context.Context, address string, cluster model.ID) (io.ReadCloser, error)
	// HoldRequests asks each host to do as Etcd.HoldRequests. wait returns once all have, or ctx ends.
	HoldRequests(ctx context.Context, cluster model.ID, addresses ...string) (wait func())
	// PeerVersions asks the peer port of each member for etcd's version. It is "" unless an etcd answers.
	PeerVersions(ctx context.Context, members []model.Member) map[model.ID]string
	// StockMemberships asks the peer port at each address, and leaves out those where no etcd answers.
	StockMemberships(ctx context.Context, addresses ...string) []model.Membership
	// RaftCaller returns a cluster whose Raft messages have lately reached this host while no etcd ran here, or zero.
	RaftCaller() model.ID
}

// Answer is a host's message, or why there is none.
type Answer struct {
	Message model.Message
	Err     error
	// Off means that nothing answered at the peer port: neither an agent, nor etcd, nor TLS.
	Off bool
	// Expired means that the host's certificate has run out.
	Expired bool
}

// Disk is the data directory. Each change is durable when it returns, and a
// crash leaves it either made or not made, once FinishInstall has run.
type Disk interface {
	// FinishInstall completes a change that a crash has interrupted.
	FinishInstall() error
	// Inspect reads the directory of a stopped etcd. It fails if it cannot tell what is there.
	Inspect() (model.Contents, error)
	// Examine reads the whole database, and returns what is wrong with it, if anything.
	Examine() (damage string)
	// Vanished reports whether the files of the running etcd have been deleted or hidden.
	Vanished() bool
	Room() (model.Room, error)
	FreeRoom() (int64, error)

	SaveRecord(record model.Record) error
	SavePromise(promise model.Promise) error
	DropPromise() error
	// SavePauses and Pauses work whatever the directory holds, and no install changes them.
	SavePauses(pauses []model.StoredPause) error
	Pauses() ([]model.StoredPause, error)

	// Create, Copy and Rebuild install data for the member id. They set the old
	// data aside and clear the promise, so that it cannot be used twice.
	Create(id model.ID, voters []model.Member, record model.Record) error
	Copy(id model.ID, snapshot io.Reader, record model.Record) error
	Rebuild(id model.ID, voters []model.Member, record model.Record, source Source, highest int64) error
	// Join installs an empty log, to which the leader will send everything.
	Join(id model.ID, record model.Record) error
	// FromDisk and FromUpload are sources for Rebuild.
	FromDisk(path string) error
	FromUpload(sha256 string) Source

	// Adopt keeps a copy of stock etcd's data, and then converts it.
	Adopt(cluster string) error
	// SetAside leaves the directory blank, but for its promise.
	SetAside(reason string) error
	// KeepSnapshot adds a snapshot to the set-aside data.
	KeepSnapshot(snapshot io.Reader, reason string) error
}

// Source writes, at path, the database that a new generation starts from.
type Source = func(path string) error

// Engine starts etcd.
type Engine interface {
	// Start runs etcd on the data in place. It calls changed, which does not block, when its View may differ.
	Start(name string, changed func()) (Etcd, error)
}

// Etcd is one run of etcd.
type Etcd interface {
	// View never waits for the cluster, and still answers after a stop.
	View() model.View
	// Leave makes this member unready for good, and sends its clients elsewhere.
	Leave(ctx context.Context)
	// StepAside sends its clients elsewhere for the time being, or welcomes them back. It never waits.
	StepAside(aside bool)
	// Stop returns once etcd's files are free.
	Stop()
	// Stopped is closed once etcd has ended, which it also does by itself when its member is removed.
	Stopped() <-chan struct{}
	// Snapshot streams the database, also if its files are gone.
	Snapshot() io.ReadCloser

	AddMember(ctx context.Context, m model.Member) error
	Promote(ctx context.Context, id model.ID) error
	Remove(ctx context.Context, id model.ID) error
	UpdateMember(ctx context.Context, m model.Member, peerURLs []string) error
	// Reroute sends this member's Raft messages for m to other URLs than the recorded ones.
	Reroute(m model.Member, peerURLs []string) error

	// HoldRequests finishes the requests in flight, within SettleTimeout, and keeps new ones for the next leader.
	HoldRequests(ctx context.Context)
	SettleTimeout() time.Duration
	// TransferLeadership with keepLeases has each lease end when it would have under this leader.
	TransferLeadership(ctx context.Context, to model.ID, keepLeases bool) error

	Compact(ctx context.Context, revision int64) error
	Defragment(ctx context.Context, sendClientsAway bool) error
	Disarm(ctx context.Context, alarm model.Alarm) error
	// StartHash sums the live keys at a revision in the background, and then calls done.
	StartHash(ctx context.Context, revision int64, done func(hash string, err error))
}

// Witness is a create-only record of the lineage, away from the disks.
type Witness interface {
	fmt.Stringer
	// Read returns nil if the record is empty.
	Read(ctx context.Context) (*model.Generation, error)
	// Create fails if another lineage is there already.
	Create(ctx context.Context, generation model.Generation) error
}

// Backup is the backup store, and this host's writer to it.
type Backup interface {
	Witness
	// Heads returns where the backup of each generation ends.
	Heads(ctx context.Context) ([]model.Head, error)
	// Quiet reports whether to spare the store the questions of a host whose cluster is well.
	Quiet() bool
	// Restore writes the latest state of a generation at path, and returns its position.
	Restore(ctx context.Context, generation model.Generation, path string, progress func(string)) (model.Position, error)
	// ShipRest backs up what the database of the stopped etcd holds beyond the store's end.
	ShipRest(ctx context.Context, generation model.Generation, voters []string) error
	// Shipping never waits for the store.
	Shipping() model.Shipping
}

// Certificates are those that this member issues itself.
type Certificates interface {
	// Trusted returns the CA versions that an etcd started now would trust.
	Trusted() []string
	// Trust takes the minimum CA version, and those that the running etcd started with.
	Trust(minVersion string, loaded []string) model.Trust
}
