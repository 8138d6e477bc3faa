package sim

import (
	"cmp"
	"slices"

	"github.com/autoetcd/autoetcd/internal/agent"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// The excuses. Each is counted when, and only when, it keeps a check from failing.
// docs/testing.md says why each is needed.
const (
	excuseStale        = "excuse: stale answer"
	excuseTwoClusters  = "excuse: two clusters"
	excuseBridge       = "excuse: leader was the only link"
	excuseNewLink      = "excuse: election on a new link"
	excuseFewVoters    = "excuse: maintenance below three voters"
	excuseOutdatedCAs  = "excuse: restart for CAs"
	excuseRequest      = "excuse: pause for a request"
	excuseUnpublished  = "excuse: wiped before it published itself"
	excuseKeptSnapshot = "excuse: removed on deleted files"
	excuseLateMount    = "excuse: recovery beside a fork"
)

func (w *World) excuse(applies bool, name string) bool {
	if applies {
		w.Tally[name]++
	}
	return applies
}

func (w *World) checkOneCluster() {
	for i, h := range w.hosts {
		if !h.leads {
			continue
		}
		f := w.familyOf(h.clusterID())
		f.servedAt = w.now
		for _, other := range w.hosts[:i] {
			if !other.leads || w.familyOf(other.clusterID()) != f {
				continue
			}
			if other.clusterID() == h.clusterID() || !f.forced {
				violated("6", "two clusters of one lineage serve, led by %s and %s", other.name, h.name)
			}
			f.excused = f.excused || w.excuse(true, excuseTwoClusters)
		}
	}
}

func (w *World) checkCommit(leader *host) {
	g := w.truth.generations[leader.clusterID()]
	if !leader.disk.last.extends(g.committed) {
		violated("2", "%s commits a log that lacks committed entries", leader.name)
	}
	g.committed = leader.disk.last
}

func (w *World) checkNewID(h *host, id model.ID) {
	if w.truth.usedIDs[id] && !w.excuse(w.truth.unstarted[id], excuseUnpublished) {
		violated("2", "a new disk on %s took the old ID %s", h.name, id)
	}
	w.truth.usedIDs[id] = true
}

// checkAddressIsFree finds a host that is a member twice. Its old member could never again be shown to be lost.
func (w *World) checkAddressIsFree(leader *host, m model.Member) {
	if leader.disk.applied.hasMemberAt(m.Address) && !w.excuse(leader.step.misled, excuseStale) {
		violated("2", "%s adds %s while it is still a member", leader.name, m.Address)
	}
}

// checkRefusal finds a gate and a plan that disagree about one and the same observation.
func (w *World) checkRefusal(h *host, outcome agent.Outcome) {
	if now := plan.Next(h.agent.Observe()).Action; now != nil && now.String() == outcome.Action.String() {
		if _, err := plan.Allow(h.agent.Observe(), now); err != nil {
			violated("14", "%s would %s without evidence: %v", h.name, now, err)
		}
	}
}

// quorumExcuses are the facts from before an action that may excuse its cost.
type quorumExcuses struct{ misled, bridged, outdated bool }

func (w *World) checkQuorumKept(h *host, action plan.Action, cluster model.ID, before quorumExcuses) {
	if w.catchUp(); w.hasLeader(cluster) {
		return
	}
	route, reroutes := action.(plan.Reroute)
	switch {
	case w.excuse(h.outcome.State == plan.Recovering && w.any((*host).knowsOfRequest), excuseRequest):
	case w.excuse(h.agent.Report().HoldsLock && h.disk.applied.voters() < 3, excuseFewVoters):
	case w.excuse(before.outdated, excuseOutdatedCAs):
	case w.excuse(reroutes && !route.Member.Linked, excuseNewLink):
	case w.excuse(before.misled, excuseStale):
	case w.excuse(before.bridged, excuseBridge):
	default:
		violated("5", "it cost the quorum for %s to %s", h.name, action)
	}
}

func (h *host) knowsOfRequest() bool {
	return h.request != nil || h.disk.promise != nil && h.disk.promise.Bootstrap.RequestID() != 0 ||
		h.up && h.outcome.State == plan.Recovering && h.decision.State == plan.Recovering
}

// bridges reports whether a leader has followers that do not reach each other.
// They cannot show that they would have a quorum without it until they try.
func (w *World) bridges(leader *host) bool {
	return leader.leads && w.any(func(a *host) bool {
		return a.leader == leader && w.any(func(b *host) bool { return a != b && b.leader == leader && !a.linked(b) })
	})
}

func (w *World) checkLock(h *host, misled bool) {
	if other := w.find(func(other *host) bool {
		return other != h && other.up && other.clusterID() == h.clusterID() && h.disk.applied.lists(other.disk.id) && other.agent.Report().HoldsLock
	}); other != nil && !w.excuse(misled, excuseStale) {
		violated("9", "%s took the maintenance lock beside %s", h.name, other.name)
	}
}

func (w *World) checkStepAside(h *host, aside bool) {
	if aside && (h.leader != nil || h.disk.applied.voters() == 1 && h.disk.applied.votes(h.disk.id)) {
		violated("18", "%s sends its clients away, although it commits or no other can", h.name)
	}
}

func (w *World) checkHandOver(leader *host, to model.ID) {
	if transfer, _ := leader.step.action().(plan.TransferLeadership); transfer.ForSpeed &&
		w.any(func(h *host) bool { return h.disk.id == to && h.syncTime >= leader.syncTime }) && !w.excuse(leader.step.misled, excuseStale) {
		violated("18", "%s hands leadership to a member that is no faster", leader.name)
	}
}

func (w *World) checkRemoval(leader *host, m model.Member) {
	if fault := w.faultOfRemoval(leader, m); fault != "" && !w.excuse(leader.step.misled, excuseStale) {
		violated("5", "%s removed %s, %s", leader.name, m.Name, fault)
	}
}

func (w *World) faultOfRemoval(leader *host, m model.Member) string {
	holder := w.find(func(h *host) bool {
		return h.up && (h.disk.id == m.ID && h.disk.state == model.Intact || h.agent.Report().NextID == m.ID)
	})
	unlisted := len(leader.roster) > 0 && !slices.Contains(leader.roster, m.Address)
	scaledAway := w.rosterKind == model.Ordinals && (unlisted || holder != nil && !slices.Contains(holder.roster, holder.address))
	blamed := slices.Contains(leader.disk.applied.alarms, model.Alarm{Kind: model.Corrupt, Member: m.ID})
	if m.Learner || w.truth.askedOut[m.ID] || scaledAway || blamed || holder != nil && (holder.vanished != nil || holder.disk.corrupt != "" || holder.disk.cutLog) {
		return ""
	}
	if w.isSwap(leader, holder) {
		return w.faultOfSwap(leader, holder)
	}
	if holder != nil && w.excuse(holder.swapped, excuseStale) {
		return "" // its own report is from before its volume mounted
	}
	if holder != nil && holder.stuck() && !holder.hung && w.policy.ReplaceAfter > 0 && w.now.Sub(w.truth.followedAt[membership{leader.clusterID(), m.ID}]) >= w.policy.ReplaceAfter {
		return ""
	}
	if holder != nil && (leader.hears(holder) || leader.linked(holder)) {
		return "whose disk is in sight"
	}
	if occupant := w.at(m.Address); occupant != nil && leader.hears(occupant) &&
		(occupant.disk.state != model.Intact || occupant.clusterID() != leader.clusterID() || occupant.swapped) {
		return ""
	}
	missed := w.now.Sub(w.truth.followedAt[membership{leader.clusterID(), m.ID}])
	spare := w.any(func(h *host) bool { return h.up && (h.disk.state == model.Blank || h.swapped) })
	if w.policy.ReplaceAfter == 0 || missed < w.policy.ReplaceAfter || !spare && (w.rosterKind != model.Nodes || !unlisted) {
		return "which has been unreachable for " + missed.String()
	}
	return ""
}

// checkStart finds a member that starts beside its twin, or beside the other history which most of its roster holds.
func (w *World) checkStart(h *host) {
	if twin := w.find(func(other *host) bool { return other.running && other.disk.id == h.disk.id && h.hears(other) }); twin != nil &&
		!w.excuse(h.step.misled, excuseStale) {
		violated("3", "%s starts under the ID that %s runs", h.name, twin.name)
	}
	ours, theirs := 0, 0
	for _, other := range w.hosts {
		switch {
		case other == h || !other.disk.holdsData() || other.token != h.token || !h.hears(other):
		case other.stale() && !h.lists(other.address): // its calls are held up
		case other.clusterID() == h.clusterID() || other.swapped:
			ours++
		case other.serves() && (!h.calledAsEtcd || h.disk.applied.hasMemberAt(other.address) || other.disk.applied.hasMemberAt(h.address)):
			theirs++
		}
	}
	if theirs > 0 && ours == 0 && !w.excuse(h.step.misled, excuseStale) {
		violated("7", "%s starts beside another history that serves", h.name)
	}
}

// checkGivingUp comes before a disk is set aside, or replaced by one with these writes.
func (w *World) checkGivingUp(h *host, kept writeSet) {
	if h.disk.state != model.Intact {
		return
	}
	kept |= w.heldBeside(h)
	if h.disk.promise != nil {
		// A promise gave the data over to the bootstrap, whose seed member may since have been lost.
		if g := w.truth.generations[h.disk.promise.Bootstrap.Generation.ClusterID]; g.committed != nil {
			kept |= g.committed.writes
		}
	}
	if h.disk.last.writes&w.truth.owed&^kept != 0 && !w.excuse(h.step.misled, excuseStale) {
		violated("7", "%s gave up the last copy of an acknowledged write", h.name)
	}
}

func (w *World) heldBeside(h *host) (held writeSet) {
	for _, other := range w.hosts {
		if other != h && other.disk.state == model.Intact && !other.disk.left {
			held |= other.disk.last.writes
		}
	}
	return held
}

func (w *World) checkSeed(h *host, generation model.Generation, source staged, first *entry) {
	if h.disk.promise == nil || h.disk.promise.Bootstrap.Generation.ClusterID != generation.ClusterID {
		violated("1", "%s wrote a seed member that its disk has not promised", h.name)
	}
	bootstrap := h.disk.promise.Bootstrap
	g := w.truth.generations[generation.ClusterID]
	if g.committed != nil {
		violated("6", "%s wrote a generation's seed member for the second time", h.name)
	}
	if source.upload != "" && len(generation.Forks) > 0 {
		source.cluster = generation.Forks[0].ClusterID
	}
	g.family, g.committed = cmp.Or(w.familyOf(source.cluster), w.truth.families[generation.Lineage], &family{}), first
	w.truth.families[generation.Lineage] = g.family

	switch {
	case bootstrap.Recovery == nil:
		w.checkCreation(h, g, generation)
	case bootstrap.RequestID() == 0:
		w.checkAutomaticRecovery(h, g, first.writes)
		w.truth.owed &^= g.family.writes &^ first.writes
	default:
		w.checkRequest(h, w.truth.requests[bootstrap.RequestID()], source, first)
		w.noteAbsentHosts(g)
	}
	g.family.writes |= first.writes
	for _, m := range first.members {
		w.truth.followedAt[membership{generation.ClusterID, m.ID}] = w.now
	}
}

func (w *World) checkCreation(h *host, g *generation, created model.Generation) {
	for _, address := range g.roster {
		if !slices.Contains(g.promised, address) {
			violated("1", "%s created a cluster without the promise of %s", h.name, address)
		}
	}
	if s := h.store(); s != nil && (s.Generation == nil || s.Generation.Lineage != created.Lineage) {
		violated("1", "%s created a cluster that its witness does not record", h.name)
	}
}

func (w *World) checkAutomaticRecovery(h *host, g *generation, kept writeSet) {
	f := g.family
	lacks := func(log *entry) bool { return log.writes&w.truth.owed&^kept != 0 }
	for _, other := range w.hosts {
		switch {
		case !other.disk.holdsData():
		case other.disk.state == model.Damaged && other.disk.promise != nil && !w.excuse(h.step.misled, excuseStale):
			violated("14", "%s rebuilt automatically beside the damaged disk of %s", h.name, other.name)
		case other.disk.state != model.Intact || w.familyOf(other.clusterID()) != f:
		case !slices.Contains(g.named, other.address):
			f.forced = true // no roster or survivor could have told of it
		case lacks(other.disk.last):
			violated("6", "%s rebuilt automatically without a write that %s holds", h.name, other.name)
		}
	}
	if s := h.store(); s != nil {
		for i, log := range s.logs {
			if w.familyOf(s.heads[i].Generation.ClusterID) == f && lacks(log) && !w.excuse(f.forced, excuseLateMount) {
				violated("6", "%s rebuilt automatically without a write that the backup holds", h.name)
			}
		}
	}
	if waited := w.now.Sub(f.servedAt); (w.policy.RecoverAfter == 0 || waited < w.policy.RecoverAfter) && !w.excuse(f.forced, excuseLateMount) {
		violated("6", "%s rebuilt automatically %s after the cluster last served", h.name, waited)
	}
}

// noteAbsentHosts allows two clusters where an operator has begun a generation without some of the data's hosts.
func (w *World) noteAbsentHosts(g *generation) {
	if w.any(func(h *host) bool {
		return (h.disk.state == model.Intact || h.disk.promise != nil) && !slices.Contains(g.promised, h.address)
	}) {
		g.family.forced = true
	}
}
