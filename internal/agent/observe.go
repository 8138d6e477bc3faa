package agent

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/roster"
	"github.com/autoetcd/autoetcd/internal/sys/keeper"
	"github.com/autoetcd/autoetcd/internal/sys/version"
)

// inspectAtRest reads the disk unless etcd is using it. It may have been wiped,
// mounted or written since the last look.
func (a *Agent) inspectAtRest() error {
	if e := a.runningEngine(); e != nil {
		select {
		case <-e.Stopped():
			a.stopEngine()
			<-e.Released()
		default:
			return nil
		}
	}
	if err := a.dir.FinishInstall(); err != nil {
		return err
	}
	disk, err := a.dir.Inspect()
	if err != nil {
		return err
	}
	if theirs := disk.Record.Cluster; theirs != "" && theirs != a.config.Cluster {
		return fmt.Errorf("data directory %s belongs to cluster %q, not %q: pass --cluster %[2]q, or choose another --data-dir",
			a.config.DataDir, theirs, a.config.Cluster)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if disk.ID != a.disk.ID {
		a.condemned = ""
	}
	if a.condemned != "" && disk.Disk == model.Intact {
		disk.Disk, disk.Damage = model.Damaged, a.condemned
	}
	a.upkeep.forgetAudit()
	if a.engine != nil {
		a.retrying = a.engine.View().Unpublished
	}
	switch {
	case disk.Promise != nil:
		a.offer = disk.Promise.MemberID
	case a.engine != nil:
		// Nothing can have used the offer of a host that was running, and an attempt may count on it.
	case disk.ID != a.disk.ID || disk.Disk != a.disk.Disk || a.disk.Promise != nil:
		// The offer has been used, or it was made for a disk that is no longer there.
		a.offer = randomID()
	}
	if disk.Disk != a.disk.Disk {
		a.blankSince = time.Now()
	}
	a.disk, a.engine, a.loaded = disk, nil, nil
	return nil
}

// judgeCrash looks for damage behind the end of the last member process.
func (a *Agent) judgeCrash(crash keeper.Crash) {
	if crash.Cause == "" || a.report().Disk != model.Intact {
		return
	}
	damage := cmp.Or(plan.DamageIn(crash.Cause), a.dir.Examine())
	a.update(func() { a.condemned = damage })
}

func (a *Agent) report() model.Report {
	a.mu.Lock()
	defer a.mu.Unlock()
	report, _ := a.reportLocked()
	return report
}

func (a *Agent) reportLocked() (report model.Report, routes map[model.ID][]string) {
	cfg, disk := a.config, a.disk
	report = model.Report{
		Cluster: cfg.Cluster, Address: cfg.Address, Version: version.String(),
		PeerURLs: cfg.PeerURLs, ClientURLs: cfg.ClientURLs, JoinOnly: cfg.JoinOnly,
		Disk: disk.Disk, Damage: disk.Damage, ID: disk.ID, NextID: a.offer, Promise: disk.Promise,
		Generation: disk.Record.Generation, Retired: disk.Record.Retired,
		Members: disk.Members, Removed: disk.Removed,
		Trust: a.credentials.trust(disk.Record.MinCAVersion, a.loaded), LockHolder: a.grant, HoldsLock: a.hasTurn,
		Position: disk.Position, Failure: a.failure,
		Backups: a.witnesses.backups(), Shipping: a.backups.shipping(), Trouble: a.trouble,
		Token: cfg.Token, CalledAs: cfg.Mode.String(), ManualRecovery: cfg.RecoverAfter == 0, KeepsHistory: !cfg.CompactWhenFull,
		Auth: disk.Auth, PeerCerts: peerCertsRequired(cfg),
	}
	if room, err := a.dir.Room(); err == nil {
		report.Room = &room
	}
	listed, err := cfg.Roster.Roster()
	if err != nil {
		report.RosterProblem = err.Error()
	}
	report.Name, report.Roster, report.RosterKind = a.name(listed), listed.Addresses(), rosterKinds[listed.Kind]
	if a.engine != nil {
		view := a.engine.View()
		report.Running, report.Run, report.Ready, report.Leader = true, a.run, view.Ready, view.Leader
		report.Members, report.Removed, routes = view.Members, view.Removed, view.Routes
		report.Unpublished = view.Unpublished && !a.retrying
		report.Vanished, report.Auth = a.dir.Vanished(), a.engine.AuthEnabled()
		report.JustStarted = time.Since(a.startedAt) < redialDelay
		report.Space, report.Alarms, report.HashCheck = a.spaceLocked(view.Space), view.Alarms, a.upkeep.audit
		if view.Ready || view.Position.Index > report.Position.Index {
			report.Position = view.Position
		}
	}
	return report, routes
}

// name is what this host asks to be called. It may get a suffix to be unique.
func (a *Agent) name(listed roster.Roster) string {
	entry, _ := listed.Find(a.config.Address)
	return cmp.Or(a.config.Name, entry.Name, strings.TrimSuffix(a.config.Address, ":2380"))
}

var rosterKinds = map[roster.Kind]model.RosterKind{roster.Listed: model.Listed, roster.Ordinals: model.Ordinals, roster.Nodes: model.Nodes}

func (a *Agent) observe() plan.Observation {
	peers, surveyed := a.survey.peers()
	a.mu.Lock()
	defer a.mu.Unlock()
	self, routes := a.reportLocked()
	o := plan.Observation{
		Self: &self, Peers: plan.Screen(&self, peers), Witnesses: a.witnesses.latest(), AwaitsBackup: a.witnesses.awaitsBackup(),
		Policy:    plan.Policy{MaxVoters: a.config.MaxVoters, ReplaceAfter: a.config.ReplaceAfter, RecoverAfter: a.config.RecoverAfter},
		CalledAll: surveyed,
		Listened:  time.Since(a.blankSince) >= 3*callInterval,
		Routes:    routes,
		Retiring:  slices.Clone(a.asked),

		Request:        a.order,
		Proposed:       a.proposed,
		SeedError:      a.buildError,
		Now:            time.Now(),
		Timer:          a.timer,
		Elapsed:        time.Since(a.timerSince),
		Adoption:       a.adoptionLocked(),
		LogIsCut:       a.disk.LogIsCut,
		SinceHashCheck: time.Since(a.upkeep.auditedAt),
		Fresh:          plan.Fresh{Lineage: randomID().String(), ClusterID: randomID(), HashCheck: randomID()},
	}
	a.silences = a.silences.Update(o)
	o.UnreachableSince = a.silences
	return o
}

// randomID has its top bit clear and the next one set: it is never zero, Raft's
// "none", nor one of Raft's reserved IDs, and always prints 16 digits long.
func randomID() model.ID {
	var b [8]byte
	_, _ = rand.Read(b[:]) // never fails
	return model.ID(binary.BigEndian.Uint64(b[:])>>2 | 1<<62)
}
