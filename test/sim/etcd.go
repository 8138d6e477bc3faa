package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/agent"
	"github.com/autoetcd/autoetcd/internal/model"
)

// spaceRevision is the revision of a database whose size is modelled.
const spaceRevision = 1000

// engine is what a host loses when its etcd stops.
type engine struct {
	running, leaving bool
	etcd             *fakeEtcd
	startedAt        time.Time
	// vanished is what the directory holds in place of etcd's files, which live only as long as it runs.
	vanished *disk
	leads    bool
	// lagging members store entries at once, but learn late that they are committed.
	lagging bool
	// stalledAt is when its disk stopped answering, if it has. It then keeps its links, and does nothing else.
	stalledAt time.Time
	// A member that is hung does the same with a disk that works.
	hung, aside bool
	leader      *host
	// lastLeader is the one that it last followed.
	lastLeader model.ID
	// links has a bit for each entry of its membership that Raft is connected to.
	links  uint
	routes map[model.ID][]string
	loaded []string
}

func (h *host) stopEtcd() {
	if h.etcd != nil {
		h.etcd.final = h.etcd.View()
		h.etcd.final.Ready, h.etcd.final.Leader = false, 0
		close(h.etcd.stopped)
	}
	if h.vanished != nil {
		h.disk = *h.vanished
	}
	h.engine = engine{}
}

// fakeEngine is the fake agent.Engine.
type fakeEngine struct{ *host }

func (e fakeEngine) Start(string, func()) (agent.Etcd, error) {
	h, w := e.host, e.world
	if err := (fakeDisk{h}).write(); err != nil {
		return nil, err
	}
	w.checkStart(h)
	h.engine = engine{
		running: true, startedAt: w.now, etcd: &fakeEtcd{host: h, stopped: make(chan struct{})},
		loaded: certificates{h}.Trusted(), routes: map[model.ID][]string{},
	}
	w.quietAt = w.now.Add(time.Second)
	return h.etcd, nil
}

// fakeEtcd is the fake agent.Etcd, on the Raft model of raft.go.
type fakeEtcd struct {
	*host
	stopped chan struct{}
	final   model.View
	// members caches the membership with its links.
	members   []model.Member
	membersOf etcdState
}

func (e *fakeEtcd) View() model.View {
	if e.etcd != e {
		return e.final
	}
	d := &e.disk
	if state := (etcdState{applied: d.applied, links: e.links}); state != e.membersOf {
		e.members, e.membersOf = slices.Clone(d.applied.members), state
		for i := range e.members {
			e.members[i].Linked = e.links&(1<<i) != 0
		}
	}
	view := model.View{
		Members: e.members, Removed: d.applied.removed, Alarms: d.applied.alarms, Routes: e.routes,
		Position: d.applied.position(), Space: d.space, Auth: d.auth, Ready: e.ready() && !e.leaving,
	}
	view.Pace, view.SteppedAside = e.pace(), e.aside
	if e.leader != nil {
		view.Leader = e.leader.disk.id
	} else if e.stuck() {
		view.Leader = e.lastLeader
	}
	if view.Space.Size > 0 {
		view.Position.Revision = spaceRevision
	}
	return view
}

func (e *fakeEtcd) Leave(context.Context) {
	e.takeEffect()
	e.leaving = true
}

func (e *fakeEtcd) StepAside(aside bool) {
	e.aside, e.hasNews = aside, true
}

func (h *host) stuck() bool { return !h.stalledAt.IsZero() }

// pace has a member without a leader wait long enough to count as late, since here time passes only when a script says so.
func (h *host) pace() model.Pace {
	const late = 10 * time.Second
	pace := model.Pace{Sync: h.syncTime, SinceLate: time.Hour}
	switch {
	case h.stuck():
		if pace.Waiting = late + h.world.now.Sub(h.stalledAt); !h.hung {
			pace.Syncing = pace.Waiting
		}
	case h.leader == nil && h.lastLeader != 0:
		pace.Waiting = late
	}
	if pace.Waiting > 0 {
		pace.SinceLate = 0
	}
	return pace
}

// stall takes no effect in the middle of a step, whose next write would never return.
func (h *host) stall(hung bool) {
	if h.running && !h.stuck() && !h.step.begun {
		h.stalledAt, h.hung = h.world.now, hung
	}
}

func (e *fakeEtcd) Stop() {
	if e.etcd != e {
		return
	}
	if e.vanished != nil {
		e.world.checkStopWithoutFiles(e.host)
	}
	e.stopEtcd()
}

func (e *fakeEtcd) Stopped() <-chan struct{} { return e.stopped }

func (e *fakeEtcd) Snapshot() io.ReadCloser { return e.snapshot() }

// lead comes before each change that only a leader makes.
func (e *fakeEtcd) lead(what string) error {
	if e.takeEffect(); e.leads {
		return nil
	}
	if !e.world.excuse(e.step.misled, excuseStale) {
		violated("5", "%s does not lead, yet would %s", e.name, what)
	}
	return errors.New("it does not lead")
}

func (e *fakeEtcd) AddMember(_ context.Context, m model.Member) error {
	if err := e.lead("add a member"); err != nil {
		return err
	}
	e.world.checkAddressIsFree(e.host, m)
	e.world.truth.followedAt[membership{e.clusterID(), m.ID}] = e.world.now
	return e.put(m)
}

func (e *fakeEtcd) Promote(_ context.Context, id model.ID) error {
	if err := e.lead("promote a learner"); err != nil {
		return err
	}
	m, ok := e.disk.last.member(id)
	if !ok {
		return errNoSuchMember
	}
	m.Learner = false
	return e.put(m)
}

func (e *fakeEtcd) UpdateMember(_ context.Context, m model.Member, peerURLs []string) error {
	if err := e.lead("update a member"); err != nil {
		return err
	}
	m, ok := e.disk.last.member(m.ID)
	if !ok {
		return errNoSuchMember
	}
	m.PeerURLs, m.Address = peerURLs, addressIn(peerURLs)
	return e.put(m)
}

var errNoSuchMember = errors.New("member not found")

func (e *fakeEtcd) Remove(_ context.Context, id model.ID) error {
	if err := e.lead("remove a member"); err != nil {
		return err
	}
	if m, ok := e.disk.last.member(id); ok {
		e.world.checkRemoval(e.host, m)
		e.remove(id)
	}
	return nil
}

func (e *fakeEtcd) Reroute(m model.Member, peerURLs []string) error {
	e.takeEffect()
	e.routes[m.ID] = peerURLs
	return nil
}

func (*fakeEtcd) HoldRequests(context.Context) {}

func (*fakeEtcd) SettleTimeout() time.Duration { return time.Hour }

func (e *fakeEtcd) TransferLeadership(_ context.Context, to model.ID, _ bool) error {
	if err := e.lead("transfer leadership"); err != nil {
		return err
	}
	e.world.checkHandOver(e.host, to)
	e.world.elect(e.world.find(func(other *host) bool { return other.leader == e.host && other.disk.id == to }))
	return nil
}

func (e *fakeEtcd) Compact(_ context.Context, revision int64) error {
	e.takeEffect()
	for _, other := range e.world.hosts {
		if other.calledAsEtcd && other.running {
			violated("14", "%s compacts the history of %s, which is called as etcd", e.name, other.name)
		}
		space := &other.disk.space
		space.InUse = other.disk.live + (space.InUse-other.disk.live)*(spaceRevision-revision)/spaceRevision
		space.Compacted, space.Kept, other.hasNews = revision, space.InUse, true
	}
	return nil
}

func (e *fakeEtcd) Defragment(context.Context, bool) error {
	e.takeEffect()
	e.disk.space.Size = e.disk.space.InUse
	return nil
}

func (e *fakeEtcd) Disarm(context.Context, model.Alarm) error {
	if err := e.lead("disarm an alarm"); err != nil {
		return err
	}
	e.propose(func(next *entry) { next.alarms = nil })
	return nil
}

// StartHash never ends in a world without hash checks, so that no other follows.
func (e *fakeEtcd) StartHash(_ context.Context, _ int64, done func(string, error)) {
	if !e.world.noHashChecks {
		done(fmt.Sprintf("changed by %q", e.disk.corrupt), nil)
	}
}

// elect passes leadership to a voter that follows a leader.
func (w *World) elect(next *host) {
	if next != nil && next.leader != nil && !next.leads && next.mayLead() {
		old := next.leader
		old.leads = false
		next.beginTerm()
		// They have voted, so no other election can be for the same term.
		for _, voter := range w.hosts {
			if voter.leader == old {
				voter.disk.term = next.disk.term
			}
		}
	}
}

func without(members []model.Member, id model.ID) []model.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m model.Member) bool { return m.ID == id })
}

// put proposes to add or change a member.
func (h *host) put(m model.Member) error {
	others := without(h.disk.last.members, m.ID)
	if slices.ContainsFunc(others, func(other model.Member) bool { return slices.Equal(other.PeerURLs, m.PeerURLs) }) {
		if !h.world.excuse(h.step.misled, excuseStale) {
			violated("3", "etcd would refuse %s for %s: the URL is taken", m.PeerURLs, m.Name)
		}
		return errors.New("peer URL exists")
	}
	if slices.Contains(h.disk.last.removed, m.ID) {
		return errors.New("ID removed")
	}
	m.Linked = false
	h.propose(func(e *entry) {
		e.members = append(slices.Clip(others), m)
		slices.SortStableFunc(e.members, func(a, b model.Member) int { return strings.Compare(a.Address, b.Address) })
	})
	return nil
}

func (h *host) remove(id model.ID) {
	h.propose(func(e *entry) { e.members, e.removed = without(e.members, id), append(slices.Clip(e.removed), id) })
}
