package engine

import (
	"context"
	"errors"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/autoetcd/autoetcd/internal/etcd/server"
)

// errGoElsewhere has the one wording that makes clientv3 send even a write again,
// to its next endpoint. It is only for requests that etcd has not seen.
var errGoElsewhere = status.Error(codes.Unavailable, "there is no connection available")

func (e *Engine) interceptors() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.StreamInterceptor(softenLearnersRefusal), // this option runs outside etcd's chain, the others inside
		grpc.ChainUnaryInterceptor(e.interceptUnary), grpc.ChainStreamInterceptor(e.interceptStream),
	}
}

// softenLearnersRefusal has clientv3 resume a watch that it would end for good.
// A wiped host is a learner for a moment, at an address that clients already use.
func softenLearnersRefusal(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	err := handle(service, stream)
	if info.IsClientStream && errors.Is(err, rpctypes.ErrGRPCNotSupportedForLearner) {
		return rpctypes.ErrGRPCStopped
	}
	return err
}

// isShort picks the requests that go through Raft and should take milliseconds.
// Compaction, maintenance, locks and elections may rightly take long.
func isShort(method string) bool {
	service, name, _ := strings.Cut(strings.TrimPrefix(method, "/etcdserverpb."), "/")
	return service == "KV" && name != "Compact" || service == "Lease" || service == "Auth"
}

func (e *Engine) interceptUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if !isShort(info.FullMethod) {
		return handle(ctx, request)
	}
	welcome := e.gate.enter(ctx)
	defer e.gate.leave()
	if !welcome && e.bounce(ctx, request) {
		return nil, errGoElsewhere
	}
	// A read is not dropped: etcd retries it, or fails it by itself, when the leader changes.
	if strings.HasSuffix(info.FullMethod, "/Range") {
		return handle(ctx, request)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(e.inFlight.current(), func() { cancel(errDropped) })()
	response, err := handle(ctx, request)
	if err != nil && errors.Is(context.Cause(ctx), errDropped) {
		// With a plain cancellation clientv3 would resend it, and it might be applied twice.
		return nil, rpctypes.ErrGRPCTimeoutDueToLeaderFail
	}
	return response, err
}

var errDropped = errors.New("dropped by a leader change")

// bounce reports whether the client will take this request to another member.
func (e *Engine) bounce(ctx context.Context, request any) bool {
	caller, known := peer.FromContext(ctx)
	if !known {
		return false
	}
	// Through a gateway or a load balancer, only a new connection leads to another member.
	server.AskToReconnect(ctx)
	isClientv3 := len(metadata.ValueFromIncomingContext(ctx, rpctypes.MetadataClientAPIVersionKey)) > 0
	deadline, _ := ctx.Deadline()
	return isClientv3 && (e.leaving.Load() || e.bounces.count(caller, request, deadline) <= maxBounces)
}

// interceptStream ends watches and keep-alives when clients are sent away, with
// the error after which they resume on another member.
func (e *Engine) interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	stay := e.gate.currentStay()
	resumable := info.IsClientStream
	if stay.Err() != nil && (resumable || e.leaving.Load()) {
		return rpctypes.ErrGRPCStopped
	}
	if !resumable {
		return handle(service, stream)
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(stay, cancel)()
	// clientv3 fetches a token from one member and at once shows it to the next. If
	// that one has not applied it yet, the watch is refused and never resumes.
	if len(metadata.ValueFromIncomingContext(ctx, rpctypes.TokenFieldNameGRPC)) > 0 {
		_ = e.Check(ctx) // without a quorum, etcd judges the token as it would have
	}
	err := handle(service, endableStream{stream, ctx})
	if stay.Err() != nil {
		return rpctypes.ErrGRPCStopped
	}
	return err
}

type endableStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s endableStream) Context() context.Context { return s.ctx }
