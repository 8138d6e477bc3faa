package agent

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/roster"
)

const (
	// redialDelay is how long gRPC clients leave an endpoint alone that has refused them.
	redialDelay = time.Second
	// defragRest keeps a busy cluster from defragmenting after every compaction.
	defragRest = 10 * time.Minute
	// defragRetry is the wait after a defrag that failed.
	defragRetry = time.Minute
	// handOverRest is how long a leader that was slow is not handed leadership again.
	handOverRest = 10 * time.Minute
	// someRoom is the least that counts as room made on a full disk.
	someRoom = 1 << 20
)

var rosterKinds = [...]model.RosterKind{roster.Listed: model.Listed, roster.Ordinals: model.Ordinals, roster.Nodes: model.Nodes}

func (h *hostState) report() model.Report {
	report, _ := h.numberedReport()
	return report
}

func (h *hostState) numberedReport() (report model.Report, sequence uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.describe(&report)
	h.sequence++
	return report, h.sequence
}

// describe is called with h.mu held. It returns the routes of the running etcd.
func (h *hostState) describe(r *model.Report) map[model.ID][]string {
	disk := &h.disk
	*r = model.Report{
		Cluster: h.Cluster, Address: h.Address, Version: h.Version, PeerURLs: h.PeerURLs, ClientURLs: h.ClientURLs, StatusURL: h.StatusURL,
		JoinOnly: h.JoinOnly, Token: h.Token, CalledAs: h.CalledAs, PeerCerts: h.PeerCerts, RosterIsInitial: h.RosterIsInitial, Proxy: h.Proxy,
		ManualRecovery: h.Policy.RecoverAfter == 0, KeepsHistory: h.KeepsHistory, KeepsAlarms: h.KeepsAlarms, Joins: h.last.joins,

		Disk: disk.Disk, Damage: disk.Damage, ID: disk.ID, Promise: disk.Promise, Position: disk.Position, Auth: disk.Auth,
		Generation: disk.Record.Generation, Retired: disk.Record.Retired, Members: disk.Members, Removed: disk.Removed,
		Removals: disk.Record.Removals, Replacing: h.last.replacing,
		Moved: disk.Record.Moved, JoinedBeside: disk.Record.JoinedBeside, CopiedFrom: disk.Record.CopiedFrom,

		NextID: h.nextID, Failure: h.failure, Backups: h.backups(),
		Trouble: h.last.trouble, LockHolder: h.last.lockHolder, HoldsLock: h.maintenance.holdsLock,
		Pauses: h.pauses.Report(h.Clock.Now()), HeldBack: h.last.heldBack,
	}
	listed, err := h.Roster.Roster()
	if err != nil {
		r.RosterProblem = err.Error()
	}
	// The name may get a suffix, to be unique in the membership.
	entry, _ := listed.Find(h.Address)
	r.Name = cmp.Or(h.Name, entry.Name, strings.TrimSuffix(h.Address, ":2380"))
	r.Roster, r.RosterKind = listed.Addresses(), rosterKinds[listed.Kind]
	r.Zone, r.LeaderZone = cmp.Or(h.Zone, listed.Zone), h.LeaderZone
	if room, err := h.Disk.Room(); err == nil {
		r.Room = &room
	}
	if h.freeAtCrash != nil {
		free, err := h.leastFree()
		r.DiskFull = err == nil && free < *h.freeAtCrash+someRoom
	}
	if h.Backup != nil {
		r.Shipping = h.Backup.Shipping()
	}
	if h.Certificates != nil {
		r.Trust = h.Certificates.Trust(disk.Record.MinCAVersion, h.run.loadedCAs)
	}
	if h.Users != nil {
		r.Users = h.Users()
	}
	if h.run.etcd == nil {
		return nil
	}
	return h.describeEtcd(r)
}

func (h *hostState) describeEtcd(r *model.Report) map[model.ID][]string {
	view, now := h.run.etcd.View(), h.Clock.Now()
	r.Running, r.Run, r.Ready, r.Leader = true, h.run.id, view.Ready, view.Leader
	r.Members, r.Removed, r.Alarms, r.Auth = view.Members, view.Removed, view.Alarms, view.Auth
	r.Pace, r.SteppedAside, r.HandedOver = view.Pace, view.SteppedAside, now.Sub(h.handedOverAt) < handOverRest
	r.Unpublished = view.Unpublished && !h.run.retrying
	r.Vanished, r.JustStarted = h.Disk.Vanished(), now.Sub(h.run.startedAt) < redialDelay
	if view.Ready || view.Position.Index > r.Position.Index {
		r.Position = view.Position
	}

	work := &h.maintenance
	r.Space, r.HashCheck = view.Space, work.hashCheck
	r.Space.Free, _ = h.Disk.FreeRoom() // unknown counts as none
	since := now.Sub(work.defraggedAt)
	r.Space.Rested = since > defragRest || work.defragError != nil
	if work.defragError != nil && since < defragRetry {
		r.Space.Failure = work.defragError.Error()
	}
	return view.Routes
}

// observe fills in this host's part of an observation.
func (h *hostState) observe(o *plan.Observation, peers []model.Peer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	o.Self = &model.Report{}
	o.Routes = h.describe(o.Self)
	o.Peers, o.Policy, o.Now = plan.Screen(o.Self, peers), h.Policy, h.Clock.Now()
	o.Listened, o.RaftCaller = o.Now.Sub(h.diskSince) >= 3*CallInterval, h.Transport.RaftCaller()
	o.Timer, o.Elapsed = h.last.timer, o.Now.Sub(h.last.timerSince)
	o.LogIsCut, o.SeedError, o.SinceHashCheck = h.disk.LogIsCut, h.seedError, o.Now.Sub(h.maintenance.hashedAt)
	o.Fresh = plan.Fresh{Lineage: h.Clock.NewID(), ClusterID: h.Clock.NewID(), HashCheck: h.Clock.NewID()}
	o.Record, o.Advertised, o.Former = h.disk.Record, h.Advertised, h.former(o.Self)
	o.EndedByItself, o.StockMemberships = h.run.endedByItself, h.stockMemberships
	h.unreachable = h.unreachable.Update(*o)
	o.UnreachableSince = h.unreachable

	if stock := h.disk.Stock; h.run.etcd == nil {
		o.Adoption = plan.Adoption{Stock: stock.Stock, Versions: h.versions}
		if free, err := h.Disk.FreeRoom(); err == nil && stock.Room > 0 { // otherwise the copy itself finds out
			o.Adoption.Shortfall = max(0, stock.Room-free)
		}
	}
}

// former returns the removed members whose addresses this process has seen. etcd forgets those.
func (h *hostState) former(self *model.Report) (former []model.Member) {
	if !self.CalledAsEtcd() {
		return nil
	}
	for _, m := range h.seen {
		if self.HasRemoved(m.ID) {
			former = append(former, m)
		}
	}
	h.seen = slices.Concat(former, self.Members)
	return former
}
