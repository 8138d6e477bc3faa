package sim

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// survey is what an agent knows of the others.
type survey struct {
	// listed are the addresses that it calls, and held those that had data when last heard.
	listed, reached, held addressSet
	// stalePeers and staleStore stand in for fresh answers until time passes.
	stalePeers map[string]model.Peer
	staleStore *storeAnswer
}

func (s *survey) stale() bool { return len(s.stalePeers) > 0 || s.staleStore != nil }

func (w *World) membersOf(h *host) (set addressSet) {
	for i := range h.disk.applied.members {
		set |= w.addresses.of(h.disk.applied.members[i].Address)
	}
	return set
}

// gossip makes every call that is due. Each side learns whom the other counts or reaches.
func (w *World) gossip() {
	members := make([]addressSet, len(w.hosts))
	for i, h := range w.hosts {
		if h.awake() {
			members[i] = w.membersOf(h)
			h.listed, h.reached = h.listed|members[i]|w.addresses.of(h.roster...), 0
		}
	}
	for news := true; news; {
		news = false
		for i, caller := range w.hosts {
			for j, callee := range w.hosts {
				if i == j || !caller.listed.has(callee) || !caller.calls(callee) {
					continue
				}
				news = news || !caller.reached.has(callee)
				caller.reached |= callee.place
				news = caller.hear(callee, members[j]) || news
				news = callee.hear(caller, members[i]) || news
			}
		}
	}
}

func (h *host) hear(other *host, members addressSet) (news bool) {
	before := h.listed
	h.listed |= other.place | other.reached | members
	if h.held &^= other.place; other.disk.holdsData() {
		h.held |= other.place
	}
	return h.listed != before
}

func (h *host) hears(other *host) bool {
	return h.reached.has(other) || other.up && other.reached.has(h) && other.calls(h)
}

func (d *disk) holdsData() bool { return !d.left && d.state != model.Blank }

// forget drops the silent hosts that nobody lists. A blank host remembers those that had data.
func (h *host) forget() {
	if h.disk.state != model.Blank {
		h.held &= h.reached
	}
	h.listed = h.reached | h.held
}

func (w *World) peer(h *host, address string) model.Peer {
	if stale, ok := h.stalePeers[address]; ok {
		return stale
	}
	p := model.Peer{Address: address, HeldData: h.held&w.addresses.of(address) != 0}
	if other := w.at(address); other != nil && h.hears(other) {
		p.Report, p.Reachable = w.report(other), h.reached.has(other)
	}
	return p
}

// goStale keeps what h has now heard of these addresses. Given none, it keeps all, and its store's answer.
func (w *World) goStale(h *host, addresses ...string) {
	if !h.awake() {
		return
	}
	w.catchUp()
	if len(addresses) == 0 {
		addresses, h.staleStore = w.addresses.sorted(h.listed), new(w.askStore(h))
	}
	if h.stalePeers == nil {
		h.stalePeers = map[string]model.Peer{}
	}
	for _, address := range addresses {
		h.stalePeers[address] = w.peer(h, address)
	}
}

func (w *World) askStore(h *host) storeAnswer {
	if h.staleStore != nil {
		return *h.staleStore
	}
	return w.storeOf(h).answer()
}

// outdated reports whether the newest CAs of a running etcd have left the host's directory.
func (h *host) outdated() bool { return len(h.loaded) > 0 && !slices.Contains(h.editions, h.loaded[0]) }

func (h *host) trusted() []string {
	if i := slices.Index(h.editions, h.disk.trustFloor); i >= 0 {
		return h.editions[:i+1]
	}
	return h.editions
}

func (w *World) report(h *host) *model.Report {
	if h.report != nil {
		return h.report
	}
	d := &h.disk
	r := &model.Report{
		Address: h.address, Name: h.name, PeerURLs: urlsOf(h.address), JoinOnly: h.joinOnly,
		Roster: h.roster, RosterKind: w.rosterKind, RosterProblem: w.rosterProblem,
		Disk: d.state, ID: d.id, NextID: h.offer, Generation: d.generation, Promise: d.promise,
		Members: d.applied.members, Removed: d.applied.removed, Retired: d.retired,
		Position: model.Position{Term: d.last.term, Index: d.last.index},
		Failure:  h.failure, Backups: w.askStore(h).heads, LockHolder: h.grant, HoldsLock: h.hasTurn,
		Token: h.token, Room: h.room, Auth: h.auth && d.holdsData(), CalledAs: "run", ManualRecovery: w.policy.RecoverAfter == 0,
	}
	if h.calledAsEtcd {
		r.CalledAs, r.ManualRecovery, r.KeepsHistory = "etcd", true, true
	}
	switch {
	case d.left:
		r.Disk = model.Retired
	case d.state == model.Damaged:
		r.Damage = "bad WAL"
	}
	if len(h.editions) > 0 {
		trust := model.Trust{Versions: h.editions, Issuer: h.editions[0], MinVersion: d.trustFloor, OldClients: h.oldClients}
		r.Trust = trust.WithLoaded(h.loaded, h.trusted())
	}
	if h.running {
		w.reportEngine(h, r)
	}
	h.report = r
	return r
}

func (w *World) reportEngine(h *host, r *model.Report) {
	r.Running, r.Run, r.Space, r.Alarms, r.HashCheck = true, h.run, h.disk.space, h.disk.applied.alarms, h.audit
	r.Vanished = h.vanished
	if w.noAudits {
		r.HashCheck.ID = 1 // one that never ends
	}
	if r.Space.Size > 0 {
		r.Position.Revision = spaceRevision
	}
	if h.ready() {
		r.Ready, r.Leader = true, h.leader.disk.id
	}
	r.Members = slices.Clone(r.Members)
	for i := range r.Members {
		r.Members[i].Linked = w.any(func(other *host) bool { return other.disk.id == r.Members[i].ID && h.linked(other) })
	}
}

func (w *World) observe(h *host) plan.Observation {
	w.catchUp()
	o := plan.Observation{
		Self: w.report(h), Witnesses: w.askStore(h).witnesses, Policy: w.policy, CalledAll: true, Listened: true,
		Routes: h.routes, Retiring: h.asked, Request: h.order, Proposed: h.proposed, SeedError: h.buildError,
		LogIsCut: h.disk.cutLog, SinceHashCheck: w.now.Sub(h.auditedAt),
		Now: w.now, Timer: h.timer, Elapsed: w.now.Sub(h.timerSince),
		Fresh: plan.Fresh{Lineage: plan.Fresh{}.Lineage + 1 + model.ID(w.version), ClusterID: 0xc1 + model.ID(len(w.truth.generations)), HashCheck: w.nonce()},
	}
	addresses := w.addresses.sorted(h.listed &^ h.place)
	o.Peers = make([]model.Peer, len(addresses))
	for i, address := range addresses {
		o.Peers[i] = w.peer(h, address)
	}
	o.Peers = plan.Screen(o.Self, o.Peers)
	h.silences = h.silences.Update(o)
	o.UnreachableSince = h.silences
	return o
}
