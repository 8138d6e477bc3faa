package backup

import (
	"context"
	"fmt"
	"time"
)

// The store is pruned after each snapshot, and this often besides.
const pruneEvery = 24 * time.Hour

// maintain prunes, merges and verifies, in turn, so that none trips another.
func (s *backupRun) maintain(ctx context.Context) {
	pruning := time.NewTicker(pruneEvery)
	defer pruning.Stop()
	var merged int64
	for verifying := s.nextVerification(); ; {
		select {
		case <-s.stored:
			s.prune(ctx)
			merged = s.merge(ctx, merged)
		case <-s.grown:
			merged = s.merge(ctx, merged)
		case <-pruning.C:
			s.prune(ctx)
		case <-verifying:
			s.verify(ctx)
			verifying = s.nextVerification()
		case <-ctx.Done():
			return
		}
	}
}

// nextVerification goes by the calendar, so that leader changes cannot put it
// off for ever, and by the cluster ID, so that clusters do not all come at once.
func (s *backupRun) nextVerification() <-chan time.Time {
	every := s.options.VerifyEvery
	if every <= 0 {
		return nil
	}
	elapsed := (uint64(time.Now().UnixNano()) + uint64(s.generation.ClusterID)%uint64(every)) % uint64(every)
	return time.After(every - time.Duration(elapsed))
}

func (s *backupRun) prune(ctx context.Context) {
	if s.options.Retention > 0 {
		s.conclude(ctx, "pruning", s.repo.prune(ctx, s.generation, s.now(), s.options))
	}
}

// merge returns the revision at which the next one may begin.
func (s *backupRun) merge(ctx context.Context, from int64) int64 {
	if s.options.MayMerge != nil && !s.options.MayMerge() {
		return from
	}
	next, err := s.repo.archiveOf(s.generation).merge(ctx, from, mergeGrace)
	s.conclude(ctx, "merging", err)
	return next
}

func (s *backupRun) verify(ctx context.Context) {
	if s.State().Revision == 0 {
		return
	}
	roomy, stop := whileRoom(ctx, s.options.Scratch)
	verdict, err := s.repo.Verify(roomy, Target{Newest: &s.generation}, s.options.Scratch, nil)
	if err != nil && roomy.Err() != nil {
		err = context.Cause(roomy)
	}
	stop()
	s.conclude(ctx, "verification", err)
	if err == nil {
		s.log.Info(fmt.Sprintf("verified the backup: %d objects, restored to %s", verdict.Objects, verdict.Latest))
	} else if _, broken := unreachable(err); broken {
		_, _ = s.Now(ctx) // makes the latest state restorable again; a failure is a warning of its own
	}
}

func (s *backupRun) conclude(ctx context.Context, topic string, err error) {
	switch {
	case err == nil:
		s.warn(topic, "")
	case ctx.Err() == nil:
		s.warn(topic, fmt.Sprintf("%s of the backup failed: %v", topic, err))
	}
}
