package sim

import (
	"reflect"
	"time"

	"github.com/autoetcd/autoetcd/internal/plan"
)

// maxRounds is far more turns of every loop than any repair takes.
const maxRounds = 150

// look is one turn of an agent's loop, without the action.
func (w *World) look(h *host) *plan.Decision {
	if h.decidedAt == w.version {
		return &h.decision
	}
	o := w.observe(h)
	w.followOrder(h, o, false)
	o.Request = h.order
	h.decision, h.decidedAt = plan.Next(o), w.version
	if h.decision.State == "" || h.decision.Reason == "" {
		violated("12", "%s decided without a state or a reason: %+v", h.name, h.decision)
	}
	if h.timer != h.decision.Timer {
		h.timer, h.timerSince = h.decision.Timer, w.now
	}
	if h.grant != h.decision.LockHolder {
		h.grant = h.decision.LockHolder
		w.changed()
	}
	return &h.decision
}

// act lets a host take one action, and returns it; nil if it had none, or it failed.
func (w *World) act(h *host) plan.Action {
	if !h.awake() {
		return nil
	}
	decision := w.look(h)
	action, why := decision.Action, decision.Why
	if action == nil {
		return nil
	}
	if _, hash := action.(plan.CheckHash); !hash || w.showHash {
		w.say("%s: %s (%s)", h.name, action, why)
	}
	w.catchUp()
	if failure := w.carryOut(h, action); failure != "" {
		w.say("  failed: %s", failure)
		return nil
	}
	w.Tally[reflect.TypeOf(action).Name()]++
	w.changed()
	return action
}

// step is act, and then Raft's answer to it.
func (w *World) step(h *host) {
	w.catchUp()
	cluster := h.clusterID()
	guarded := w.hasLeader(cluster) && !h.stale() && !w.bridges(h) && !h.outdated()
	if action := w.act(h); action != nil && guarded {
		w.checkQuorumKept(h, action, cluster)
	}
}

// refresh lets every late answer and commit arrive.
func (w *World) refresh() {
	for _, h := range w.hosts {
		if h.awake() && (h.stale() || h.lagging) {
			h.stalePeers, h.staleStore, h.lagging = nil, nil, false
			w.changed()
		}
	}
}

// settle runs every host until none has anything to do.
func (w *World) settle() {
	w.refresh()
	for range maxRounds {
		before := w.version
		for _, h := range w.hosts {
			w.step(h)
		}
		if w.version == before {
			return
		}
	}
	violated(liveness, "the hosts never come to rest")
}

// pass lets time go by. The agents look and keep their timers, but do not act.
func (w *World) pass(d time.Duration) {
	w.refresh()
	for _, h := range w.hosts {
		if !h.awake() {
			continue
		}
		w.look(h)
		w.followOrder(h, w.observe(h), true)
	}
	for _, h := range w.hosts {
		if h.awake() {
			h.forget()
		}
	}
	w.now = w.now.Add(d)
	w.changed()
	w.catchUp()
	for _, h := range w.hosts {
		if h.leader != nil {
			w.truth.followedAt[seat{h.clusterID(), h.disk.id}] = w.now
		}
	}
}
