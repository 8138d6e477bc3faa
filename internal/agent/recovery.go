package agent

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/autoetcd/autoetcd/internal/backup"
	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// lastShipment bounds the backup of a generation's last writes, well within the time to promise.
const lastShipment = 10 * time.Second

// pledge saves a promise. An order ends a generation that may have been busy, so
// its last writes are backed up first: a second restore can then undo the first.
func (a *Agent) pledge(ctx context.Context, self model.Report, promise model.Promise) error {
	order := promise.Bootstrap.RequestID()
	if order != 0 && self.Promise == nil && self.Disk == model.Intact {
		ctx, cancel := context.WithTimeout(ctx, lastShipment)
		defer cancel()
		if err := a.backups.shipRest(ctx, a.dir.Database(), self.Generation, self.VoterAddresses()); err != nil {
			a.log.Warn("the last writes may be missing from the backup; they stay in the data that is set aside", "error", err)
		}
	}
	if err := a.dir.SavePromise(promise); err != nil {
		return err
	}
	a.update(func() {
		a.disk.Promise, a.failure, a.buildError = &promise, nil, ""
		a.proposed = a.proposed || a.order != nil && a.order.ID == order
	})
	return nil
}

// withdraw tells of a failure only once the promise is gone for good.
func (a *Agent) withdraw(failure *model.Failure) error {
	if err := a.dir.DropPromise(); err != nil {
		return err
	}
	a.update(func() {
		a.offer, a.disk.Promise, a.buildError = randomID(), nil, ""
		if failure != nil {
			a.failure = failure
		}
	})
	return nil
}

// build writes the first disk of the promised generation.
func (a *Agent) build(ctx context.Context, self model.Report, build plan.WriteSeed) error {
	record := model.Record{Cluster: a.config.Cluster, Generation: build.Generation, MinCAVersion: self.Trust.MinVersion}
	recovery := self.Promise.Bootstrap.Recovery
	if recovery == nil {
		return a.dir.Create(self.NextID, build.Voters, record)
	}
	source := datadir.FromNothing
	switch build.Origin {
	case plan.FromDisk:
		source = a.dir.FromDisk
	case plan.FromSnapshot:
		source = a.dir.FromUpload(recovery.Request.Snapshot.SHA256)
	case plan.FromBackup:
		source = func(path string) error { return a.restoreBackup(ctx, build.Source, path) }
	case plan.FromNothing:
	}
	err := a.dir.Rebuild(self.NextID, build.Voters, record, source, build.Highest)
	if err != nil && ctx.Err() == nil {
		a.update(func() { a.buildError = err.Error() })
	}
	return err
}

// restoreBackup does not settle for less than the store held when it was chosen.
func (a *Agent) restoreBackup(ctx context.Context, head model.Head, path string) error {
	target := backup.Target{Lineage: head.Generation.Lineage, ClusterID: head.Generation.ClusterID}
	point, err := a.backups.repository.Restore(ctx, target, path, a.journal.progress)
	if err == nil && point.Revision < head.Position.Revision {
		return fmt.Errorf("the backup now ends at revision %d, but it held revision %d", point.Revision, head.Position.Revision)
	}
	return err
}

// stopKeepingCopy stops an etcd whose files are gone, once its database is set aside.
func (a *Agent) stopKeepingCopy(ctx context.Context, why string) error {
	e := a.runningEngine()
	e.Leave(ctx)
	snapshot, sink := io.Pipe()
	defer snapshot.Close()
	go func() { sink.CloseWithError(e.WriteSnapshot(sink)) }()
	if err := a.dir.KeepSnapshot(snapshot, "etcd ran on deleted files, and was stopped: "+why); err != nil {
		return fmt.Errorf("setting its database aside: %w", err)
	}
	a.stopEngine()
	return nil
}
