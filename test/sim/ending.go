package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	// longWait outlasts --replace-after and --recover-after.
	longWait = 11 * time.Minute
	// maxRemedies is how many commands an operator may need: one for each host.
	maxRemedies = 7
)

// end stops the faults. The hosts must then heal, or truly need a person, who heals them by doing as they say.
func (w *World) end() {
	w.stopFaults()
	// A pause ends by itself. A host whose clock was set back may count it from its restart.
	if w.Tally["pauses asked"] > 0 {
		w.settle()
		w.pass(longestPause + time.Minute)
	}
	for remedies := 0; !w.heals(); remedies++ {
		if !w.needsPerson() {
			violated(liveness, "nothing needs a person, but %s", w.complaints())
		}
		if remedies == maxRemedies || !w.followAdvice() {
			violated(liveness, "the advice does not help: %s", w.complaints())
		}
	}
	leader := w.find(func(h *host) bool { return h.leads })
	if leader != nil {
		w.checkSpread(leader)
	}
	for _, h := range w.hosts {
		if leader != nil && h.up && h.disk.holdsData() && h.disk.last.writes&w.truth.owed&^leader.disk.last.writes != 0 {
			violated("7", "%s holds an acknowledged write that the healthy cluster lacks", h.name)
		}
	}
}

// stopFaults runs every host that is wanted, under `run` and with one roster.
func (w *World) stopFaults() {
	w.rosterProblem, w.badSeed = "", ""
	if w.store != nil {
		w.store.Problem = ""
		w.store.version++
	}
	for _, h := range slices.Clone(w.hosts) {
		h.wiring, h.frozen, h.full, h.slow = wiring{}, false, false, false
		h.stalledAt, h.syncTime = time.Time{}, quickSync
		w.mount(h)
		if h.vanished != nil || !h.up || h.calledAsEtcd {
			h.calledAsEtcd = false
			w.boot(h)
		}
		if !h.up {
			w.readdress(h, h.name+"2")
			w.boot(h)
		}
	}
	if w.rosterKind == model.Listed {
		var addresses []string
		for _, h := range w.hosts {
			addresses = append(addresses, h.address)
		}
		w.listEverywhere(addresses)
	} else {
		w.dropUnwanted()
	}
	w.rewire()
}

// dropUnwanted ends the pods that the workload no longer has, once they have had their time to leave.
func (w *World) dropUnwanted() {
	var roster []string
	for _, h := range w.hosts {
		if len(h.roster) > len(roster) {
			roster = h.roster
		}
	}
	w.listEverywhere(roster)
	w.rewire()
	w.settle()
	for _, h := range w.hosts {
		if !slices.Contains(roster, h.address) {
			h.halt()
		}
	}
}

// heals gives the hosts all the time that they can use. A retired one is wiped, as its status says.
func (w *World) heals() bool {
	for idle := 0; idle < 3; idle++ {
		before := w.actions()
		w.settle()
		w.removeLearnersByHand()
		for _, h := range w.hosts {
			if h.up && h.disk.left {
				h.halt()
				h.disk = blankDisk()
				w.boot(h)
				w.rewire()
				w.settle()
			}
		}
		if w.healthy() {
			return true
		}
		if w.actions() != before && w.now.Unix() < int64(24*time.Hour/time.Second) {
			idle = 0
		}
		w.say("(%s pass)", longWait)
		w.pass(longWait)
	}
	return false
}

func (w *World) actions() (n int) {
	for action, count := range w.Tally {
		if action != "CheckHash" && !strings.Contains(action, " ") {
			n += count
		}
	}
	return n
}

func (w *World) healthy() bool {
	if w.any(func(h *host) bool { return h.up && w.decide(h).State != plan.Healthy }) {
		return false
	}
	leader := w.find(func(h *host) bool { return h.leads })
	if h := w.find(func(h *host) bool { return h.up && (leader == nil || h.leader != leader && !h.decision.Spare) }); h != nil {
		violated("12", "%s says that it is healthy, but is not in the one cluster that serves", h.name)
	}
	return true
}

func (w *World) complaints() string {
	var complaints []string
	for _, h := range w.hosts {
		if h.up {
			complaints = append(complaints, fmt.Sprintf("%s is %s: %s", h.name, w.decide(h).State, w.decide(h).Reason))
		}
	}
	return "\n  " + strings.Join(complaints, "\n  ")
}

// needsPerson reports whether one of the causes in docs/recovery.md holds, and the hosts' states are true to it.
func (w *World) needsPerson() bool {
	histories := map[model.ID]bool{}
	for _, h := range w.hosts {
		if h.up && h.disk.holdsData() {
			histories[h.clusterID()] = true
		}
		for _, head := range h.store().visibleHeads() {
			histories[head.Generation.ClusterID] = true
		}
	}
	for _, h := range w.hosts {
		if !h.up {
			continue
		}
		if state := w.decide(h).State; state == plan.Conflict && len(histories) < 2 || state == plan.NoQuorum && h.serves() {
			violated("12", "%s is not %s, as it says: %s", h.name, state, w.decide(h).Reason)
		}
	}
	switch {
	case len(histories) > 1 && w.any(func(h *host) bool { return h.up && h.decision.State == plan.Conflict }), w.awaitsTheGone():
		return true
	case w.any(func(h *host) bool { return h.leads }):
		return w.any(func(h *host) bool { return h.leads && w.truth.askedOut[h.disk.id] && len(h.disk.applied.members) == 1 })
	}
	forked := w.any(func(h *host) bool { return h.up && h.disk.state == model.Intact && w.familyOf(h.clusterID()).forced })
	damaged := w.any(func(h *host) bool { return h.up && h.agent.Report().Disk == model.Damaged })
	return w.policy.RecoverAfter == 0 || forked || damaged || w.storeHasBranches() || w.voterHasMoved() || w.witnessesSeveral() || !w.hasSource()
}

// awaitsTheGone reports whether a disk, a promise or a backup counts on an address where no host is left.
func (w *World) awaitsTheGone() bool {
	var expected []string
	for _, h := range w.hosts {
		if !h.up {
			continue
		}
		for _, m := range h.disk.applied.members {
			if holder := w.find(func(other *host) bool { return other.up && other.disk.id == m.ID && other.disk.state == model.Intact }); holder == nil {
				if occupant := w.at(m.Address); occupant == nil || (occupant.disk.state == model.Intact || m.Unstarted) && !w.hasLeader(h.clusterID()) || occupant.clusterID() == h.clusterID() && occupant.disk.state == model.Intact {
					return true
				}
			}
		}
		if h.disk.promise != nil {
			for _, participant := range h.disk.promise.Bootstrap.Participants {
				expected = append(expected, participant.Address)
			}
		}
		if !w.any(func(h *host) bool { return h.leads }) {
			peers, _ := h.agent.Peers()
			for _, p := range peers {
				if p.HeldData {
					expected = append(expected, p.Address)
				}
			}
			for _, head := range h.store().visibleHeads() {
				expected = append(expected, head.Voters...)
			}
		}
	}
	return slices.ContainsFunc(expected, func(address string) bool { return w.at(address) == nil })
}

// storeHasBranches reports whether a backup has a write that the newest copy lacks.
func (w *World) storeHasBranches() bool {
	var newest model.Generation
	var backups []model.Head
	for _, h := range w.hosts {
		if !h.up {
			continue
		}
		backups = append(backups, h.store().visibleHeads()...)
		if h.disk.state == model.Intact && h.disk.generation.Number > newest.Number {
			newest = h.disk.generation
		}
	}
	for _, head := range backups {
		if head.Generation.Number > newest.Number {
			newest = head.Generation
		}
	}
	return slices.ContainsFunc(backups, func(head model.Head) bool {
		return head.Generation.ClusterID != newest.ClusterID && !slices.ContainsFunc(newest.Forks, func(f model.Fork) bool {
			return f.ClusterID == head.Generation.ClusterID && f.Position.Index >= head.Position.Index && f.Position.Term >= head.Position.Term
		})
	})
}

// voterHasMoved reports whether a disk is at another address than a membership records for it.
func (w *World) voterHasMoved() bool {
	return w.any(func(h *host) bool {
		return w.any(func(other *host) bool {
			m, ok := other.disk.applied.member(h.disk.id)
			return h.up && other.up && ok && m.Address != h.address
		})
	})
}

func (w *World) witnessesSeveral() bool {
	lineages := map[string]bool{}
	for _, h := range w.hosts {
		if !h.up {
			continue
		}
		lineages[h.disk.generation.Lineage] = true
		if s := h.store(); s != nil && s.Generation != nil {
			lineages[s.Generation.Lineage] = true
		}
		for _, head := range h.store().visibleHeads() {
			lineages[head.Generation.Lineage] = true
		}
	}
	if w.any(func(h *host) bool { return h.up && h.disk.state == model.Intact && h.disk.generation.Lineage != "" }) ||
		!w.any(func(h *host) bool { return h.up && h.disk.state == model.Intact }) {
		delete(lineages, "") // otherwise the survivors have lost every record, and may be anyone's
	}
	return len(lineages) > 1
}

// hasSource reports whether there is data to rebuild from, or else nothing that keeps the hosts from creating a cluster.
func (w *World) hasSource() bool {
	survivor := w.any(func(h *host) bool {
		replaced := w.any(func(later *host) bool {
			return later.up && slices.ContainsFunc(later.disk.generation.Forks, func(f model.Fork) bool { return f.ClusterID == h.clusterID() })
		})
		return h.up && h.disk.state == model.Intact && h.disk.last != noEntry && !replaced && !slices.Contains(w.truth.generations[h.clusterID()].committed.removed, h.disk.id)
	})
	backup := w.any(func(h *host) bool { return h.up && len(h.store().visibleHeads()) > 0 })
	past := w.any(func(h *host) bool {
		return h.up && (h.disk.holdsData() || h.store() != nil && h.store().Generation != nil)
	})
	return survivor || backup && !w.any(func(h *host) bool { return h.up && h.disk.state == model.Intact }) || !past
}
