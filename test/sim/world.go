// Package sim runs the real agent, and through it the real plan, on fake disks, clocks,
// networks, Raft and backup stores, and checks the safety rules at every step. It has
// no clock or randomness of its own, so a script always plays out the same way.
package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

const quickSync, slowSync = time.Millisecond, 50 * time.Millisecond

// World is everything that a script acts on.
type World struct {
	// hosts are sorted by address.
	hosts  []*host
	policy plan.Policy
	// store is the witness or backup store that all hosts share, if any.
	store         *store
	rosterKind    model.RosterKind
	rosterProblem string
	// badSeed, if set, makes each recovery fail.
	badSeed                string
	noHashChecks, showHash bool

	now time.Time
	// quietAt is when the agents' short waits, such as that of a blank host for callers, are over.
	quietAt time.Time
	// version rises at each change. What follows from the world is kept until then.
	version, caughtUp int
	// rewired means that every host must call every other again.
	rewired bool
	lastID  model.ID
	truth   truth

	narrator
	// Tally counts the actions by type, the outcomes of requests, and the excuses.
	Tally map[string]int
}

// host is one machine. Its address is its name until it moves.
type host struct {
	world         *World
	name, address string
	roster        []string
	flags
	volume
	wiring
	// skew is how far its clock is from the true time.
	skew     time.Duration
	ownStore *store
	// syncTime is what a sync takes on its disk.
	syncTime time.Duration
	// caVersions are those in its CA directory, newest first.
	caVersions []string
	rotations  int
	oldClients bool
	// pausedUntil is the true end of a pause that it has confirmed to an operator.
	pausedUntil time.Time
	// prompts are the requests whose operators have yet to answer.
	prompts []model.Request
	process
}

// flags take effect at the next start.
type flags struct {
	joinOnly, calledAsEtcd  bool
	token, zone, leaderZone string
}

// NewWorld returns a world without hosts. A script makes one by naming it.
func NewWorld() *World {
	return &World{
		policy: plan.Policy{MaxVoters: 5, ReplaceAfter: 10 * time.Minute, RecoverAfter: 5 * time.Minute},
		now:    time.Unix(0, 0), version: 1, lastID: 1 << 62, truth: newTruth(), Tally: map[string]int{},
	}
}

func (w *World) host(name string) *host {
	if h := w.find(func(h *host) bool { return h.name == name }); h != nil {
		return h
	}
	h := &host{world: w, name: name, roster: []string{name}, volume: volume{disk: blankDisk()}, syncTime: quickSync}
	w.hosts = append(w.hosts, h)
	w.readdress(h, name)
	return h
}

func (w *World) readdress(h *host, address string) {
	h.address = address
	slices.SortStableFunc(w.hosts, func(a, b *host) int { return strings.Compare(a.address, b.address) })
}

// at returns the host that is up at an address, or nil.
func (w *World) at(address string) *host {
	return w.find(func(h *host) bool { return h.up && h.address == address })
}

func (w *World) find(match func(*host) bool) *host {
	if i := slices.IndexFunc(w.hosts, match); i >= 0 {
		return w.hosts[i]
	}
	return nil
}

func (w *World) any(match func(*host) bool) bool { return w.find(match) != nil }

func (h *host) clusterID() model.ID { return h.disk.generation.ClusterID }

// changed takes a moment, so that events have an order in time.
func (w *World) changed() {
	w.version++
	w.now = w.now.Add(time.Microsecond)
}

// rewire is changed, for what may alter who reaches whom.
func (w *World) rewire() {
	w.rewired = true
	w.changed()
}

// catchUp lets Raft, the backup and the agents' calls take in the last change.
func (w *World) catchUp() {
	if w.caughtUp == w.version {
		return
	}
	w.caughtUp = w.version
	w.runRaft()
	w.checkOneCluster()
	for _, h := range w.hosts {
		if h.serves() && (h.leads || h.ownStore != nil) {
			h.ship()
		}
	}
	w.makeCalls()
}
