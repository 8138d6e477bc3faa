// Package status is what a member tells the world about itself: the document at
// /status, the port that serves it, and its view in a terminal.
package status

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Version is the version of the /status document. Adding a field keeps it.
const Version = 1

// The states of a member.
const (
	Waiting    = "waiting"
	Joining    = "joining"
	Healthy    = "healthy"
	Degraded   = "degraded"
	NoQuorum   = "no-quorum"
	Recovering = "recovering"
	Conflict   = "conflict"
	Damaged    = "damaged"
	Retired    = "retired"
)

// The roles of a member.
const (
	Leader  = "leader"
	Voter   = "voter"
	Learner = "learner"
	Spare   = "spare"
)

// Unreachable is the cause for a member whose host answers nothing.
const Unreachable = "unreachable"

// Causes are what can be seen to be wrong with a member.
var Causes = []string{"disk-stalled", "disk-full", "disk-slow", "certificate-expired", "one-way-link", Unreachable}

// Status is one member's view of its cluster. Anyone may read it, so it must
// hold no key, value or secret.
type Status struct {
	Version    int        `json:"version"`
	Cluster    string     `json:"cluster"`
	ClusterID  string     `json:"cluster_id"`
	Lineage    string     `json:"lineage"`
	Generation uint64     `json:"generation"`
	Name       string     `json:"name"`
	Address    string     `json:"address"`
	State      string     `json:"state"`
	Reason     string     `json:"reason"`
	Next       string     `json:"next"`              // what to do; may be empty
	CanLose    int        `json:"can_lose"`          // more voters that can fail with quorum kept
	Needed     bool       `json:"needed_for_quorum"` // a voter is down, and quorum would end with this member
	Warnings   []string   `json:"warnings"`
	Backup     *Backup    `json:"backup"` // nil when backups are off
	Members    []Member   `json:"members"`
	SetAside   []SetAside `json:"set_aside"`
	// RequestID is the ID of the recover or restore that began this generation, if one did.
	RequestID string `json:"request_id,omitempty"`
	// MayHaveLost says where this generation began, if it was rebuilt automatically.
	MayHaveLost string `json:"may_have_lost,omitempty"`
	// PausedUntil is by this host's clock. HeldBack are the steps that wait for it, each host's next.
	PausedUntil time.Time `json:"paused_until,omitzero"`
	HeldBack    []string  `json:"held_back,omitempty"`
	LeaderZone  string    `json:"leader_zone,omitempty"`
	// AdminFlags are what a command on this host needs to reach this member, besides --member.
	AdminFlags []string `json:"admin_flags,omitempty"`
	// Roster is the addresses that this host has been told of.
	Roster []string `json:"roster,omitempty"`
	// Decisions are those of every host that has been heard, oldest first.
	Decisions []model.Decision `json:"decisions"`
	// Certificates are this host's; none without TLS.
	Certificates []Certificate `json:"certificates"`
	// Time is this host's clock as it answered.
	Time time.Time `json:"time"`
}

// Member is one host of the cluster.
type Member struct {
	Name         string   `json:"name"`
	Address      string   `json:"address"`
	ID           string   `json:"id"`
	Role         string   `json:"role"`
	Healthy      bool     `json:"healthy"`
	Note         string   `json:"note"` // why it is not healthy
	ClientURLs   []string `json:"client_urls"`
	DBBytes      int64    `json:"db_bytes"`
	DBInUseBytes int64    `json:"db_in_use_bytes"`
	QuotaBytes   int64    `json:"quota_bytes"`
	// Version is its release of autoetcd; empty if it does not answer.
	Version string `json:"version"`
	// Revision is the last that it holds; zero if unknown.
	Revision int64 `json:"revision"`
	// Lag is how many log entries it is behind the member that has most; nil if unknown.
	Lag *uint64 `json:"lag"`
	// Cause is one of Causes, if that has been seen to be wrong with it.
	Cause string `json:"cause,omitempty"`
	Zone  string `json:"zone,omitempty"`
	// StatusURL is its status page, if it has one that other hosts can reach.
	StatusURL string `json:"status_url,omitempty"`
}

// Certificate is one that the host presents or trusts.
type Certificate struct {
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
	// Renews means that autoetcd replaces it in time.
	Renews bool `json:"renews"`
}

// Backup describes the newest backup.
type Backup struct {
	Revision   int64   `json:"revision"`
	AgeSeconds float64 `json:"age_seconds"`
	// Problem is why the backup cannot be relied on, or what it has lost in the last hour. It is empty if all is well.
	Problem string `json:"problem"`
	// Encrypted is nil while it is unknown.
	Encrypted *bool `json:"encrypted"`
}

// SetAside is data that was moved out of the way instead of being deleted.
type SetAside struct {
	Path   string    `json:"path"`
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
	Bytes  int64     `json:"bytes"`
}

// Source answers for a member. Its methods are called concurrently, and must
// return when their context ends.
type Source interface {
	Status(ctx context.Context) Status
	// Live fails only if restarting the process would help.
	Live() error
	// Ready fails unless this host serves linearizable reads.
	Ready(ctx context.Context) error
	// Health is Ready and free of alarms. Its error names each active alarm as
	// etcd does (NOSPACE, CORRUPT), so that a probe can exclude it.
	Health(ctx context.Context) error
	// Probes returns etcd's own health routes, or nil, and whether they should answer every probe.
	Probes() (routes http.Handler, preferred bool)
}

// MarshalJSON fills in the version, and writes absent lists as empty ones.
func (s Status) MarshalJSON() ([]byte, error) {
	if s.Version == 0 {
		s.Version = Version
	}
	s.Warnings, s.SetAside, s.Decisions = orEmpty(s.Warnings), orEmpty(s.SetAside), orEmpty(s.Decisions)
	s.Members, s.Certificates = orEmpty(slices.Clone(s.Members)), orEmpty(s.Certificates)
	for i := range s.Members {
		s.Members[i].ClientURLs = orEmpty(s.Members[i].ClientURLs)
	}
	type plain Status
	return json.Marshal(plain(s))
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func (s Status) voters() (all, healthy int) {
	for _, m := range s.Members {
		if m.Role == Leader || m.Role == Voter {
			all++
			if m.Healthy {
				healthy++
			}
		}
	}
	return all, healthy
}
