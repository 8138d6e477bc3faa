package sim

import (
	"cmp"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

func (w *World) checkOneCluster() {
	for i, h := range w.hosts {
		if !h.leads {
			continue
		}
		f := w.familyOf(h.clusterID())
		f.servedAt = w.now
		for _, other := range w.hosts[:i] {
			if other.leads && w.familyOf(other.clusterID()) == f && (!f.forced || other.clusterID() == h.clusterID()) {
				violated("6", "two clusters of one lineage serve, led by %s and %s", other.name, h.name)
			}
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
	if w.truth.usedIDs[id] {
		violated("2", "a new disk on %s took the old ID %s", h.name, id)
	}
	w.truth.usedIDs[id] = true
}

// checkSeatIsFree finds a host that is seated twice. Its old seat could never again be shown to be lost.
func (w *World) checkSeatIsFree(leader *host, m model.Member) {
	if slices.ContainsFunc(leader.disk.applied.members, func(old model.Member) bool { return old.Address == m.Address }) {
		violated("2", "%s adds %s while it still has a seat", leader.name, m.Address)
	}
}

// checkQuorumKept follows an action that was decided on fresh answers. On stale
// ones, a voter that has just failed is no different from one that is about to.
func (w *World) checkQuorumKept(h *host, action plan.Action, cluster model.ID) {
	if w.catchUp(); w.hasLeader(cluster) {
		return
	}
	// A link that is mended may bring news of a higher term, as when any partition heals.
	if route, ok := action.(plan.Reroute); ok && !route.Member.Linked {
		return
	}
	// Below three voters, planned work accepts the pause.
	planned := h.hasTurn && len(h.disk.applied.members) < 3
	if !w.ordered(h) && !planned {
		violated("5", "it cost the quorum for %s to %s", h.name, action)
	}
}

// ordered reports whether a host acts on an operator's word to recover or restore.
func (w *World) ordered(h *host) bool {
	return h.decision.State == plan.Recovering && w.any(func(other *host) bool {
		return other.order != nil || other.disk.promise != nil && other.disk.promise.Bootstrap.RequestID() != 0
	})
}

// bridges reports whether a leader has followers that do not reach each other.
// They cannot show that they would have a quorum without it until they try.
func (w *World) bridges(leader *host) bool {
	return leader.leads && w.any(func(a *host) bool {
		return a.leader == leader && w.any(func(b *host) bool { return a != b && b.leader == leader && !a.linked(b) })
	})
}

func (w *World) checkTurn(h *host) {
	if other := w.find(func(other *host) bool {
		return other.hasTurn && other.clusterID() == h.clusterID() && h.disk.applied.lists(other.disk.id)
	}); other != nil && !h.stale() {
		violated("9", "%s took a turn beside %s", h.name, other.name)
	}
}

func (w *World) checkRemoval(leader *host, m model.Member) {
	holder := w.find(func(h *host) bool {
		return h.up && (h.disk.id == m.ID && h.disk.state == model.Intact || h.offer == m.ID)
	})
	unlisted := len(leader.roster) > 0 && !slices.Contains(leader.roster, m.Address)
	scaledAway := w.rosterKind == model.Ordinals && (unlisted || holder != nil && !slices.Contains(holder.roster, holder.address))
	if m.Learner || w.truth.askedOut[m.ID] || scaledAway || leader.stale() {
		return
	}
	if holder != nil && holder.vanished {
		return
	}
	if holder != nil && (leader.hears(holder) || leader.linked(holder)) {
		violated("5", "%s removed %s, whose disk is in sight", leader.name, m.Name)
	}
	if occupant := w.at(m.Address); occupant != nil && leader.hears(occupant) && occupant.disk.state != model.Intact {
		return
	} else if occupant != nil && leader.hears(occupant) && occupant.clusterID() != leader.clusterID() {
		return
	}
	silence := w.now.Sub(w.truth.followedAt[seat{leader.clusterID(), m.ID}])
	spare := w.any(func(h *host) bool { return h.up && h.disk.state == model.Blank })
	if w.policy.ReplaceAfter == 0 || silence < w.policy.ReplaceAfter || !spare && (w.rosterKind != model.Nodes || !unlisted) {
		violated("5", "%s removed %s for %s of silence", leader.name, m.Name, silence)
	}
}

// checkStart finds a member that starts beside the other history which most of its roster holds.
func (w *World) checkStart(h *host) {
	if h.stale() {
		return
	}
	if twin := w.find(func(other *host) bool { return other.running && other.disk.id == h.disk.id && h.hears(other) }); twin != nil {
		violated("3", "%s starts under the ID that %s runs", h.name, twin.name)
	}
	ours, theirs := 0, 0
	for _, other := range w.hosts {
		switch {
		case other == h || !h.hears(other) || !other.disk.holdsData() || other.token != h.token:
		case other.clusterID() == h.clusterID():
			ours++
		case other.serves():
			theirs++
		}
	}
	if theirs > 0 && ours == 0 {
		violated("7", "%s starts beside another history that serves", h.name)
	}
}

// checkGivingUp comes before a disk is set aside, or replaced by one with these writes.
func (w *World) checkGivingUp(h *host, kept writeSet) {
	if h.disk.state != model.Intact || h.stale() {
		return
	}
	kept |= w.heldBeside(h)
	if h.disk.promise != nil {
		// A promise gave the data over to the attempt, whose builder may since have lost it.
		if g := w.truth.generations[h.disk.promise.Bootstrap.Generation.ClusterID]; g.committed != nil {
			kept |= g.committed.writes
		}
	}
	if h.disk.last.writes&w.truth.owed&^kept != 0 {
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

func (w *World) checkBuild(h *host, build plan.WriteSeed, first *entry) {
	attempt := h.disk.promise.Bootstrap
	g := w.truth.generations[attempt.Generation.ClusterID]
	if g.committed != nil {
		violated("6", "%s built a generation for the second time", h.name)
	}
	if forks := build.Generation.Forks; len(forks) > 0 && build.Origin != plan.FromNothing {
		g.family = w.familyOf(forks[0].ClusterID)
	}
	g.family, g.committed = cmp.Or(g.family, w.truth.families[build.Generation.Lineage], &family{}), first
	w.truth.families[build.Generation.Lineage] = g.family

	switch {
	case attempt.Recovery == nil:
		w.checkFounding(h, g, build.Generation)
	case attempt.RequestID() == 0:
		w.checkUnaskedRecovery(h, g, first.writes)
		w.truth.owed &^= g.family.writes &^ first.writes
	default:
		w.checkOrder(h, w.truth.orders[attempt.RequestID()], first)
		w.forgive(g)
	}
	g.family.writes |= first.writes
	for _, m := range first.members {
		w.truth.followedAt[seat{build.Generation.ClusterID, m.ID}] = w.now
	}
}

func (w *World) checkFounding(h *host, g *generation, founded model.Generation) {
	if g.roster&^g.pledged != 0 {
		violated("1", "%s founded without the promise of %s", h.name, w.addresses.sorted(g.roster&^g.pledged))
	}
	if s := w.storeOf(h); s != nil && (s.Generation == nil || s.Generation.Lineage != founded.Lineage) {
		violated("1", "%s founded a cluster that its witness does not record", h.name)
	}
}

func (w *World) checkUnaskedRecovery(h *host, g *generation, kept writeSet) {
	for _, other := range w.hosts {
		if other.disk.holdsData() && other.disk.state == model.Damaged && other.disk.promise != nil && !h.stale() {
			violated("14", "%s rebuilt unasked beside the damaged disk of %s", h.name, other.name)
		}
		if !other.disk.holdsData() || other.disk.state != model.Intact || w.familyOf(other.clusterID()) != g.family {
			continue
		}
		switch {
		case !g.named.has(other):
			g.family.forced = true // no roster or survivor could have told of it
		case other.disk.last.writes&w.truth.owed&^kept != 0:
			violated("6", "%s rebuilt unasked without a write that %s holds", h.name, other.name)
		}
	}
	if s := w.storeOf(h); s != nil && !g.family.forced {
		for i, log := range s.logs {
			if w.familyOf(s.heads[i].Generation.ClusterID) == g.family && log.writes&w.truth.owed&^kept != 0 {
				violated("6", "%s rebuilt unasked without a write that the backup holds", h.name)
			}
		}
	}
	if waited := w.now.Sub(g.family.servedAt); !g.family.forced && (w.policy.RecoverAfter == 0 || waited < w.policy.RecoverAfter) {
		violated("6", "%s rebuilt unasked %s after the cluster last served", h.name, waited)
	}
}

// forgive allows two clusters where an operator has begun a generation without some of the data's hosts.
func (w *World) forgive(g *generation) {
	if w.any(func(h *host) bool {
		return (h.disk.state == model.Intact || h.disk.promise != nil) && !g.pledged.has(h)
	}) {
		g.family.forced = true
	}
}
