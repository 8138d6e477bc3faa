package agent

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// hostState is what the agent knows of its own host. Only its pauses outlive the process.
type hostState struct {
	Settings
	Parts
	backups func() []model.Head

	// mu guards the rest.
	mu sync.Mutex
	// disk is as last inspected. While etcd runs, only its record is kept current.
	disk model.Contents
	// diskSince is when the disk came into its present state.
	diskSince time.Time
	// corrupt is damage that does not show at rest. A new process judges it afresh.
	corrupt string
	// freeAtCrash is the free space that was left, if etcd has crashed for lack of it and has not run since.
	freeAtCrash *int64
	// handedOverAt is when this host last gave up leadership for being slow.
	handedOverAt time.Time
	// nextID is the member ID that this host's next data will have (rule 2).
	nextID    model.ID
	failure   *model.Failure
	seedError string
	// versions are those of the other members' etcd, for stock data. It is replaced, never changed.
	versions map[model.ID]string
	// stockMemberships are kept while the disk is blank. It is replaced, never changed.
	stockMemberships []model.Membership
	// seen are the members that the disk's data has listed in this process, if it is called as etcd.
	seen []model.Member

	run         etcdRun
	maintenance maintenance
	pauses      plan.Pauses
	last        lastDecision
	unreachable plan.UnreachableSince
	// sequence numbers this host's reports in the order in which they were true.
	sequence uint64
}

// etcdRun is the running etcd, if etcd is not nil.
type etcdRun struct {
	etcd      Etcd
	id        model.ID
	startedAt time.Time
	// loadedCAs are the CA versions that it started with.
	loadedCAs []string
	// retrying means that the run before this one was ended because it did not publish itself.
	retrying bool
	// stopping means that the agent is ending this run, and endedByItself that nobody ended the one before.
	stopping, endedByItself bool
}

// maintenance is this member's part in planned work.
type maintenance struct {
	holdsLock bool

	defraggedAt time.Time
	defragError error

	hashCheck    model.HashCheck
	hashedAt     time.Time
	endHashCheck context.CancelFunc
}

func (m *maintenance) forgetHashCheck() {
	if m.endHashCheck != nil {
		m.endHashCheck()
	}
	m.hashCheck, m.endHashCheck = model.HashCheck{}, nil
}

// lastDecision is what one decision hands on to the next.
type lastDecision struct {
	at         time.Time
	timer      string
	timerSince time.Time
	lockHolder model.ID
	joins      model.ID
	replacing  model.Removal
	trouble    string
	heldBack   string
}

func (h *hostState) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

func (h *hostState) runningEtcd() Etcd {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.run.etcd
}

func (h *hostState) lastDecided() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last.at
}

// inspect reads the disk unless etcd is using it. It may have been wiped, mounted
// or written since the last time.
func (h *hostState) inspect() error {
	if etcd := h.runningEtcd(); etcd != nil {
		select {
		case <-etcd.Stopped():
			etcd.Stop()
		default:
			return nil
		}
	}
	if err := h.Disk.FinishInstall(); err != nil {
		return err
	}
	disk, err := h.Disk.Inspect()
	if err != nil {
		return err
	}
	if theirs := disk.Record.Cluster; theirs != "" && theirs != h.Cluster {
		return fmt.Errorf("data directory %s belongs to cluster %q, not %q: pass --cluster %[2]q, or choose another --data-dir", h.DataDir, theirs, h.Cluster)
	}
	h.update(func() { h.takeIn(disk) })
	return nil
}

func (h *hostState) takeIn(disk model.Contents) {
	if disk.ID != h.disk.ID {
		h.corrupt, h.seen, h.stockMemberships, h.run.endedByItself = "", nil, nil, false
	}
	if h.corrupt != "" && disk.Disk == model.Intact {
		disk.Disk, disk.Damage = model.Damaged, h.corrupt
	}
	switch {
	case disk.Promise != nil:
		h.nextID = disk.Promise.MemberID
	case h.run.etcd != nil:
		// Nothing can have used the next ID of a host that was running, and a bootstrap may count on it.
	case disk.ID != h.disk.ID || disk.Disk != h.disk.Disk || h.disk.Promise != nil:
		// The ID has been used, or it was drawn for a disk that is no longer there.
		h.nextID = model.MemberID(h.Clock.NewID())
	}
	if disk.Disk != h.disk.Disk {
		h.diskSince = h.Clock.Now()
	}
	if h.run.etcd != nil {
		h.run = etcdRun{retrying: h.run.etcd.View().Unpublished, endedByItself: !h.run.stopping && disk.ID == h.disk.ID}
	}
	h.maintenance.forgetHashCheck()
	h.disk = disk
}

func (h *hostState) noteCrash(cause string) {
	if cause == "" || h.report().Disk != model.Intact {
		return
	}
	if free, err := h.leastFree(); err == nil && plan.RanOutOfSpace(cause, free) {
		h.update(func() { h.freeAtCrash = &free })
	}
	damage := cmp.Or(plan.DamageIn(cause), h.Disk.Examine())
	h.update(func() { h.corrupt = damage })
}

// leastFree is the space on the fuller of the database's disk and the WAL's.
func (h *hostState) leastFree() (int64, error) {
	room, err := h.Disk.Room()
	free, freeErr := h.Disk.FreeRoom()
	return min(room.WALFree, free), cmp.Or(err, freeErr)
}

// note keeps what the next decision needs, and reports whether the peers must hear of it at once.
func (h *hostState) note(o plan.Observation, decision plan.Decision, failure string) (changed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if o.Self.Ready {
		h.disk.LogIsCut = false
	}
	last := &h.last
	if last.at, last.trouble = o.Now, ""; failure != "" {
		last.trouble = fmt.Sprintf("cannot %s: %.500s", decision.Action, failure)
	}
	if last.timer != decision.Timer {
		last.timer, last.timerSince = decision.Timer, o.Now
	}
	changed = last.lockHolder != decision.LockHolder || last.replacing != decision.Replacing || last.joins != decision.Joins
	last.lockHolder, last.replacing, last.joins = decision.LockHolder, decision.Replacing, decision.Joins
	last.heldBack = decision.HeldBack
	return changed
}
