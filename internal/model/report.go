package model

import (
	"slices"
	"strings"
)

// Disk says what a data directory holds.
type Disk string

// A directory that cannot be read is none of these: its agent does not start.
const (
	Blank   Disk = "blank"
	Intact  Disk = "intact"
	Damaged Disk = "damaged"
	Retired Disk = "retired"
)

// RosterKind says what it means for a host to be missing from a roster (rule 5).
type RosterKind string

const (
	// Listed hosts only ever add: being left out means nothing.
	Listed RosterKind = ""
	// Ordinals are a StatefulSet's: it has been scaled below the host.
	Ordinals RosterKind = "ordinals"
	// Nodes are those that a DaemonSet selects: the host's Node is gone.
	Nodes RosterKind = "nodes"
)

// Report is what a host says of itself. Agents send it to each other as JSON,
// so fields may be added but never renamed.
type Report struct {
	Cluster    string   `json:"cluster"`
	Address    string   `json:"address"`
	Name       string   `json:"name"`
	Version    string   `json:"version,omitempty"`
	PeerURLs   []string `json:"peer_urls"`
	ClientURLs []string `json:"client_urls"`
	StatusURL  string   `json:"status_url,omitempty"`
	// Roster is sorted.
	Roster     []string   `json:"roster"`
	RosterKind RosterKind `json:"roster_kind,omitempty"`
	// RosterProblem is why the roster may be out of date.
	RosterProblem string `json:"roster_problem,omitempty"`
	// RosterIsInitial means that it is --initial-cluster, which people leave to go stale.
	RosterIsInitial bool `json:"roster_is_initial,omitempty"`
	// Zone is this host's failure domain, and LeaderZone the one in which it wants the leader.
	Zone       string `json:"zone,omitempty"`
	LeaderZone string `json:"leader_zone,omitempty"`
	// JoinOnly hosts never create a cluster.
	JoinOnly bool `json:"join_only,omitempty"`
	// Token is a hash of --initial-cluster-token, if that was given.
	Token string `json:"token,omitempty"`
	// CalledAs is "run" or "etcd". The two have different defaults, and one host's
	// ManualRecovery or KeepsHistory binds the whole cluster.
	CalledAs       string `json:"called_as,omitempty"`
	ManualRecovery bool   `json:"manual_recovery,omitempty"`
	KeepsHistory   bool   `json:"keeps_history,omitempty"`
	// KeepsAlarms binds it too: its user has turned on etcd's corruption checks, and counts on their alarm.
	KeepsAlarms bool `json:"keeps_alarms,omitempty"`
	// Joins is the cluster that a blank host, called as etcd, has chosen to be added to.
	Joins ID `json:"joins,omitempty"`

	Disk   Disk   `json:"disk"`
	Damage string `json:"damage,omitempty"`
	// ID is the Raft identity on the disk.
	ID ID `json:"id,omitempty"`
	// NextID is the identity that this host's next disk will have. It is random
	// and forgotten once used, so a blank disk cannot take an old ID (rule 2).
	NextID     ID         `json:"next_id,omitempty"`
	Generation Generation `json:"generation,omitzero"`
	Promise    *Promise   `json:"promise,omitempty"`
	// Position is where the log ends; while etcd runs, only roughly.
	Position Position `json:"position,omitzero"`
	Failure  *Failure `json:"failure,omitempty"`
	// Trouble is why this host's present step keeps failing.
	Trouble string `json:"trouble,omitempty"`
	// Room is nil if it is unknown.
	Room *Room `json:"room,omitempty"`
	// Backups are the heads of this host's backup store, one for each generation.
	// They are kept current only while no cluster serves, or the backup has a problem.
	Backups  []Head   `json:"backups,omitempty"`
	Shipping Shipping `json:"shipping,omitzero"`

	// Members and Removed are the Raft membership as this host last applied it.
	Members []Member `json:"members,omitempty"`
	Removed []ID     `json:"removed,omitempty"`
	// Removals are as in this host's record. Replacing is the one that this leader is about to make.
	Removals  []Removal `json:"removals,omitempty"`
	Replacing Removal   `json:"replacing,omitzero"`
	// These three are as in this host's record.
	Moved        bool `json:"moved,omitempty"`
	JoinedBeside []ID `json:"joined_beside,omitempty"`
	CopiedFrom   ID   `json:"copied_from,omitempty"`
	// Retired are the identities that an operator asked to keep out.
	Retired []ID `json:"retired,omitempty"`

	Running bool `json:"running,omitempty"`
	// Vanished means that the running etcd's files have been deleted, or hidden by a mount.
	Vanished bool `json:"vanished,omitempty"`
	// Run is random, and differs each time that etcd starts.
	Run ID `json:"run,omitempty"`
	// Unpublished means that etcd has caught up but does not serve, and that a restart has not been tried lately.
	Unpublished bool `json:"unpublished,omitempty"`
	// JustStarted means that clients which lost this member may still be waiting to dial it again.
	JustStarted bool `json:"just_started,omitempty"`
	// Ready means that etcd answers linearizable reads here, and welcomes clients.
	Ready  bool `json:"ready,omitempty"`
	Leader ID   `json:"leader,omitempty"`
	Pace   Pace `json:"pace,omitzero"`
	// SteppedAside means that it cannot commit, or lately could not, and sends its clients away.
	SteppedAside bool `json:"stepped_aside,omitempty"`
	// HandedOver means that it has lately given up leadership for being slow.
	HandedOver bool `json:"handed_over,omitempty"`
	// DiskFull means that etcd crashed for lack of space, and that none has been freed since.
	DiskFull bool `json:"disk_full,omitempty"`

	Space     Space     `json:"space,omitzero"`
	Alarms    []Alarm   `json:"alarms,omitempty"`
	HashCheck HashCheck `json:"hash_check,omitzero"`

	// Auth means that etcd's auth is on in this host's data.
	Auth bool `json:"auth,omitempty"`
	// Users is a digest of the users that this host declares, if it does.
	Users string `json:"users,omitempty"`
	// Proxy is the one through which the environment sends this host's Raft traffic, if any.
	Proxy string `json:"proxy,omitempty"`
	// PeerCerts means that this host's peers must prove themselves with a certificate.
	PeerCerts bool `json:"peer_certs,omitempty"`

	Trust Trust `json:"trust,omitzero"`
	// LockHolder is the member that this leader lets do planned work.
	LockHolder ID   `json:"lock_holder,omitempty"`
	HoldsLock  bool `json:"holds_lock,omitempty"`

	// Pauses have yet to run out. HeldBack is the step that this host would take without them.
	Pauses   []Pause `json:"pauses,omitempty"`
	HeldBack string  `json:"held_back,omitempty"`
}

// Member is one entry of the Raft membership.
type Member struct {
	ID       ID       `json:"id"`
	Name     string   `json:"name"`
	Address  string   `json:"address"`
	PeerURLs []string `json:"peer_urls"`
	Learner  bool     `json:"learner,omitempty"`
	// Unstarted means that a person added it, and that it has yet to publish itself.
	Unstarted bool `json:"unstarted,omitempty"`
	// Linked means that the reporting host has a Raft connection to it.
	Linked bool `json:"linked,omitempty"`
}

// IsPersonsLearner reports whether it is a learner that only a person may promote or remove (rule 15).
func (m Member) IsPersonsLearner() bool { return m.Learner && !m.ID.DrawnByAgent() }

// Membership is what the peer port of an etcd without an agent says of its cluster.
type Membership struct {
	// Address is the peer port's, and Version that of the etcd behind it.
	Address, Version string
	ClusterID        ID
	Members          []Member
}

// CalledAsEtcd reports whether this host was started through the etcd link.
func (r *Report) CalledAsEtcd() bool { return r.CalledAs == "etcd" }

// HoldsData reports whether the disk has etcd data that a cluster may count on.
func (r *Report) HoldsData() bool { return r.Disk == Intact || r.Disk == Damaged }

// Leads reports whether this host is the ready leader.
func (r *Report) Leads() bool { return r.Ready && r.Leader == r.ID }

// Member finds an ID in the membership.
func (r *Report) Member(id ID) (Member, bool) {
	return find(r.Members, func(m Member) bool { return m.ID == id })
}

// HasMemberAt reports whether the membership has that address.
func (r *Report) HasMemberAt(address string) bool {
	return slices.ContainsFunc(r.Members, func(m Member) bool { return m.Address == address })
}

// Lists reports whether the membership has that ID.
func (r *Report) Lists(id ID) bool {
	_, ok := r.Member(id)
	return ok
}

// HasRemoved reports whether this host has applied a member's removal.
func (r *Report) HasRemoved(id ID) bool { return slices.Contains(r.Removed, id) }

// HasRetired reports whether this host has recorded that an operator wants a member out.
func (r *Report) HasRetired(id ID) bool { return slices.Contains(r.Retired, id) }

// Voters returns the membership without its learners.
func (r *Report) Voters() []Member {
	learner := func(m Member) bool { return m.Learner }
	if !slices.ContainsFunc(r.Members, learner) {
		return slices.Clip(r.Members)
	}
	return slices.DeleteFunc(slices.Clone(r.Members), learner)
}

// VoterAddresses returns where this host's membership has the voters.
func (r *Report) VoterAddresses() []string {
	return addressesOf(r.Voters())
}

// Serves reports whether clients get linearizable reads from this host's etcd.
func (r *Report) Serves() bool {
	m, ok := r.Member(r.ID)
	return r.Ready && ok && !m.Learner
}

// GoesBy reports whether an operator may mean this member by a name, an address or an ID.
func (m Member) GoesBy(target string) bool {
	host := strings.Trim(m.Address[:max(0, strings.LastIndexByte(m.Address, ':'))], "[]")
	return slices.ContainsFunc([]string{m.Name, m.Address, host, m.ID.String()}, func(s string) bool {
		return strings.EqualFold(s, strings.TrimSpace(target))
	})
}

// DatabaseSize is zero if it is unknown.
func (r *Report) DatabaseSize() int64 {
	if r.Room == nil {
		return 0
	}
	return r.Room.Database
}

// Excludes never holds for a roster that is out of date, nor for an empty one:
// scaling to zero removes nobody.
func (r *Report) Excludes(kind RosterKind, address string) bool {
	return r.RosterKind == kind && r.RosterProblem == "" && len(r.Roster) > 0 && !slices.Contains(r.Roster, address)
}

// ScaledAway reports whether this host's StatefulSet no longer wants it.
func (r *Report) ScaledAway() bool { return r.Excludes(Ordinals, r.Address) }

// AlarmsOf returns the alarms of one kind.
func (r *Report) AlarmsOf(kind string) []Alarm {
	return slices.DeleteFunc(slices.Clone(r.Alarms), func(a Alarm) bool { return a.Kind != kind })
}

// OutOfSpace reports whether etcd refuses writes for its quota.
func (r *Report) OutOfSpace() bool { return len(r.AlarmsOf(NoSpace)) > 0 }
