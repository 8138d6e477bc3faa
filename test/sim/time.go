package sim

import "time"

const (
	// maxRounds is far more steps of every host than any repair takes.
	maxRounds = 150
	// retryPause is the agent's longest wait before it tries a failed action again.
	retryPause = 5 * time.Second
)

// deliver lets every late answer and commit arrive.
func (w *World) deliver() {
	for _, h := range w.hosts {
		if h.awake() && (h.stale() || h.lagging) {
			h.staleAbout, h.staleStore, h.lagging = nil, false, false
			w.rewire()
		}
	}
}

// settle runs every host until none has anything to do, waiting no more than seconds.
func (w *World) settle() {
	w.deliver()
	retriedAt := 0
	for range maxRounds {
		before := w.version
		for _, h := range w.hosts {
			w.step(h)
		}
		switch {
		case w.version != before || w.any(func(h *host) bool { return h.awake() && h.step.begun }):
		case w.now.Before(w.quietAt):
			w.waitOut()
		case retriedAt != w.version && w.any(func(h *host) bool { return h.failing }):
			w.advance(retryPause)
			retriedAt = w.version
		default:
			return
		}
	}
	violated(liveness, "the hosts never come to rest")
}

// waitOut lets the agents' short waits run out.
func (w *World) waitOut() {
	if w.now.Before(w.quietAt) {
		w.advance(w.quietAt.Sub(w.now))
	}
}

// advance moves the clocks on. What the hosts report may change with the time alone.
func (w *World) advance(d time.Duration) {
	w.now = w.now.Add(d)
	anySlow := w.any(func(h *host) bool { return h.syncTime != quickSync })
	for _, h := range w.hosts {
		h.hasNews = h.hasNews || h.running && (w.now.Sub(h.startedAt) < d+time.Second || h.disk.space.Size > 0 || h.stuck() || anySlow)
	}
	w.changed()
}

// pass lets time go by. The agents decide and keep their timers, but do not act.
func (w *World) pass(d time.Duration) {
	w.deliver()
	for _, h := range w.hosts {
		if h.awake() {
			w.decide(h)
			if h.request != nil {
				w.followRequest(h, h.agent.Observe(), true)
			}
		}
	}
	w.advance(d)
	w.catchUp()
	for _, h := range w.hosts {
		if h.leader != nil {
			w.truth.followedAt[membership{h.clusterID(), h.disk.id}] = w.now
		}
	}
}
