package agent

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	// CallInterval is how often each pair of agents exchanges reports while nothing changes.
	CallInterval = 300 * time.Millisecond
	// restInterval takes its place between the members of a cluster that is at rest.
	restInterval = 3 * time.Second
	// forgetAfter is how long a host is still called once nobody lists it.
	forgetAfter = 10 * CallInterval
)

// peerTracker keeps the latest report of every host that this one knows of. Both
// sides of a call learn the other's report, so a change travels at once.
type peerTracker struct {
	host     *hostState
	timeline *timeline
	instance model.ID
	// changed is called when a peer's state has changed. It must not block.
	changed func()

	// mu guards the rest.
	mu sync.Mutex
	// peers are sorted by address.
	peers []*peer
	// steady is this host's report as the peers were last told, and changes counts how often that has been.
	steady  model.Report
	changes uint64
	atRest  bool
}

type peer struct {
	model.Peer
	// latest is kept after Peer.Report is dropped, to order the next message.
	latest            *model.Message
	heardAt, listedAt time.Time
	called            bool
	// unanswered counts our calls in a row during which it was heard, but which nothing answered.
	unanswered int

	// callNow has a value when a call is due at once, and is closed when the host is forgotten.
	callNow chan struct{}
	// hasCaller means that Run has started a goroutine for it.
	hasCaller bool
}

func newPeerTracker(host *hostState, timeline *timeline, changed func()) *peerTracker {
	return &peerTracker{host: host, timeline: timeline, changed: changed, instance: host.Clock.NewID()}
}

// follow brings the list of hosts up to date, and reports whether it has changed. If
// this host's own report has changed, it has every peer called.
func (t *peerTracker) follow(self *model.Report) (changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before, now := len(t.peers), t.host.Clock.Now()
	t.listAll(self.Roster, self.Members, now)
	t.listAll(plan.Expected(self), nil, now)
	changed = len(t.peers) != before
	if slices.ContainsFunc(t.peers, func(p *peer) bool { return now.Sub(p.listedAt) > forgetAfter }) {
		changed = t.forgetUnlisted(self, now) || changed
	}
	if steady := plan.Steady(self); !reflect.DeepEqual(&steady, &t.steady) {
		t.steady = steady
		t.announceLocked()
	}
	return changed
}

func (t *peerTracker) forgetUnlisted(self *model.Report, now time.Time) (forgot bool) {
	for _, p := range slices.Clone(t.peers) {
		if p.Report != nil {
			p.listedAt = now
			t.listAll(p.latest.Reaches, p.Report.Members, now)
		}
	}
	t.peers = slices.DeleteFunc(t.peers, func(p *peer) bool {
		// A blank host must not forget a cluster that it has heard of, or it would create another.
		if now.Sub(p.listedAt) <= forgetAfter || p.HeldData && self.Disk == model.Blank {
			return false
		}
		close(p.callNow)
		forgot = true
		return true
	})
	return forgot
}

// rest has every peer called when a rest ends, since their callers may be in a long wait.
func (t *peerTracker) rest(atRest bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.atRest && !atRest {
		for _, p := range t.peers {
			p.hurry()
		}
	}
	t.atRest = atRest
}

// announce tells every peer that this host's report has changed.
func (t *peerTracker) announce() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.announceLocked()
}

func (t *peerTracker) announceLocked() {
	t.changes++
	for _, p := range t.peers {
		p.hurry()
	}
}

func (p *peer) hurry() {
	select {
	case p.callNow <- struct{}{}:
	default:
	}
}

func (t *peerTracker) listAll(addresses []string, members []model.Member, now time.Time) {
	for _, address := range addresses {
		t.list(address, now)
	}
	for i := range members {
		t.list(members[i].Address, now)
	}
}

func (t *peerTracker) search(address string) (int, bool) {
	return slices.BinarySearchFunc(t.peers, address, func(p *peer, address string) int { return strings.Compare(p.Address, address) })
}

// list returns nil for this host itself, and when there are too many.
func (t *peerTracker) list(address string, now time.Time) *peer {
	i, known := t.search(address)
	if !known {
		if address == t.host.Address || len(t.peers) >= model.MaxHosts {
			return nil
		}
		t.peers = slices.Insert(t.peers, i, &peer{Peer: model.Peer{Address: address}, callNow: make(chan struct{}, 1)})
		t.changed()
	}
	t.peers[i].listedAt = now
	return t.peers[i]
}

// all also reports whether each peer has been called at least once.
func (t *peerTracker) all() (peers []model.Peer, calledAll bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	peers, calledAll = make([]model.Peer, len(t.peers)), true
	for i, p := range t.peers {
		peers[i], calledAll = p.Peer, calledAll && p.called
	}
	return peers, calledAll
}

func (t *peerTracker) reachable() (addresses []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.peers {
		if p.Reachable {
			addresses = append(addresses, p.Address)
		}
	}
	return addresses
}

// Peers returns the hosts that this one calls, sorted by address.
func (a *Agent) Peers() (peers []model.Peer, calledAll bool) { return a.peers.all() }

// Message returns what this host says in an exchange.
func (a *Agent) Message() model.Message {
	t := a.peers
	message := model.Message{Instance: t.instance, Reaches: t.reachable(), Decisions: a.journal.ownLatest()}
	t.mu.Lock()
	message.Changes = t.changes
	t.mu.Unlock()
	message.Report, message.Sequence = a.host.numberedReport()
	return message
}

// Hear takes in another host's message, whichever side made the call.
func (a *Agent) Hear(message *model.Message) {
	if theirs := &message.Report; len(theirs.Pauses) > 0 && plan.SharesPauses(new(a.Report()), theirs) {
		a.takePauses(theirs.Pauses)
	}
	t := a.peers
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.host.Clock.Now()
	p := t.list(message.Report.Address, now)
	if p == nil {
		return
	}
	sameProcess := p.latest != nil && message.Instance == p.latest.Instance
	if sameProcess && message.Sequence < p.latest.Sequence {
		return
	}
	t.listAll(message.Reaches, message.Report.Members, now)
	if !sameProcess || !slices.Equal(message.Decisions, p.latest.Decisions) {
		t.timeline.put(message.Decisions...)
	}
	if !sameProcess {
		p.hurry()
	}
	if !sameProcess || p.Report == nil || message.Changes != p.latest.Changes {
		t.changed()
	}
	p.Report, p.latest, p.heardAt = &message.Report, message, now
	p.HeldData, p.HadAuth, p.Zone = message.Report.HoldsData(), message.Report.Auth, message.Report.Zone
}

// Call exchanges messages with these hosts, and returns when each has answered or failed.
func (a *Agent) Call(ctx context.Context, addresses ...string) {
	if len(addresses) == 0 {
		return
	}
	began := a.host.Clock.Now()
	answers := a.host.Transport.Exchange(ctx, a.Message(), addresses...)
	for i := range answers {
		problem := ""
		switch answer := &answers[i]; {
		case answer.Err != nil && ctx.Err() != nil:
			continue // a call that this side gave up says nothing of the host
		case answer.Err != nil:
			problem = answer.Err.Error()
		default:
			a.Hear(&answer.Message)
			if theirs := answer.Message.Report.Address; theirs != addresses[i] {
				problem = "the host there goes by " + theirs
			}
		}
		a.peers.noteCall(addresses[i], problem, &answers[i], began)
	}
}

func (t *peerTracker) noteCall(address, problem string, answer *Answer, began time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i, known := t.search(address)
	if !known {
		return
	}
	p := t.peers[i]
	before := p.Peer
	p.Reachable, p.Off, p.Problem = problem == "", answer.Off, steadyProblem(p.Problem, problem)
	if !p.Reachable && p.heardAt.Before(began) {
		p.Report = nil
	}
	// A host that starts or stops can leave one call like that.
	if p.unanswered++; !p.Off || p.Report == nil {
		p.unanswered = 0
	}
	p.OneWay, p.Expired = p.unanswered > 1, answer.Expired
	if p.Peer != before || !p.called {
		t.changed()
	}
	p.called = true
}

// steadyProblem keeps one wording for a host that is off, which would otherwise fill the log:
// calls time out while ARP asks for it, and find no route each time that ARP gives up.
func steadyProblem(before, now string) string {
	if before == "no route to host" && now == "timed out" {
		return before
	}
	return now
}

// Refresh calls again the hosts that were answering, so that nothing rests on a moment ago.
func (a *Agent) Refresh(ctx context.Context) { a.Call(ctx, a.peers.reachable()...) }
