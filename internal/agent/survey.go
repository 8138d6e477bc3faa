package agent

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	// forgetAfter is how long a host is still called once nobody lists it.
	forgetAfter = 10 * callInterval
	// maxSkips keeps it known whether a host that calls us can be called too.
	maxSkips = 9
)

// survey keeps calling every host that this one knows of. Both sides of a call
// learn the other's report, so news travels at once to whoever it concerns.
type survey struct {
	address  string
	instance model.ID
	client   *Client
	stamp    func() (model.Report, uint64)
	timeline *timeline
	// changed is called when there is news. It must not block.
	changed func()

	mu        sync.Mutex
	hosts     map[string]*host
	announced model.Report
}

type host struct {
	model.Peer
	// latest is kept after Peer.Report has gone stale, to order the next one.
	latest   greeting
	heardAt  time.Time
	listedAt time.Time
	called   bool

	// stop is nil until the host is being called.
	stop    context.CancelFunc
	callNow chan struct{}
	// waiters are closed when the next call to begin has ended.
	waiters []chan struct{}
}

func newSurvey(address string, client *Client, stamp func() (model.Report, uint64), timeline *timeline, changed func()) *survey {
	return &survey{address: address, instance: randomID(), client: client, stamp: stamp, timeline: timeline, changed: changed, hosts: map[string]*host{}}
}

// follow starts and ends calls as hosts come and go, and tells them if self has changed.
func (s *survey) follow(ctx context.Context, self model.Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listHosts(self.Roster, self.Members)
	news := !reflect.DeepEqual(plan.Steady(&self), plan.Steady(&s.announced))
	s.announced = self

	for address, h := range s.hosts {
		// A blank host must not forget a cluster that it has heard of, or it would found another.
		remembered := h.HeldData && self.Disk == model.Blank
		switch {
		case h.stop == nil:
			var calls context.Context
			calls, h.stop = context.WithCancel(ctx)
			go s.keepCalling(calls, h)
		case time.Since(h.listedAt) > forgetAfter && !remembered:
			h.stop()
			delete(s.hosts, address)
		case news:
			h.hurry()
		}
	}
}

func (s *survey) listHosts(addresses []string, members []model.Member) {
	for _, address := range addresses {
		s.list(address)
	}
	for _, m := range members {
		s.list(m.Address)
	}
}

// list returns nil for this host itself, and when there are too many.
func (s *survey) list(address string) *host {
	h := s.hosts[address]
	if h == nil {
		if address == s.address || len(s.hosts) >= maxHosts {
			return nil
		}
		h = &host{Peer: model.Peer{Address: address}, callNow: make(chan struct{}, 1)}
		s.hosts[address] = h
		s.changed()
	}
	h.listedAt = time.Now()
	return h
}

func (h *host) hurry() {
	select {
	case h.callNow <- struct{}{}:
	default:
	}
}

func (s *survey) keepCalling(ctx context.Context, h *host) {
	ticker := time.NewTicker(callInterval)
	defer ticker.Stop()
	for {
		s.call(ctx, h)
		for skipped, due := 0, false; !due; skipped++ {
			select {
			case <-ticker.C:
				due = skipped == maxSkips || !s.callsUs(h)
			case <-h.callNow:
				due = true
			case <-ctx.Done():
				return
			}
		}
	}
}

// callsUs reports whether a host's own calls make ours needless for now. Of each
// pair, the one with the lower address does most of the calling.
func (s *survey) callsUs(h *host) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return h.Address < s.address && h.Reachable && time.Since(h.heardAt) < callInterval+callInterval/4
}

func (s *survey) call(ctx context.Context, h *host) {
	s.mu.Lock()
	waiters := h.waiters
	h.waiters = nil
	s.mu.Unlock()

	began := time.Now()
	reply, err := s.client.exchange(ctx, h.Address, s.greeting())
	problem := ""
	if err != nil {
		problem = err.Error()
	} else {
		s.hear(reply)
		if reply.Report.Address != h.Address {
			problem = "the host there goes by " + reply.Report.Address
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	before := h.Peer
	// A call that our own exit cuts short says nothing of the host, which may be the next leader.
	if ctx.Err() == nil {
		h.Reachable, h.Problem = problem == "", steadyProblem(h.Problem, problem)
		if !h.Reachable && h.heardAt.Before(began) {
			h.Report = nil
		}
	}
	if h.Peer != before || !h.called {
		s.changed()
	}
	h.called = true
	for _, waiter := range waiters {
		close(waiter)
	}
}

// steadyProblem keeps one wording for a host that is off, which would otherwise fill the log:
// calls time out while ARP asks for it, and find no route each time that ARP gives up.
func steadyProblem(before, now string) string {
	if before == syscall.EHOSTUNREACH.Error() && now == errTimedOut.Error() {
		return before
	}
	return now
}

func (s *survey) greeting() greeting {
	g := greeting{Instance: s.instance, Decisions: s.timeline.latestOf(s.address)}
	g.Report, g.Sequence = s.stamp()
	s.mu.Lock()
	defer s.mu.Unlock()
	for address, h := range s.hosts {
		if h.Reachable {
			g.Reaches = append(g.Reaches, address)
		}
	}
	return g
}

// hear takes in a greeting, whichever side made the call.
func (s *survey) hear(g greeting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.list(g.Report.Address)
	if h == nil || g.Instance == h.latest.Instance && g.Sequence < h.latest.Sequence {
		return
	}
	s.listHosts(g.Reaches, g.Report.Members)
	s.timeline.put(g.Decisions...)
	if g.Instance != h.latest.Instance {
		h.hurry()
	}
	if h.Report == nil || !reflect.DeepEqual(plan.Steady(h.Report), plan.Steady(&g.Report)) {
		s.changed()
	}
	h.Report, h.latest, h.heardAt = &g.Report, g, time.Now()
	h.HeldData = g.Report.HoldsData()
}

// peers also reports whether each of them has been called at least once.
func (s *survey) peers() (peers []model.Peer, surveyed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	surveyed = true
	for _, address := range slices.Sorted(maps.Keys(s.hosts)) {
		peers = append(peers, s.hosts[address].Peer)
		surveyed = surveyed && s.hosts[address].called
	}
	return peers, surveyed
}

// announce calls every host now, for when the loop is not there to.
func (s *survey) announce() {
	for _, address := range s.greeting().Reaches {
		go func() { _, _ = s.client.exchange(context.Background(), address, s.greeting()) }()
	}
}

// refresh calls again the hosts that were answering, and waits for a while to
// hear them, so that a person is not told about a moment ago.
func (s *survey) refresh(ctx context.Context, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var waiters []chan struct{}
	s.mu.Lock()
	for _, h := range s.hosts {
		if h.Reachable {
			waiter := make(chan struct{})
			h.waiters, waiters = append(h.waiters, waiter), append(waiters, waiter)
			h.hurry()
		}
	}
	s.mu.Unlock()
	for _, waiter := range waiters {
		select {
		case <-waiter:
		case <-ctx.Done():
		}
	}
}
