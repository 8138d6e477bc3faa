package agent

import (
	"context"
	"fmt"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// executor carries out decisions. It judges nothing.
type executor struct{ *Agent }

// execute sends every action that can give up data or a voter through the gate.
func (x *executor) execute(ctx context.Context, decision plan.Decision) error {
	self := x.host.report()
	if plan.IsGated(&self, decision.Action) {
		return x.executeGated(ctx, decision)
	}
	x.journal.begin(decision, "")
	h, etcd := x.host, x.host.runningEtcd()
	switch action := decision.Action.(type) {
	case plan.Start:
		return x.startEtcd(self)
	case plan.Stop:
		x.stopEtcd(ctx)
		return nil
	case plan.SavePromise:
		return x.savePromise(ctx, self, action.Promise)
	case plan.Refuse:
		h.update(func() { h.failure = &action.Failure })
		return nil
	case plan.WriteWitness:
		return x.witnesses.write(ctx, action.Witness, action.Generation)
	case plan.AcquireLock, plan.ReleaseLock:
		h.update(func() { h.maintenance.holdsLock = action == plan.AcquireLock{} })
		return nil
	case plan.CheckHash:
		x.checkHash(ctx, etcd, action.HashCheck)
		return nil
	case plan.Reroute:
		return etcd.Reroute(action.Member, action.PeerURLs)
	case plan.Exit:
		return nil // Run returns
	case plan.AddMember:
		return etcd.AddMember(ctx, action.Member)
	case plan.Promote:
		return etcd.Promote(ctx, action.Member.ID)
	case plan.UpdateMember:
		return etcd.UpdateMember(ctx, action.Member, action.PeerURLs)
	case plan.TransferLeadership:
		if action.ForSpeed {
			h.update(func() { h.handedOverAt = h.Clock.Now() })
		}
		return x.transferLeadership(ctx, etcd, action)
	case plan.Disarm:
		return etcd.Disarm(ctx, action.Alarm)
	default:
		return fmt.Errorf("unknown action %T", action)
	}
}

func (x *executor) startEtcd(self model.Report) error {
	h := x.host
	var loaded []string
	if h.Certificates != nil {
		loaded = h.Certificates.Trusted()
	}
	etcd, err := h.Engine.Start(x.memberName(self), x.Wake)
	if err != nil {
		return err
	}
	h.update(func() {
		h.run = etcdRun{etcd: etcd, id: h.Clock.NewID(), startedAt: h.Clock.Now(), loadedCAs: loaded, retrying: h.run.retrying}
		h.versions, h.freeAtCrash = nil, nil
	})
	return nil
}

// memberName keeps the name that the member was added under, unless the operator has since asked for another.
func (x *executor) memberName(self model.Report) string {
	if m, _ := self.Member(self.ID); m.Name != "" && (x.host.Name == "" || strings.HasPrefix(m.Name, self.Name+"-")) {
		return m.Name
	}
	return self.Name
}

// stopEtcd ends etcd so that no client notices: it goes unready, sends its
// clients elsewhere, lets their writes finish, and transfers leadership.
func (x *executor) stopEtcd(ctx context.Context) {
	etcd := x.host.runningEtcd()
	if etcd == nil {
		return
	}
	ctx = context.WithoutCancel(ctx)
	x.host.update(func() { x.host.run.stopping = true })
	etcd.Leave(ctx)
	x.peers.announce()
	if to, ok := plan.Transferee(x.Observe()); ok {
		_ = x.transferLeadership(ctx, etcd, plan.TransferLeadership{To: to}) // failing that, the others hold an election
	}
	etcd.Stop()
}

// transferLeadership first has every member finish its writes and hold back new ones.
// A member that does not answer in time has its writes failed instead.
func (x *executor) transferLeadership(ctx context.Context, etcd Etcd, transfer plan.TransferLeadership) error {
	o := x.Observe()
	var running []string
	for _, p := range o.Peers {
		if p.Answers() && p.Report.Running {
			running = append(running, p.Address)
		}
	}
	holding, cancel := context.WithTimeout(ctx, etcd.SettleTimeout())
	defer cancel()
	wait := x.host.Transport.HoldRequests(holding, o.Self.Generation.ClusterID, running...)
	etcd.HoldRequests(holding)
	wait()
	return etcd.TransferLeadership(ctx, transfer.To.ID, transfer.KeepLeases)
}

// checkHash returns at once, so that a large database holds up no repair.
func (x *executor) checkHash(ctx context.Context, etcd Etcd, check model.HashCheck) {
	h := x.host
	ctx, cancel := context.WithCancel(ctx)
	h.update(func() {
		h.maintenance.forgetHashCheck()
		h.maintenance.hashCheck, h.maintenance.hashedAt, h.maintenance.endHashCheck = check, h.Clock.Now(), cancel
	})
	etcd.StartHash(ctx, check.Revision, func(hash string, err error) {
		defer x.Wake()
		h.update(func() {
			if ctx.Err() == nil {
				h.maintenance.hashCheck.Hash, h.maintenance.hashCheck.Failed = hash, err != nil
			}
		})
	})
}

// savePromise binds this host to a bootstrap. An operator's request ends a generation that may have
// been busy, so its last writes are backed up first: a second restore can then undo the first.
func (x *executor) savePromise(ctx context.Context, self model.Report, promise model.Promise) error {
	h, request := x.host, promise.Bootstrap.RequestID()
	if h.Backup != nil && request != 0 && self.Promise == nil && self.Disk == model.Intact {
		ctx, cancel := context.WithTimeout(ctx, plan.PromiseTimeout/3)
		defer cancel()
		if err := h.Backup.ShipRest(ctx, self.Generation, self.VoterAddresses()); err != nil {
			x.journal.log.Warn("the last writes may be missing from the backup; they stay in the data that is set aside", "error", err)
		}
	}
	if err := h.Disk.SavePromise(promise); err != nil {
		return err
	}
	h.update(func() { h.disk.Promise, h.failure, h.seedError = &promise, nil, "" })
	x.requests.noteProposed(request)
	return nil
}
