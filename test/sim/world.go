// Package sim runs the real plan.Next on modelled hosts, disks, networks, Raft and
// backup stores, and checks the safety rules at every step. It has no clock or
// randomness of its own, so a script always plays out the same way.
package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// World is everything that a script acts on.
type World struct {
	// hosts are sorted by address.
	hosts     []*host
	addresses addressBook
	policy    plan.Policy
	// store is the witness or backup store that all hosts share, if any.
	store         *store
	rosterKind    model.RosterKind
	rosterProblem string
	// badBuild, if set, makes each recovery fail.
	badBuild           string
	noAudits, showHash bool

	now time.Time
	// version rises at each change. What follows from the world is kept until then.
	version, caughtUp int
	lastID, lastNonce model.ID
	lineage           string
	truth             truth

	telling    bool
	transcript []string
	// Tally counts the actions that were taken, by type.
	Tally map[string]int
}

// host is one machine. Its address is its name until it moves.
type host struct {
	name, address      string
	roster             []string
	joinOnly           bool
	token              string
	calledAsEtcd, auth bool
	room               *model.Room
	// prompts are the orders whose operators have yet to answer.
	prompts []*model.Request
	disk    disk
	// unmounted is the volume that should be in the disk's place.
	unmounted  *disk
	ownStore   *store
	editions   []string
	rotations  int
	oldClients bool
	wiring
	process
}

// process is what a host loses when autoetcd ends.
type process struct {
	up, frozen bool
	offer      model.ID
	asked      []model.ID
	order      *model.Request
	proposed   bool
	failure    *model.Failure
	buildError string
	grant      model.ID
	hasTurn    bool
	timer      string
	timerSince time.Time
	silences   plan.UnreachableSince
	survey
	engine

	report    *model.Report
	decision  plan.Decision
	decidedAt int
}

// engine is what a host loses when its etcd stops.
type engine struct {
	running bool
	// vanished means that the disk's files are deleted, and live only as long as etcd.
	vanished bool
	leads    bool
	// lagging members store entries at once, but learn late that they are committed.
	lagging   bool
	leader    *host
	run       model.ID
	routes    map[model.ID][]string
	loaded    []string
	audit     model.HashCheck
	auditedAt time.Time
}

type disk struct {
	state model.Disk
	// left marks the disk as retired, whatever it holds.
	left       bool
	id         model.ID
	generation model.Generation
	promise    *model.Promise
	retired    []model.ID
	trustFloor string
	space      model.Space
	// live is what a compaction cannot free.
	live            int64
	corrupt, cutLog bool

	term          uint64
	last, applied *entry
}

func blankDisk() disk { return disk{state: model.Blank, last: noEntry, applied: noEntry} }

// NewWorld returns a world without hosts. A script makes one by naming it.
func NewWorld() *World {
	return &World{
		policy: plan.Policy{MaxVoters: 5, ReplaceAfter: 10 * time.Minute, RecoverAfter: 5 * time.Minute},
		now:    time.Unix(0, 0), version: 1, lineage: "lineage0", truth: newTruth(), Tally: map[string]int{},
	}
}

func (w *World) host(name string) *host {
	if i := slices.IndexFunc(w.hosts, func(h *host) bool { return h.name == name }); i >= 0 {
		return w.hosts[i]
	}
	h := &host{name: name, roster: []string{name}, disk: blankDisk()}
	w.hosts = append(w.hosts, h)
	w.readdress(h, name)
	return h
}

func (w *World) readdress(h *host, address string) {
	h.address, h.place = address, w.addresses.of(address)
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

func (h *host) awake() bool { return h.up && !h.frozen }

func (h *host) clusterID() model.ID { return h.disk.generation.ClusterID }

// newID skips those that read like a host's name.
func (w *World) newID() model.ID {
	for w.lastID++; w.lastID.String()[0] > '9'; {
		w.lastID++
	}
	return w.lastID
}

func (w *World) nonce() model.ID {
	w.lastNonce++
	return w.lastNonce
}

// boot starts autoetcd afresh, unless another host has the address.
func (w *World) boot(h *host) {
	if h.halt(); w.at(h.address) == nil {
		h.up = true
		w.drawOffer(h)
	}
}

func (h *host) halt() {
	h.stopEtcd()
	h.process = process{}
}

func (h *host) stopEtcd() {
	if h.vanished {
		h.disk = blankDisk()
	}
	h.engine = engine{}
}

// drawOffer follows each change of the disk: an offer is made for one disk only.
func (w *World) drawOffer(h *host) {
	if h.offer = w.newID(); h.disk.promise != nil {
		h.offer = h.disk.promise.MemberID
	}
}

// changed takes a moment, so that events have an order in time.
func (w *World) changed() {
	w.version++
	w.now = w.now.Add(time.Microsecond)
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
		w.ship(h)
		h.report = nil
	}
	w.gossip()
}

func (w *World) say(format string, args ...any) {
	if w.telling {
		w.transcript = append(w.transcript, fmt.Sprintf(format, args...))
	}
}
