package model

import (
	"slices"
	"time"
)

// HashCheck is a member's hash of the live keys at a revision that the leader chose.
type HashCheck struct {
	ID       ID    `json:"id"`
	Revision int64 `json:"revision"`
	// Runs are the runs of etcd that take part. One that began later needs a new hash check.
	Runs []ID `json:"runs,omitempty"`
	// Hash is empty while it is being computed, or if Failed.
	Hash   string `json:"hash,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	// Alarms is how many CORRUPT alarms stood when the hash check was called.
	Alarms int `json:"alarms,omitempty"`
}

// Room is the space on the disks that hold a host's data, in bytes.
type Room struct {
	// Database is the size of the database in place; zero if there is none.
	Database int64 `json:"database"`
	// Fits is the largest database that could be installed now, beside its WAL
	// and with the present data set aside. It is negative if none could.
	Fits int64 `json:"fits"`
	// WALFree is the free space where the WAL grows.
	WALFree int64 `json:"wal_free"`
	// Full means that the disk of the WAL, or that of the database, has no space left.
	Full bool `json:"full,omitempty"`
	// Aside is the size of all that has been set aside.
	Aside int64 `json:"aside"`
}

// Shipping is a host's part in the backup.
type Shipping struct {
	// Store tells a shared store from one on each host. It is empty until the store has answered.
	Store string `json:"store,omitempty"`
	// Revision is the last one in the store, and Lag how long the store has lacked something.
	Revision int64         `json:"revision,omitempty"`
	Lag      time.Duration `json:"lag,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
	// Last is the newest state of the store that this host knows of, whoever wrote it.
	Last BackupAge `json:"last,omitzero"`
	// Problem is why this host cannot use its store now, and Loss what it has lately found missing there.
	Problem string `json:"problem,omitempty"`
	Loss    string `json:"loss,omitempty"`
	// Encrypted is nil unless this host ships, and has seen the store's latest state.
	Encrypted *bool `json:"encrypted,omitempty"`
}

// BackupAge is a revision in the store, and how long ago the store last held every write.
type BackupAge struct {
	Revision int64         `json:"revision"`
	Age      time.Duration `json:"age"`
}

// Space is a running member's database against its quota and its disk, in bytes.
type Space struct {
	Size  int64 `json:"size"`
	InUse int64 `json:"in_use"`
	// Quota is negative if there is none.
	Quota int64 `json:"quota"`
	Free  int64 `json:"free"`
	// Compacted is the revision of the last compaction, and Kept what was in use after it.
	Compacted int64 `json:"compacted,omitempty"`
	Kept      int64 `json:"kept,omitempty"`
	// Rested is false for a while after a defrag. Failure is why the last one failed, lately.
	Rested  bool   `json:"rested,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// Alarm is one of etcd's alarms, and the member that it names.
type Alarm struct {
	Kind   string `json:"kind"`
	Member ID     `json:"member"`
}

// The kinds of alarm.
const (
	NoSpace = "NOSPACE"
	Corrupt = "CORRUPT"
)

// Trust is how far a host has come in a rotation of the CAs. Each rotation makes
// a CA version, cross-signed by the one before, so a host may issue from the newest
// at once; what has to wait is dropping the old.
type Trust struct {
	// Versions are those in the host's CA directory, newest first.
	Versions []string `json:"versions"`
	// Issuer is the CA version of its present certificates.
	Issuer string `json:"issuer"`
	// MinVersion is the oldest CA version that is still trusted; empty for all.
	MinVersion string `json:"min_version,omitempty"`
	// Reload means that etcd started with CAs that it should no longer trust.
	Reload bool `json:"reload,omitempty"`
	// Outdated means that none of those CAs is among Versions, so that etcd
	// refuses every present certificate.
	Outdated bool `json:"outdated,omitempty"`
	// OldClients means that clients with older certificates are connected.
	OldClients bool `json:"old_clients,omitempty"`
	// NewerThanData means that this host made the CAs, and then got data that an earlier cluster had written.
	NewerThanData bool `json:"newer_than_data,omitempty"`
	// Expired names a certificate or CA of this host that has run out, if one has.
	Expired string `json:"expired,omitempty"`
}

// Ended is false while the hash is being computed.
func (a HashCheck) Ended() bool { return a.Hash != "" || a.Failed }

// Covers reports whether a host's present run of etcd takes part.
func (a HashCheck) Covers(r *Report) bool { return r.Serves() && slices.Contains(a.Runs, r.Run) }

// WithLoaded sets what follows from the CA versions that etcd loaded when it started,
// given those that it would load now.
func (t Trust) WithLoaded(loaded, trusted []string) Trust {
	// A new CA version needs no restart: it is cross-signed by the one that etcd has loaded.
	t.Reload = slices.ContainsFunc(loaded, func(version string) bool { return !slices.Contains(trusted, version) })
	t.Outdated = len(loaded) > 0 && !slices.ContainsFunc(loaded, func(version string) bool { return slices.Contains(t.Versions, version) })
	return t
}

// Age is how many CA versions are newer; all of them, for one that is not there.
func (t Trust) Age(version string) int {
	if i := slices.Index(t.Versions, version); i >= 0 {
		return i
	}
	return len(t.Versions)
}

// Rotating reports whether older CAs than the newest are still trusted.
func (t Trust) Rotating() bool { return len(t.Versions) > 1 && t.Age(t.MinVersion) > 0 }
