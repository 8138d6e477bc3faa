package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// spaceRevision is the revision of a database whose size is modelled.
const spaceRevision = 1000

// carryOut does to the world what the agent would. It returns why that failed, if it did.
func (w *World) carryOut(h *host, action plan.Action) (failure string) {
	switch a := action.(type) {
	case plan.Start:
		w.checkStart(h)
		h.engine = engine{running: true, loaded: h.trusted(), run: w.nonce(), routes: map[model.ID][]string{}}
	case plan.Stop:
		w.stopEtcd(h)
	case plan.SetAside:
		w.checkGivingUp(h, 0)
		promise := h.disk.promise
		h.disk = blankDisk()
		h.disk.promise = promise
		w.drawOffer(h)
	case plan.Retire:
		h.disk.left, h.disk.retired = true, nil
	case plan.SavePromise:
		h.disk.promise, h.failure, h.buildError = &a.Promise, nil, ""
		h.proposed = h.proposed || h.order != nil && h.order.ID == a.Promise.Bootstrap.RequestID()
		w.notePledge(h)
		w.spendLineage()
	case plan.Abort:
		h.disk.promise, h.failure, h.buildError = nil, cmp.Or(a.Failure, h.failure), ""
		w.drawOffer(h)
	case plan.Refuse:
		h.failure = &a.Failure
	case plan.WriteSeed:
		w.build(h, a)
	case plan.Copy:
		return w.copy(h, a)
	case plan.SaveRecord:
		h.disk.generation, h.disk.retired, h.disk.trustFloor = a.Generation, a.Retired, a.MinCAVersion
		w.spendLineage()
	case plan.WriteWitness:
		return w.testify(h, a.Generation)
	case plan.MarkCorrupt:
		w.stopEtcd(h)
		h.disk.state = model.Damaged
		w.drawOffer(h)
	case plan.Reroute:
		h.routes[a.Member.ID] = a.PeerURLs
	default:
		w.keepUp(h, action)
	}
	return ""
}

func (w *World) spendLineage() { w.lineage = "lineage" + strconv.Itoa(w.version) }

func (w *World) stopEtcd(h *host) {
	if h.vanished {
		w.forgiveVanished(h)
		w.checkGivingUp(h, 0)
	}
	h.stopEtcd()
}

func (w *World) testify(h *host, generation model.Generation) (failure string) {
	s := w.storeOf(h)
	if s.Problem != "" {
		return s.Problem
	}
	if s.Generation == nil {
		s.Generation = &generation
	}
	h.staleStore = nil
	return ""
}

func (w *World) build(h *host, build plan.WriteSeed) {
	attempt := h.disk.promise.Bootstrap
	source, cause := w.sourceOf(h, build)
	if attempt.Recovery != nil && cause != "" {
		h.buildError = cause
		return
	}
	first := &entry{term: 1, index: 1, members: build.Voters, writes: source.writes}
	w.checkBuild(h, build, first)
	w.install(h, h.disk.promise.MemberID, build.Generation, first)
}

func (w *World) sourceOf(h *host, build plan.WriteSeed) (source *entry, failure string) {
	switch s := w.storeOf(h); {
	case build.Origin == plan.FromDisk && h.disk.state != model.Intact:
		return noEntry, "its data does not open"
	case build.Origin == plan.FromDisk:
		return h.disk.last, w.badBuild
	case build.Origin != plan.FromBackup:
		return noEntry, w.badBuild
	case s.Problem != "":
		return noEntry, s.Problem
	default:
		return s.logs[s.headOf(build.Source.Generation.ClusterID)], w.badBuild
	}
}

func (w *World) copy(h *host, a plan.Copy) (failure string) {
	source := w.at(a.From.Address)
	if source == nil || !h.calls(source) || !source.running || source.clusterID() != a.From.Generation.ClusterID || !source.disk.applied.lists(a.As) {
		return a.From.Address + " has no such seat to give"
	}
	corrupt := source.disk.corrupt
	w.install(h, a.As, a.From.Generation, source.disk.applied)
	h.disk.retired, h.disk.trustFloor, h.disk.corrupt = a.From.Retired, a.From.Trust.MinVersion, corrupt
	return ""
}

func (w *World) install(h *host, id model.ID, generation model.Generation, log *entry) {
	w.checkNewID(h, id)
	w.checkGivingUp(h, log.writes)
	h.disk = disk{state: model.Intact, id: id, generation: generation, term: log.term, last: log, applied: log}
	w.drawOffer(h)
}

func (w *World) keepUp(h *host, action plan.Action) {
	switch a := action.(type) {
	case plan.CheckHash:
		h.audit, h.auditedAt = a.HashCheck, w.now
		h.audit.Hash = fmt.Sprint(h.disk.corrupt)
	case plan.Defragment:
		h.disk.space.Size, h.disk.space.Rested = h.disk.space.InUse, false
	case plan.Compact:
		for _, other := range w.hosts {
			space := &other.disk.space
			space.InUse = other.disk.live + (space.InUse-other.disk.live)*(spaceRevision-a.Revision)/spaceRevision
			space.Compacted, space.Kept = a.Revision, space.InUse
		}
	case plan.AcquireLock:
		w.checkTurn(h)
		h.hasTurn = true
	case plan.ReleaseLock:
		h.hasTurn = false
	default:
		w.lead(h, action)
	}
}

// lead carries out the actions that only a leader may take.
func (w *World) lead(h *host, action plan.Action) {
	if !h.leads {
		violated("5", "%s does not lead, yet would %s", h.name, action)
	}
	switch a := action.(type) {
	case plan.TransferLeadership:
		w.elect(w.find(func(other *host) bool { return other.leader == h && other.disk.id == a.To.ID }))
	case plan.Disarm:
		h.propose(func(e *entry) { e.alarms = nil })
	case plan.AddLearner:
		w.checkSeatIsFree(h, a.Member)
		w.truth.followedAt[seat{h.clusterID(), a.Member.ID}] = w.now
		h.seat(a.Member)
	case plan.Promote:
		a.Member.Learner = false
		h.seat(a.Member)
	case plan.UpdateMember:
		a.Member.PeerURLs, a.Member.Address = a.PeerURLs, addressIn(a.PeerURLs)
		h.seat(a.Member)
	case plan.Remove:
		w.checkRemoval(h, a.Member)
		h.unseat(a.Member.ID)
	default:
		panic(fmt.Sprintf("the world cannot %s", action))
	}
}

// elect passes leadership to a voter that follows a leader.
func (w *World) elect(heir *host) {
	if heir != nil && heir.leader != nil && !heir.leads && heir.mayLead() {
		heir.leader.leads = false
		heir.beginTerm()
	}
}

func without(members []model.Member, id model.ID) []model.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m model.Member) bool { return m.ID == id })
}

func (h *host) seat(m model.Member) {
	h.propose(func(e *entry) {
		m.Linked, e.members = false, without(e.members, m.ID)
		if slices.ContainsFunc(e.members, func(other model.Member) bool { return slices.Equal(other.PeerURLs, m.PeerURLs) }) {
			violated("3", "etcd would refuse %s for %s: the URL is taken", m.PeerURLs, m.Name)
		}
		e.members = append(e.members, m)
		slices.SortStableFunc(e.members, func(a, b model.Member) int { return strings.Compare(a.Address, b.Address) })
	})
}

func (h *host) unseat(id model.ID) {
	h.propose(func(e *entry) { e.members, e.removed = without(e.members, id), append(slices.Clip(e.removed), id) })
}
