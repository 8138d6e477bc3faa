package plan

import "github.com/autoetcd/autoetcd/internal/model"

// Steady returns the report without what changes with every write, which calls for no decision.
func Steady(r *model.Report) model.Report {
	steady := *r
	steady.Position, steady.Shipping.Revision, steady.Shipping.Lag = model.Position{}, 0, 0
	steady.Room = nil
	// Of the sizes, only what they call for is a change.
	steady.Space = model.Space{Compacted: r.Space.Compacted, Size: int64(bit(wantsDefrag(r.Space))), InUse: int64(bit(nearQuota(r.Space))), Free: int64(bit(underQuota(r.Space, r.Space.Size)))}
	return steady
}

func quorum(voters int) int { return voters/2 + 1 }
