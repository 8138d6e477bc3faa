package plan

import (
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Observation is all that one host knows at one moment.
type Observation struct {
	Self *model.Report
	// Peers are the other hosts that this one calls, sorted by address: its
	// roster, its cluster's members, and whoever it has heard from or of.
	Peers     []model.Peer
	Witnesses []Witness
	Policy    Policy

	// CalledAll means that every peer has been called at least once.
	CalledAll bool
	// Listened means that a cluster which counts this host as a member has had
	// three chances to call it.
	Listened bool
	// UnreachableSince are the members that give no sign, by agent or by Raft.
	UnreachableSince UnreachableSince
	// Routes are the members that Raft reaches at other URLs than the recorded.
	Routes map[model.ID][]string
	// Retiring are the retirements that operators have requested at this host.
	Retiring []model.ID

	// Record is this host's own, and Advertised the peer URLs that it was told to advertise, if it was.
	Record     model.Record
	Advertised []string
	// Former are the members that this process has seen, and whose removal it has applied since.
	Former []model.Member
	// EndedByItself means that etcd has stopped unbidden, as it does when a peer says that it is removed.
	EndedByItself bool
	// StockMemberships are what the peers without an agent have told a blank host.
	StockMemberships []model.Membership

	Adoption Adoption
	// LogIsCut means that the WAL ended before the database did when etcd
	// started, and that etcd has not been ready since. A power cut can leave it so too.
	LogIsCut bool
	// SinceHashCheck is the time since this member began its last hash check.
	SinceHashCheck time.Duration

	// RaftCaller is a cluster whose Raft messages reach this host while no etcd runs here, or zero.
	RaftCaller model.ID
	// AwaitsBackup means that the backup store has only just been asked for the first time.
	AwaitsBackup bool

	// Request is the request of an operator who is waiting at this host, and Proposed
	// means that this host has promised itself to it, which it does only once.
	Request  *model.Request
	Proposed bool
	// SeedError is why this host could not write the seed member of the bootstrap that it has promised.
	SeedError string

	Now time.Time
	// Timer is the one that the last decision named, and Elapsed how long each since has.
	Timer   string
	Elapsed time.Duration
	// Fresh is random, for decisions that need a new identity.
	Fresh Fresh
}

// Policy is what the operator's flags allow.
type Policy struct {
	MaxVoters, MaxLearners int
	// ReplaceAfter is zero when unreachable voters are never replaced.
	ReplaceAfter time.Duration
	// RecoverAfter is zero when quorum is never rebuilt automatically.
	RecoverAfter time.Duration
	// ElectionTimeout is how operators say how slow their disks and network may be.
	ElectionTimeout time.Duration
}

// Fresh holds unused random identities.
type Fresh struct {
	Lineage   model.ID
	ClusterID model.ID
	HashCheck model.ID
}

func (o Observation) waited(timer string) time.Duration {
	if o.Timer != timer {
		return 0
	}
	return o.Elapsed
}

// everyone returns this host's report, then those of the peers that are heard, sorted by address.
func (o Observation) everyone() []*model.Report {
	reports := append(make([]*model.Report, 0, 1+len(o.Peers)), o.Self)
	for _, p := range o.Peers {
		if p.Report != nil {
			reports = append(reports, p.Report)
		}
	}
	return reports
}

func (o Observation) others() []*model.Report { return o.everyone()[1:] }

// host returns what is known of an address, which may be this host's own.
func (o Observation) host(address string) model.Peer {
	if address == o.Self.Address {
		return model.Peer{Address: address, Report: o.Self, Reachable: true, Zone: o.Self.Zone}
	}
	if i := slices.IndexFunc(o.Peers, func(p model.Peer) bool { return p.Address == address }); i >= 0 {
		return o.Peers[i]
	}
	return model.Peer{Address: address}
}
