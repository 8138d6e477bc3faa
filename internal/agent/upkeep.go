package agent

import (
	"context"
	"time"

	"github.com/autoetcd/autoetcd/internal/etcd/engine"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	// defragRest keeps a busy cluster from defragmenting after every compaction.
	defragRest = 10 * time.Minute
	// defragRetry is the wait after one that failed.
	defragRetry = time.Minute
)

// upkeep is what the agent remembers of its own planned work.
type upkeep struct {
	defraggedAt time.Time
	defragError error

	audit     model.HashCheck
	auditedAt time.Time
	endAudit  context.CancelFunc
}

func (a *Agent) spaceLocked(space model.Space) model.Space {
	space.Free, _ = a.dir.FreeRoom() // unknown counts as none
	since := time.Since(a.upkeep.defraggedAt)
	space.Rested = since > defragRest || a.upkeep.defragError != nil
	if a.upkeep.defragError != nil && since < defragRetry {
		space.Failure = a.upkeep.defragError.Error()
	}
	return space
}

func (a *Agent) defragment(ctx context.Context, e *engine.Engine, action plan.Defragment) error {
	err := e.Defragment(ctx, action.SendClientsAway)
	a.update(func() { a.upkeep.defraggedAt, a.upkeep.defragError = time.Now(), err })
	return err
}

// beginAudit returns at once, so that a large database holds up no repair.
func (a *Agent) beginAudit(ctx context.Context, e *engine.Engine, audit model.HashCheck) {
	ctx, cancel := context.WithCancel(ctx)
	a.update(func() {
		a.upkeep.forgetAudit()
		a.upkeep.audit, a.upkeep.auditedAt, a.upkeep.endAudit = audit, time.Now(), cancel
	})
	go func() {
		defer a.wake()
		hash, err := e.Hash(ctx, audit.Revision)
		a.update(func() {
			if ctx.Err() == nil {
				a.upkeep.audit.Hash, a.upkeep.audit.Failed = hash, err != nil
			}
		})
	}()
}

func (u *upkeep) forgetAudit() {
	if u.endAudit != nil {
		u.endAudit()
	}
	u.audit = model.HashCheck{}
}
