package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// This file has every step by which the agent can give up data or a voter.
// The linter forbids these calls to the disk and to etcd anywhere else.

// executeGated observes afresh, and acts only if plan.Allow agrees (rule 14).
func (x *executor) executeGated(ctx context.Context, decision plan.Decision) error {
	o, err := x.observeAfresh(ctx, decision.Action)
	if err != nil {
		return fmt.Errorf("%w: %w", plan.ErrNoEvidence, err)
	}
	survivor, err := plan.Allow(o, decision.Action)
	if err != nil {
		return err
	}
	x.journal.begin(decision, survivor)

	h, self, etcd := x.host, o.Self, x.host.runningEtcd()
	switch action := decision.Action.(type) {
	case plan.SetAside:
		return h.Disk.SetAside(decision.Why)
	case plan.Copy:
		return x.copyFrom(ctx, o, action)
	case plan.Join:
		return h.Disk.Join(action.As, plan.NewRecord(o, action.Generation, nil))
	case plan.WriteSeed:
		return x.writeSeed(ctx, o, action)
	case plan.Abort:
		return x.abort(action.Failure)
	case plan.Adopt:
		return h.Disk.Adopt(h.Cluster)
	case plan.SaveRecord:
		return x.saveRecord(action.Record)
	case plan.Retire:
		return x.saveRecord(model.Record{Generation: self.Generation, Left: true})
	case plan.Stop:
		return x.stopWithoutFiles(ctx, action.KeepCopy, decision.Why)
	case plan.MarkCorrupt:
		h.update(func() { h.corrupt = decision.Why })
		x.stopEtcd(ctx)
		return nil
	case plan.Remove:
		return etcd.Remove(ctx, action.Member.ID)
	case plan.Compact:
		return etcd.Compact(ctx, action.Revision)
	case plan.Defragment:
		err := etcd.Defragment(ctx, action.SendClientsAway)
		h.update(func() { h.maintenance.defraggedAt, h.maintenance.defragError = h.Clock.Now(), err })
		return err
	default:
		return fmt.Errorf("unknown action %T", action)
	}
}

func (x *executor) observeAfresh(ctx context.Context, action plan.Action) (plan.Observation, error) {
	// Only an automatic recovery rests on what the store says now. A store that hangs must hold up nothing else.
	if seed, ok := action.(plan.WriteSeed); ok && seed.Generation.Number > 1 && seed.Generation.RequestID == 0 {
		x.AskWitnesses(ctx)
	}
	addresses := x.peers.reachable()
	// A member may have come back while this process was frozen.
	if remove, ok := action.(plan.Remove); ok && remove.Member.Address != x.host.Address && !slices.Contains(addresses, remove.Member.Address) {
		addresses = append(addresses, remove.Member.Address)
	}
	x.Call(ctx, addresses...)
	if err := ctx.Err(); err != nil {
		return plan.Observation{}, err
	}
	err := x.host.inspect()
	return x.Observe(), err
}

func (x *executor) saveRecord(record model.Record) error {
	h := x.host
	record.Cluster = h.Cluster
	if err := h.Disk.SaveRecord(record); err != nil {
		return err
	}
	h.update(func() { h.disk.Record = record })
	return nil
}

// abort tells of a failure only once the promise is gone for good.
func (x *executor) abort(failure *model.Failure) error {
	h := x.host
	if err := h.Disk.DropPromise(); err != nil {
		return err
	}
	h.update(func() {
		h.nextID, h.disk.Promise, h.seedError = model.MemberID(h.Clock.NewID()), nil, ""
		if failure != nil {
			h.failure = failure
		}
	})
	return nil
}

func (x *executor) copyFrom(ctx context.Context, o plan.Observation, action plan.Copy) error {
	h, source := x.host, action.From
	snapshot, err := h.Transport.FetchSnapshot(ctx, source.Address, source.Generation.ClusterID)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return h.Disk.Copy(action.As, snapshot, plan.RecordOfCopy(o, source))
}

// writeSeed writes the first member of the promised generation. For a recovery, this is the commit point.
func (x *executor) writeSeed(ctx context.Context, o plan.Observation, seed plan.WriteSeed) error {
	h, self, recovery := x.host, o.Self, o.Self.Promise.Bootstrap.Recovery
	record := plan.NewRecord(o, seed.Generation, seed.Voters)
	record.Removals, record.MinCAVersion = seed.Removals, self.Trust.MinVersion
	if recovery == nil {
		return h.Disk.Create(self.NextID, seed.Voters, record)
	}
	source := func(string) error { return nil }
	switch seed.Origin {
	case plan.FromDisk:
		source = h.Disk.FromDisk
	case plan.FromSnapshot:
		source = h.Disk.FromUpload(recovery.Request.Snapshot.SHA256)
	case plan.FromBackup:
		source = func(path string) error { return x.restoreBackup(ctx, seed.Source, path) }
	case plan.FromNothing:
	}
	err := h.Disk.Rebuild(self.NextID, seed.Voters, record, source, seed.Highest)
	if err != nil && ctx.Err() == nil {
		h.update(func() { h.seedError = err.Error() })
	}
	return err
}

// restoreBackup does not settle for less than the store held when it was chosen.
func (x *executor) restoreBackup(ctx context.Context, head model.Head, path string) error {
	restored, err := x.host.Backup.Restore(ctx, head.Generation, path, x.journal.progress)
	if err == nil && restored.Revision < head.Position.Revision {
		return fmt.Errorf("the backup now ends at revision %d, but it held revision %d", restored.Revision, head.Position.Revision)
	}
	return err
}

// stopWithoutFiles stops an etcd whose files are gone, if need be once its database is set aside.
func (x *executor) stopWithoutFiles(ctx context.Context, keepCopy bool, why string) error {
	if etcd := x.host.runningEtcd(); etcd != nil && keepCopy {
		snapshot := etcd.Snapshot()
		defer snapshot.Close()
		if err := x.host.Disk.KeepSnapshot(snapshot, "etcd ran on deleted files, and was stopped: "+why); err != nil {
			return fmt.Errorf("setting its database aside: %w", err)
		}
	}
	x.stopEtcd(ctx)
	return nil
}
