package sim

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// In a real process, goroutines call the peers and ask the witnesses again and again.
// Here the world makes those calls, and only when an answer can have changed.

// calls is what the world remembers of one agent's calls.
type calls struct {
	hasNews bool
	// told is the state of its etcd when it last called, and asked the version of its store when it last asked.
	told  etcdState
	asked int
	// staleAbout are the addresses whose messages are held up, and staleStore likewise its store's answer.
	staleAbout []string
	staleStore bool
}

// etcdState is what Raft can change in a host's report.
type etcdState struct {
	applied *entry
	leader  *host
	links   uint
}

func (c *calls) stale() bool { return len(c.staleAbout) > 0 || c.staleStore }

// goStale holds up what a host hears of these addresses. Given none, it holds up all, and its store's answer.
func (w *World) goStale(h *host, addresses ...string) {
	if !h.awake() {
		return
	}
	w.catchUp()
	if len(addresses) == 0 {
		peers, _ := h.agent.Peers()
		for _, p := range peers {
			addresses = append(addresses, p.Address)
		}
		h.staleStore = true
	}
	h.staleAbout = append(slices.Clip(h.staleAbout), addresses...)
}

func (w *World) makeCalls() {
	for _, h := range w.hosts {
		if !h.awake() {
			continue
		}
		if s := h.store(); s != nil && !h.staleStore && h.asked != s.version {
			h.agent.AskWitnesses(background)
			h.asked, h.hasNews = s.version, h.hasNews || s.backsUp
		}
		if now := (etcdState{h.disk.applied, h.leader, h.links}); now != h.told {
			h.told, h.hasNews = now, true
		}
	}
	// Each side learns whom the other reaches, so a new acquaintance calls for another round.
	for w.callRound() {
		w.rewired = true
	}
	w.rewired = false
}

func (w *World) callRound() (again bool) {
	for i, h := range w.hosts {
		if !h.awake() {
			continue
		}
		peers, _ := h.agent.Peers()
		var due []string
		for _, p := range peers {
			if !slices.Contains(h.staleAbout, p.Address) && w.isDue(i, p) {
				due = append(due, p.Address)
				callee := w.at(p.Address)
				again = again || !p.Reachable && callee != nil && h.canCall(callee) && !h.knowsAllOf(callee)
			}
		}
		h.agent.Call(background, due...)
	}
	for _, h := range w.hosts {
		if h.hasNews = false; h.awake() && !h.stale() {
			_, calledAll := h.agent.Peers()
			again = again || !calledAll
		}
	}
	return again
}

// knowsAllOf is true where two hosts have one roster that lists every host, so that neither can learn of another.
func (h *host) knowsAllOf(other *host) bool {
	return slices.Equal(h.roster, other.roster) && !h.world.any(func(third *host) bool { return third.up && !slices.Contains(h.roster, third.address) })
}

// isDue reports whether the i-th host would learn or tell anything by calling a peer.
func (w *World) isDue(i int, p model.Peer) bool {
	h, callee := w.hosts[i], w.at(p.Address)
	answers := callee != nil && h.canCall(callee)
	switch {
	case answers != p.Reachable || !answers && (p.Problem == "" || p.Off != (callee == nil || !h.dials(callee))):
		return true
	case !answers:
		// Its last message is dropped by a call that fails later than it came.
		return p.Report != nil && (callee == nil || !callee.canCall(h))
	case !w.rewired && !h.hasNews && !callee.hasNews:
		return false
	}
	// One call tells both sides, so the later host of a pair need not make another.
	earlier := slices.Contains(w.hosts[:i], callee)
	return !earlier || !callee.canCall(h) || callee.stale() || p.Report == nil || w.rewired && !callee.lists(h.address)
}
