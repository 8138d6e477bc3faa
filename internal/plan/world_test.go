package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/plan"
)

// world models hosts, their disks, the network and just enough of Raft to run
// plan.Next on every host. A host's address is its name until it moves.
type world struct {
	hosts  map[string]*host
	groups map[plan.ID]*group
	policy plan.Policy
	// witness is nil if there is none.
	witness *plan.Witness
	// backup is nil if there is none. It follows every commit.
	backup *plan.Head
	// auditing shows the audits, which most stories leave out.
	auditing bool
	// badBuild, if set, makes each recovery fail.
	badBuild      string
	rosterKind    plan.RosterKind
	rosterProblem string
	now           time.Time
	lastNonce     plan.ID
	lastID        plan.ID
	// usedIDs are the Raft identities that some disk has had.
	usedIDs map[plan.ID]bool
	log     []string
	fail    func(format string, args ...any)
}

type host struct {
	name, address string
	roster        []string
	joinOnly      bool
	up, cut       bool
	disk          disk
	editions      []string
	oldClients    bool

	// The rest is lost when the process ends.
	running, vanished, hasTurn bool
	grant                      plan.ID
	order                      *plan.Order
	failure                    *plan.Failure
	timer                      string
	timerSince                 time.Time
	run                        plan.ID
	audit                      plan.Audit
	auditedAt                  time.Time
	loaded                     []string
	offer                      plan.ID
	routes                     map[plan.ID][]string
	heldData                   map[string]bool
	asked                      []plan.ID
	silence                    map[plan.ID]time.Duration
}

type disk struct {
	state      plan.Disk
	id         plan.ID
	generation plan.Generation
	promise    *plan.Promise
	retired    []plan.ID
	served     time.Time
	trustFloor string
	space      plan.Space
	// live is what a compaction cannot free.
	live            int64
	corrupt, cutLog bool
	raftState
}

// raftState is what Raft replicates.
type raftState struct {
	members []plan.Member
	removed []plan.ID
	index   uint64
	alarms  []plan.Alarm
}

// group is one generation's Raft, as committed.
type group struct {
	raftState
	leader plan.ID
	built  bool
}

func newWorld(fail func(string, ...any)) *world {
	return &world{
		hosts: map[string]*host{}, groups: map[plan.ID]*group{}, usedIDs: map[plan.ID]bool{}, fail: fail,
		policy: plan.Policy{MaxVoters: 5, ReplaceAfter: 10 * time.Minute, RecoverAfter: 5 * time.Minute},
		now:    time.Unix(0, 0),
	}
}

func urlsOf(address string) []string { return []string{"http://" + address + ":2380"} }

func addressIn(urls []string) string {
	address, _, _ := strings.Cut(strings.TrimPrefix(urls[0], "http://"), ":")
	return address
}

func (w *world) newID() plan.ID {
	w.lastID++
	return w.lastID
}

func (w *world) nonce() plan.ID {
	w.lastNonce++
	return w.lastNonce
}

func (w *world) host(name string) *host {
	if w.hosts[name] == nil {
		w.hosts[name] = &host{name: name, address: name, disk: disk{state: plan.Blank}}
	}
	return w.hosts[name]
}

func (w *world) sorted() []*host {
	return slices.SortedFunc(maps.Values(w.hosts), func(a, b *host) int { return strings.Compare(a.address, b.address) })
}

func (w *world) boot(h *host) {
	w.halt(h)
	h.up, h.offer = true, w.newID()
	if h.disk.promise != nil {
		h.offer = h.disk.promise.Offer
	}
}

func (w *world) halt(h *host) {
	*h = host{
		name: h.name, address: h.address, roster: h.roster, joinOnly: h.joinOnly, cut: h.cut, disk: h.disk, editions: h.editions,
		routes: map[plan.ID][]string{}, heldData: map[string]bool{}, silence: map[plan.ID]time.Duration{},
	}
}

func (h *host) reaches(other *host) bool { return h.up && other.up && !h.cut && !other.cut }

func (h *host) knows() []string {
	known := slices.Concat(h.roster, slices.Collect(maps.Keys(h.heldData)))
	for _, m := range h.disk.members {
		known = append(known, m.Address)
	}
	return known
}

// heardBy returns the hosts that h finds, directly or through others.
func (w *world) heardBy(h *host) []*host {
	heard := []*host{h}
	for i := 0; i < len(heard); i++ {
		for _, other := range w.sorted() {
			acquainted := slices.Contains(heard[i].knows(), other.address) || slices.Contains(other.knows(), heard[i].address)
			if acquainted && h.reaches(other) && !slices.Contains(heard, other) {
				heard = append(heard, other)
			}
		}
	}
	return heard[1:]
}

// sendsTo reports whether h's Raft transport has the other's present address.
func (h *host) sendsTo(other *host) bool {
	if urls, ok := h.routes[other.disk.id]; ok {
		return addressIn(urls) == other.address
	}
	i := slices.IndexFunc(h.disk.members, func(m plan.Member) bool { return m.ID == other.disk.id })
	return i < 0 || h.disk.members[i].Address == other.address
}

func (h *host) linked(other *host) bool {
	together := h.running && other.running && h.disk.generation.ClusterID == other.disk.generation.ClusterID
	return h != other && together && h.reaches(other) && h.sendsTo(other) && other.sendsTo(h)
}

func (g *group) votes(id plan.ID) bool {
	return slices.ContainsFunc(g.members, func(m plan.Member) bool { return m.ID == id && !m.Learner })
}

func (w *world) canLead(h *host) bool {
	g := w.groups[h.disk.generation.ClusterID]
	if !h.running || !g.votes(h.disk.id) {
		return false
	}
	ayes, voters := 1, 0
	for _, other := range w.hosts {
		if h.linked(other) && g.votes(other.disk.id) {
			ayes++
		}
	}
	for _, m := range g.members {
		if !m.Learner {
			voters++
		}
	}
	return ayes > voters/2
}

// leaderOf returns the leader that h follows, which may be itself, or nil.
func (w *world) leaderOf(h *host) *host {
	g := w.groups[h.disk.generation.ClusterID]
	if !h.running || slices.Contains(g.removed, h.disk.id) {
		return nil
	}
	for _, other := range w.sorted() {
		if (other == h || h.linked(other)) && other.disk.id == g.leader && w.canLead(other) {
			return other
		}
	}
	return nil
}

// runRaft elects where no leader is left, and replicates.
func (w *world) runRaft() {
	for _, h := range w.sorted() {
		if w.canLead(h) && w.leaderOf(h) == nil {
			w.groups[h.disk.generation.ClusterID].leader = h.disk.id
		}
	}
	for _, h := range w.sorted() {
		if w.leaderOf(h) != nil {
			h.disk.raftState, h.disk.served = w.groups[h.disk.generation.ClusterID].raftState, w.now
			if w.backup != nil {
				*w.backup = plan.Head{Generation: h.disk.generation, Position: plan.Position{Index: h.disk.index}}
				for _, m := range h.disk.members {
					w.backup.Voters = append(w.backup.Voters, m.Address)
				}
			}
		}
	}
}

func (h *host) trusted() []string {
	if i := slices.Index(h.editions, h.disk.trustFloor); i >= 0 {
		return h.editions[:i+1]
	}
	return h.editions
}

func (w *world) report(h *host) plan.Report {
	r := plan.Report{
		Address: h.address, Name: h.name, PeerURLs: urlsOf(h.address), Roster: h.roster, JoinOnly: h.joinOnly,
		Disk: h.disk.state, ID: h.disk.id, Offer: h.offer, Generation: h.disk.generation, Promise: h.disk.promise,
		Members: slices.Clone(h.disk.members), Removed: h.disk.removed, Retired: h.disk.retired, Running: h.running,
		RosterKind: w.rosterKind, RosterProblem: w.rosterProblem, Grant: h.grant, HasTurn: h.hasTurn,
		Position: plan.Position{Index: h.disk.index}, LastServed: h.disk.served, Failure: h.failure,
	}
	if h.running {
		r.Run, r.Space, r.Alarms, r.Audit = h.run, h.disk.space, h.disk.alarms, h.audit
		if r.Space.Size > 0 {
			r.Position.Revision = 1000
		}
	}
	if w.backup != nil && w.backup.Generation.ClusterID != 0 {
		r.Backups = []plan.Head{*w.backup}
	}
	if len(h.editions) > 0 {
		r.Trust = plan.Trust{
			Editions: h.editions, Issuer: h.editions[0], Floor: h.disk.trustFloor,
			Reload: h.running && len(h.loaded) > 0 && !slices.Contains(h.trusted(), h.loaded[len(h.loaded)-1]), OldClients: h.oldClients,
		}
	}
	if r.Disk == plan.Damaged {
		r.Damage = "bad WAL"
	}
	if leader := w.leaderOf(h); leader != nil && !h.disk.cutLog {
		r.Ready, r.Leader = true, leader.disk.id
	}
	for i, m := range r.Members {
		r.Members[i].Linked = slices.ContainsFunc(w.sorted(), func(other *host) bool { return other.disk.id == m.ID && h.linked(other) })
	}
	return r
}

func (w *world) observe(h *host) plan.Observation {
	w.runRaft()
	peers := map[string]plan.Peer{}
	for _, address := range h.knows() {
		peers[address] = plan.Peer{Address: address, HeldData: h.heldData[address]}
	}
	for _, other := range w.heardBy(h) {
		report := w.report(other)
		h.heldData[other.address] = report.HoldsData()
		peers[other.address] = plan.Peer{Address: other.address, Report: &report, Reachable: true, HeldData: report.HoldsData()}
		delete(h.silence, report.ID)
	}
	delete(peers, h.address)

	o := plan.Observation{
		Self: w.report(h), Policy: w.policy, Surveyed: true, Listened: true,
		Silence: h.silence, Routes: h.routes, Asked: h.asked,
		DiskVanished: h.vanished, LogIsCut: h.disk.cutLog, SinceAudit: w.now.Sub(h.auditedAt),
		Order: h.order, Now: w.now, Timer: h.timer, Elapsed: w.now.Sub(h.timerSince),
		Fresh: plan.Fresh{Lineage: fmt.Sprint("lineage", w.lastID), ClusterID: 0xc1 + plan.ID(len(w.groups)), Audit: w.nonce()},
	}
	if w.witness != nil {
		o.Witnesses = []plan.Witness{*w.witness}
	}
	for _, address := range slices.Sorted(maps.Keys(peers)) {
		o.Peers = append(o.Peers, peers[address])
	}
	return o
}

// pass lets time go by with nobody acting.
func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	for _, h := range w.sorted() {
		for _, m := range h.disk.members {
			if m.ID != h.disk.id && w.leaderOf(h) != nil {
				h.silence[m.ID] += d
			}
		}
	}
}

// step lets one host take one action, and reports whether it had any.
func (w *world) step(h *host) bool {
	if !h.up {
		return false
	}
	decision := plan.Next(w.observe(h))
	if decision.State == "" || decision.Reason == "" {
		w.fail("%s decided without a state or a reason: %+v", h.name, decision)
	}
	if h.timer != decision.Timer {
		h.timer, h.timerSince = decision.Timer, w.now
	}
	granted := h.grant != decision.Grant
	if h.grant = decision.Grant; decision.Action == nil {
		return granted
	}
	if _, audit := decision.Action.(plan.Hash); !audit || w.auditing {
		w.log = append(w.log, fmt.Sprintf("%s: %s (%s)", h.name, decision.Action, decision.Why))
	}
	w.apply(h, decision.Action)
	return true
}

func (w *world) settle() {
	for range 100 {
		acted := false
		for _, h := range w.sorted() {
			acted = w.step(h) || acted
		}
		if !acted {
			return
		}
	}
	w.fail("the hosts never come to rest:\n%s", strings.Join(w.log, "\n"))
}
