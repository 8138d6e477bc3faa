package engine

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"github.com/autoetcd/autoetcd/internal/model"
)

const (
	// The database is measured more often as it nears the quota, and seldom while nothing is written.
	measureOften  = 25 * time.Millisecond
	measureSeldom = 250 * time.Millisecond
	measureAtRest = 2 * time.Second
)

// measurement is the part of a View that needs the database, which a defrag locks.
type measurement struct {
	revision int64
	space    model.Space
}

func (e *Engine) trackSpace() {
	for {
		e.whileOpen(e.measure)
		e.whileOpen(func() { e.marks.note(e.server.KV().Rev()) })
		pause := measureSeldom
		if space := e.measured.Load().space; space.Quota > 0 && space.InUse > space.Quota/3 {
			pause = measureOften
		}
		if !e.pause(pause) {
			return
		}
		select {
		case <-e.measureDue:
		case <-time.After(measureAtRest):
		case <-e.server.StoppingNotify():
		}
	}
}

func (e *Engine) measure() {
	defer func() { _ = recover() }() // a follower that is sent a snapshot closes its old database
	e.measuring.Lock()
	defer e.measuring.Unlock()
	be, last := e.server.Backend(), e.measured.Load().space
	space := model.Space{Quota: cmp.Or(e.server.Cfg.QuotaBackendBytes, storage.DefaultQuotaBytes), Kept: last.Kept}
	func() {
		tx := be.ReadTx()
		tx.RLock()
		defer tx.RUnlock()
		space.Compacted, _ = mvcc.UnsafeReadFinishedCompact(tx)
	}()
	if space.Compacted != last.Compacted {
		// bbolt counts freed pages only some commits later, and an idle etcd makes none.
		for range 3 {
			be.ForceCommit()
		}
		space.Kept = be.SizeInUse()
	}
	space.Size, space.InUse = be.Size(), be.SizeInUse()
	space.Kept = min(space.Kept, space.InUse)
	e.measured.Store(&measurement{revision: e.server.KV().Rev(), space: space})
	if space.Size != last.Size && space.Quota > 0 && space.InUse > space.Quota/2 || space.Compacted != last.Compacted {
		e.changed()
	}
}

func (e *Engine) alarms() []model.Alarm {
	var alarms []model.Alarm
	for _, alarm := range e.server.Alarms() {
		alarms = append(alarms, model.Alarm{Kind: alarm.GetAlarm().String(), Member: model.ID(alarm.GetMemberID())})
	}
	slices.SortFunc(alarms, func(a, b model.Alarm) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Member, b.Member))
	})
	return alarms
}

// Defragment rewrites the database. The member goes on voting meanwhile, but
// answers nothing, so it can send its clients' next calls elsewhere first. Their
// watches stay, since a quiet one could not resume after the compaction that came before.
func (e *Engine) Defragment(ctx context.Context, sendClientsAway bool) error {
	if old, err := os.OpenFile(e.server.Cfg.BackendPath(), os.O_WRONLY, 0); err == nil {
		defer releaseSlowly(old, func() bool { return ctx.Err() == nil && e.pause(releasePause) })
	}
	e.defragging.Store(true)
	defer e.defragging.Store(false)
	if sendClientsAway {
		e.absence.pausing.Store(true)
		e.changed()
		defer e.changed()
		defer e.absence.pausing.Store(false)
		defer e.etcd.HoldConnections()()
		e.pause(e.SettleTimeout() / 4) // for the calls that were on their way
	}
	e.settle(ctx)
	err := errStopping
	done := make(chan struct{})
	go e.flushWhileDefragging(done)
	go func() {
		defer close(done)
		e.whileOpen(func() {
			err = e.server.Defragment()
			e.measure()
		})
	}()
	select {
	case <-done:
	case <-ctx.Done():
		return ctx.Err()
	}
	// Clients come back only once the writes that piled up have been applied.
	select {
	case <-e.server.ApplyWaitCommit():
	case <-e.server.StoppingNotify():
	case <-ctx.Done():
	}
	return err
}

// Compact drops the history before a revision, on every member.
func (e *Engine) Compact(ctx context.Context, revision int64) error {
	_, err := e.server.Compact(e.server.AuthStore().WithRoot(ctx), &pb.CompactionRequest{Revision: revision, Physical: true})
	if e.whileOpen(e.measure); errors.Is(err, mvcc.ErrCompacted) {
		// Somebody else's compaction is still at work.
		e.pause(measureSeldom)
		return nil
	}
	return err
}

// Disarm clears an alarm.
func (e *Engine) Disarm(ctx context.Context, alarm model.Alarm) error {
	_, err := e.server.Alarm(e.server.AuthStore().WithRoot(ctx), &pb.AlarmRequest{
		Action: pb.AlarmRequest_DEACTIVATE, MemberID: uint64(alarm.Member), Alarm: pb.AlarmType(pb.AlarmType_value[alarm.Kind]),
	})
	return err
}
