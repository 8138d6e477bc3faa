package doctor

import (
	"time"

	"github.com/autoetcd/autoetcd/internal/api/rpc"
	"github.com/autoetcd/autoetcd/internal/api/status"
)

// facts are all that was measured.
type facts struct {
	subject
	user int

	// own is what answers on this member's own ports; nil if they are free.
	own   *answer
	ports []port
	// wal is nil unless the log has a directory of its own.
	data         disk
	wal          *disk
	certificates []certificate

	rosterWarnings []string
	rosterErr      error
	peers          []peer
	unchecked      int // peers beyond maxPeers
}

type port struct {
	rpc.Listener
	err error // of binding it
}

type disk struct {
	path     string
	err      error  // why a member could not use it
	existing string // path, or else its nearest ancestor that exists
	hasData  bool
	dbBytes  int64
	free     int64
	inMemory bool
	syncs    []time.Duration // sorted; none if the disk is too full to try
	syncErr  error
}

// certificate is a CA directory, or a certificate with its key and CA.
type certificate struct {
	what     string
	warnings []string
	err      error
}

type peer struct {
	address string
	// dialErr is that of connecting to the peer port.
	dialErr   error
	roundTrip time.Duration // zero if the port did not reply
	// agentErr is why the open port gave this host's member no status.
	agentErr error
	answer   answer
}

// answer is a member's status, and when it was asked for and came by our clock.
type answer struct {
	status.Status
	sent, received time.Time
	err            error
}

// runs reports whether the member that is being checked has started.
func (f facts) runs() bool {
	return f.running != nil || f.own != nil && f.own.err == nil && f.own.Address == f.Address && f.own.Cluster == f.Cluster
}
