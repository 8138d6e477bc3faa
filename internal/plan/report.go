package plan

import (
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// notable is the shortest wait of which a member tells the others at once.
const notable = 250 * time.Millisecond

// Steady returns the report without what changes with every write, which calls for no decision.
func Steady(r *model.Report) model.Report {
	steady := *r
	steady.Position, steady.Shipping.Revision, steady.Shipping.Lag = model.Position{}, 0, 0
	steady.Room, steady.HeldBack, steady.Shipping.Last = nil, "", model.BackupAge{}
	steady.Pauses = each(r.Pauses, func(p model.Pause) model.Pause { return model.Pause{ID: p.ID, Ended: p.Ended, Stored: p.Stored} })
	steady.Pace = model.Pace{Read: time.Duration(bit(r.Pace.Slowest() >= notable)), Syncing: time.Duration(bit(stalled(r))), Unheard: r.Pace.Unheard}
	// Of the sizes, only what they call for is a change.
	steady.Space = model.Space{Compacted: r.Space.Compacted, Size: int64(bit(wantsDefrag(r.Space))), InUse: int64(bit(nearQuota(r.Space))), Free: int64(bit(underQuota(r.Space, r.Space.Size)))}
	return steady
}

// AtRest reports whether nothing hangs on time passing, so that the members need not call each
// other often: each announces a change at once, and the leader notices one that falls silent.
func AtRest(o Observation, decision Decision) bool {
	return decision.State == Healthy && decision.Action == nil && decision.Timer == "" && o.Self.Ready && o.Request == nil &&
		all(o.everyone(), func(r *model.Report) bool {
			return r.Pace.Slowest() < notable && r.Pace.Unheard == 0 && r.LockHolder == 0 && !r.JustStarted
		})
}

func quorum(voters int) int { return voters/2 + 1 }
