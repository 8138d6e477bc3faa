package model

// Request is an operator's request to begin a new generation. It states what the
// operator was shown, and is carried out on those terms or not at all (rule 13).
type Request struct {
	ID ID `json:"id"`
	// Shown are the hosts that take part, sorted by address.
	Shown []Holding `json:"shown"`
	// Above is the highest generation that was known.
	Above uint64 `json:"above"`

	// The source is a History or a Snapshot. With neither, the operator has accepted an empty cluster.
	History  *History  `json:"history,omitempty"`
	Snapshot *Snapshot `json:"snapshot,omitempty"`
}

// Holding says which data a host has, but not how much of it.
type Holding struct {
	Address   string `json:"address"`
	Disk      Disk   `json:"disk"`
	ClusterID ID     `json:"cluster_id,omitempty"`
	Member    ID     `json:"member,omitempty"`
	Vanished  bool   `json:"vanished,omitempty"`
	Auth      bool   `json:"auth,omitempty"`
}

// History names the copies that a recovery may start from. The most advanced one is the source.
type History struct {
	Generation Generation `json:"generation"`
	// Disks are addresses. The cluster ID is not enough, as stock etcd gives unrelated clusters the same one.
	Disks []string `json:"disks,omitempty"`
	// Backup means that the backup of this generation counts too.
	Backup bool `json:"backup,omitempty"`
	// Least is the position that the source must have reached.
	Least Position `json:"least"`
}

// Snapshot describes a database that an operator uploads to the host that takes the request.
type Snapshot struct {
	SHA256   string `json:"sha256"`
	Size     int64  `json:"size"`
	Revision int64  `json:"revision"`
	// Highest is the highest revision that its backup has seen.
	Highest int64 `json:"highest"`
	Auth    bool  `json:"auth,omitempty"`
}

// Result is how a request ends (rule 13).
type Result string

// The results.
const (
	// Done means that a generation which records the request's ID serves.
	Done Result = "done"
	// Refused means that the request has changed nothing, and never will.
	Refused Result = "refused"
	// Unknown means that the request may have been carried out, or may yet be.
	Unknown Result = "unknown"
)

// Outcome is what the operator is told.
type Outcome struct {
	Result Result `json:"result"`
	// Generation is the number of the one that serves, if the request is done.
	Generation uint64 `json:"generation,omitempty"`
	// Why is empty if the request is done.
	Why string `json:"why,omitempty"`
}

// Command is what an operator has typed: `recover`, or with a Snapshot, `restore`.
type Command struct {
	// Keep is the name or address of a host whose history wins; empty for the newest.
	Keep     string    `json:"keep,omitempty"`
	Snapshot *Snapshot `json:"snapshot,omitempty"`
	// AllowEmpty and AllowAuthOff are the flags of those names.
	AllowEmpty   bool `json:"allow_empty,omitempty"`
	AllowAuthOff bool `json:"allow_auth_off,omitempty"`
}

// Preview is what a request would do, for the operator to agree to.
type Preview struct {
	Request Request `json:"request"`
	// Holdings say who holds what, and Effects what will happen and what may be lost.
	Holdings []string `json:"holdings"`
	Effects  []string `json:"effects"`
}

// Addresses returns those of the hosts that take part.
func (request Request) Addresses() []string {
	addresses := make([]string, len(request.Shown))
	for i, h := range request.Shown {
		addresses[i] = h.Address
	}
	return addresses
}

// Binds reports whether a host has promised itself to the request.
func (request Request) Binds(r *Report) bool {
	return r.Promise != nil && r.Promise.Bootstrap.RequestID() == request.ID
}

// Began reports whether a host holds the generation that the request began.
func (request Request) Began(r *Report) bool {
	return r.HoldsData() && r.Generation.RequestID == request.ID
}
