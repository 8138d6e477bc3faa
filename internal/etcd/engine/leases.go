package engine

import (
	"context"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/features"
	"go.etcd.io/etcd/server/v3/lease"
	"google.golang.org/protobuf/proto"
)

// A new leader begins each lease afresh, unless the lease has a checkpoint: a record in the log of the time that it
// has left. etcd makes them only behind a feature gate, and only every five minutes. These last for one transfer.

const (
	// worthKeeping is the least that a lease must have run down.
	worthKeeping = 2 * time.Second
	// checkpointBatch is how many etcd itself puts in one entry.
	checkpointBatch = 1000
)

// allowCheckpoints has a renewal clear its lease's checkpoint, in case a crash leaves one behind.
func (e *Engine) allowCheckpoints() {
	if !e.server.FeatureEnabled(features.LeaseCheckpoint) {
		e.lessor.SetCheckpointer(func(ctx context.Context, request *pb.LeaseCheckpointRequest) error {
			return e.commitCheckpoints(ctx, request.Checkpoints)
		})
	}
}

// checkpointLeases is for a leader that is about to transfer leadership. undo must be called once the next leader has
// committed, or the transfer has failed. Without an error, no lease ends earlier than it would have.
func (e *Engine) checkpointLeases(ctx context.Context) (undo func(), err error) {
	var checkpoints, cleared []*pb.LeaseCheckpoint
	for _, l := range e.lessor.Leases() {
		if left := l.Remaining(); left > 0 && left < time.Duration(l.TTL())*time.Second-worthKeeping {
			checkpoints = append(checkpoints, &pb.LeaseCheckpoint{ID: int64(l.ID), Remaining_TTL: int64(left/time.Second) + 1})
			cleared = append(cleared, &pb.LeaseCheckpoint{ID: int64(l.ID)})
		}
	}
	undo = func() { _ = e.commitCheckpoints(context.Background(), cleared) } // failing that, each lease's next renewal does it
	if err := e.commitCheckpoints(ctx, checkpoints); err != nil {
		return undo, err
	}
	// A member that did not hold its requests back may have had one renewed meanwhile.
	var renewed []*pb.LeaseCheckpoint
	for i, checkpoint := range checkpoints {
		if l := e.lessor.Lookup(lease.LeaseID(checkpoint.ID)); l != nil && l.Remaining().Seconds() > float64(checkpoint.Remaining_TTL) {
			renewed = append(renewed, cleared[i])
		}
	}
	return undo, e.commitCheckpoints(ctx, renewed)
}

// commitCheckpoints returns once this member has applied them.
func (e *Engine) commitCheckpoints(ctx context.Context, checkpoints []*pb.LeaseCheckpoint) error {
	ctx, cancel := context.WithTimeout(ctx, e.server.Cfg.ReqTimeout())
	defer cancel()
	for batch := range slices.Chunk(checkpoints, checkpointBatch) {
		if err := e.commit(ctx, &pb.InternalRaftRequest{LeaseCheckpoint: &pb.LeaseCheckpointRequest{Checkpoints: batch}}); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) commit(ctx context.Context, request *pb.InternalRaftRequest) error {
	request.Header = &pb.RequestHeader{ID: e.server.NextRequestID()}
	entry, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	applied := e.applied.Register(request.Header.ID)
	defer e.applied.Trigger(request.Header.ID, nil)
	if err := e.node.Propose(ctx, entry); err != nil {
		return err
	}
	select {
	case <-applied:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-e.server.StoppingNotify():
		return errStopping
	}
}
