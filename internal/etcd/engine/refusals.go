package engine

import (
	"context"
	"errors"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
)

// softenRefusals has clientv3 resume a watch that it would end for good.
func (e *Engine) softenRefusals(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	<-e.started
	opened, elected := time.Now(), e.server.LeaderChangedNotify()
	err := handle(service, stream)
	if info.IsClientStream && e.isPassing(stream.Context(), err, opened, elected) {
		return rpctypes.ErrGRPCStopped
	}
	return err
}

// softenLoginsRefusal does the same for the login with which clientv3 resumes a watch.
func (e *Engine) softenLoginsRefusal(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if _, isLogin := request.(*pb.AuthenticateRequest); !isLogin {
		return handle(ctx, request)
	}
	<-e.started
	opened, elected := time.Now(), e.server.LeaderChangedNotify()
	response, err := handle(ctx, request)
	if e.isPassing(ctx, err, opened, elected) {
		e.pause(refusalPause)
		return nil, errGoElsewhere
	}
	return response, err
}

// isPassing picks the refusals that upkeep causes. A wiped host is a learner for a moment, at an address that is in use.
// A member listens before it has found the leader. And a leader that stops sends its clients into an election, whose end this awaits.
func (e *Engine) isPassing(ctx context.Context, refusal error, opened time.Time, elected <-chan struct{}) bool {
	switch {
	case !errors.Is(refusal, rpctypes.ErrGRPCNoLeader):
		return errors.Is(refusal, rpctypes.ErrGRPCNotSupportedForLearner)
	case !e.published() || e.leaving.Load():
		e.askToReconnect(ctx)
		return true
	case e.cannotCommit() || time.Since(opened) > e.electionTimeout():
		return false
	}
	select {
	case <-elected:
		return true
	case <-time.After(e.electionTimeout()):
	case <-ctx.Done():
	}
	return false
}
