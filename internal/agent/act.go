package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/etcd/engine"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// act carries out one decision. It judges nothing.
func (a *Agent) act(ctx context.Context, decision plan.Decision) error {
	self, e := a.report(), a.runningEngine()
	switch action := decision.Action.(type) {
	case plan.Start:
		return a.startEngine(self)
	case plan.Adopt:
		return a.dir.Adopt(a.config.Cluster)
	case plan.Stop:
		if action.KeepCopy {
			return a.stopKeepingCopy(ctx, decision.Why)
		}
		a.stopEngine()
		return nil
	case plan.SetAside:
		return a.dir.SetAside(decision.Why)
	case plan.Retire:
		return a.dir.SaveRecord(model.Record{Cluster: self.Cluster, Generation: self.Generation, Left: true})
	case plan.SavePromise:
		return a.pledge(ctx, self, action.Promise)
	case plan.Abort:
		return a.withdraw(action.Failure)
	case plan.Refuse:
		a.update(func() { a.failure = &action.Failure })
		return nil
	case plan.WriteSeed:
		return a.build(ctx, self, action)
	case plan.Copy:
		return a.copyFrom(ctx, action)
	case plan.SaveRecord:
		return a.saveRecord(model.Record{Cluster: self.Cluster, Generation: action.Generation, Retired: action.Retired, MinCAVersion: action.MinCAVersion})
	case plan.WriteWitness:
		return a.witnesses.testify(ctx, action.Witness, action.Generation)
	case plan.AcquireLock, plan.ReleaseLock:
		a.update(func() { a.hasTurn = action == plan.AcquireLock{} })
		return nil
	case plan.Reroute:
		return e.Reroute(action.Member, action.PeerURLs)
	case plan.AddLearner:
		return e.AddLearner(ctx, action.Member)
	case plan.Promote:
		return e.Promote(ctx, action.Member.ID)
	case plan.Remove:
		return e.Remove(ctx, action.Member.ID)
	case plan.UpdateMember:
		return e.UpdateMember(ctx, action.Member, action.PeerURLs)
	case plan.TransferLeadership:
		return a.handOver(ctx, e, action.To)
	case plan.MarkCorrupt:
		a.update(func() { a.condemned = decision.Why })
		a.stopEngine()
		return nil
	case plan.CheckHash:
		a.beginAudit(ctx, e, action.HashCheck)
		return nil
	case plan.Defragment:
		return a.defragment(ctx, e, action)
	case plan.Compact:
		return e.Compact(ctx, action.Revision)
	case plan.Disarm:
		return e.Disarm(ctx, action.Alarm)
	default:
		return fmt.Errorf("unknown action %T", action)
	}
}

func (a *Agent) startEngine(self model.Report) error {
	if err := errors.Join(checkEtcdPorts(a.config), a.dir.PlaceWAL()); err != nil {
		return err
	}
	loaded := a.credentials.trusted()
	settings, v2 := *a.config.Etcd, newV2Route()
	if a.config.EnableV2 {
		settings.UserHandlers = map[string]http.Handler{"/v2/": v2}
	}
	e, err := engine.Start(settings, a.memberName(self), a.wake)
	if err != nil {
		return err
	}
	if a.config.EnableV2 {
		go v2.run(e, a.log)
	}
	a.update(func() { a.engine, a.run, a.startedAt, a.loaded = e, randomID(), time.Now(), loaded })
	return nil
}

// memberName keeps the name that the member was seated under, unless the
// operator has since asked for another.
func (a *Agent) memberName(self model.Report) string {
	i := slices.IndexFunc(self.Members, func(m model.Member) bool { return m.ID == self.ID })
	if i < 0 {
		return self.Name
	}
	if seated := self.Members[i].Name; seated != "" && (a.config.Name == "" || strings.HasPrefix(seated, self.Name+"-")) {
		return seated
	}
	return self.Name
}

func (a *Agent) copyFrom(ctx context.Context, action plan.Copy) error {
	source := action.From
	snapshot, err := a.client.snapshot(ctx, source.Address, source.Generation.ClusterID)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	record := model.Record{Cluster: a.config.Cluster, Generation: source.Generation, Retired: source.Retired, MinCAVersion: source.Trust.MinVersion}
	return a.dir.Copy(action.As, snapshot, record)
}

func (a *Agent) saveRecord(record model.Record) error {
	if err := a.dir.SaveRecord(record); err != nil {
		return err
	}
	a.update(func() { a.disk.Record = record })
	return nil
}
