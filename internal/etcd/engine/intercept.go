package engine

import (
	"context"
	"errors"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

func (e *Engine) interceptors() []grpc.ServerOption {
	return []grpc.ServerOption{
		// The first two options run outside etcd's chain, the others inside.
		grpc.StreamInterceptor(e.softenRefusals), grpc.UnaryInterceptor(e.softenLoginsRefusal),
		grpc.ChainUnaryInterceptor(e.interceptUnary), grpc.ChainStreamInterceptor(e.interceptStream),
	}
}

// isShort picks the requests that go through Raft and should take milliseconds.
// Compaction, maintenance, locks and elections may rightly take long.
func isShort(method string) bool {
	service, name, _ := strings.Cut(strings.TrimPrefix(method, "/etcdserverpb."), "/")
	return service == "KV" && name != "Compact" || service == "Lease" || service == "Auth"
}

func (e *Engine) interceptUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	<-e.started
	if e.declared != nil {
		if err := e.awaitAuth(ctx); err != nil {
			return nil, err
		}
		switch request := request.(type) {
		case *pb.AuthDisableRequest:
			return nil, errAuthIsDeclared
		case *pb.AuthenticateRequest:
			handle = e.signingToken(request.Name, handle)
		}
	}
	if ctx = e.withoutForeignToken(ctx); !isShort(info.FullMethod) {
		return handle(ctx, request)
	}
	e.gate.enter(ctx)
	defer e.gate.leave()
	if e.refuses(ctx, request) {
		return nil, errGoElsewhere
	}
	if err := e.admitRead(ctx, request); err != nil {
		return nil, err
	}
	// A read is not dropped: etcd retries it, or fails it by itself, when the leader changes.
	if strings.HasSuffix(info.FullMethod, "/Range") {
		return handle(ctx, request)
	}

	if login, ok := request.(*pb.AuthenticateRequest); ok {
		return e.logIn(ctx, login, handle)
	}
	return e.failIfDropped(ctx, request, handle)
}

// logIn outlasts a change of leader, since a login may be applied twice. clientv3 logs in to resume a watch, and ends it if that fails.
func (e *Engine) logIn(ctx context.Context, login *pb.AuthenticateRequest, handle grpc.UnaryHandler) (response any, err error) {
	password := login.Password
	for range 3 {
		login.Password = password // etcd erases it
		response, err = e.failIfDropped(ctx, login, handle)
		if !errors.Is(err, rpctypes.ErrGRPCTimeoutDueToLeaderFail) && !errors.Is(err, rpctypes.ErrGRPCLeaderChanged) {
			break
		}
	}
	return response, err
}

func (e *Engine) failIfDropped(ctx context.Context, request any, handle grpc.UnaryHandler) (any, error) {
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

// interceptStream ends watches and keep-alives when clients are sent away, with
// the error after which they resume on another member.
func (e *Engine) interceptStream(service any, inner grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if e.declared != nil && e.awaitAuth(inner.Context()) != nil {
		return rpctypes.ErrGRPCStopped
	}
	ctx, cancel := context.WithCancelCause(e.withoutForeignToken(inner.Context()))
	defer cancel(nil)
	s := &stream{ServerStream: inner, ctx: ctx, cancel: cancel, resumeAt: map[int64]int64{}}
	if resumable := info.IsClientStream; !resumable {
		if e.leaving.Load() {
			return rpctypes.ErrGRPCStopped
		}
		return handle(service, s)
	}
	defer e.streams.add(s)()
	if e.refusesStream(ctx) {
		return rpctypes.ErrGRPCStopped
	}
	// clientv3 fetches a token from one member and at once shows it to the next. If
	// that one has not applied it yet, the watch is refused and never resumes.
	if len(metadata.ValueFromIncomingContext(ctx, rpctypes.TokenFieldNameGRPC)) > 0 {
		_ = e.Check(ctx) // without a quorum, etcd judges the token as it would have
	}
	var served grpc.ServerStream = s
	if info.FullMethod == pb.Lease_LeaseKeepAlive_FullMethodName {
		served = &keepAliveStream{ServerStream: s, engine: e}
	}
	ended := make(chan error, 1)
	go func() { ended <- handle(service, served) }()
	var err error
	select {
	case err = <-ended:
	case <-ctx.Done():
		// To end a watch etcd needs locks that a stalled disk may be holding. The client does not wait for that.
		select {
		case err = <-ended:
		case <-time.After(e.goodbyeTimeout() / 2):
			err = ctx.Err()
		}
	}
	if errors.Is(context.Cause(ctx), errSentAway) {
		return rpctypes.ErrGRPCStopped
	}
	return err
}
