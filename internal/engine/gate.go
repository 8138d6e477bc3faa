package engine

import (
	"context"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
)

// gateOptions turn new requests away once the engine is closing. With TLS, gRPC
// runs under net/http and goes on accepting them while it waits for all to end,
// so a client that reconnects at once would hold the stop up for ever.
func (e *Engine) gateOptions() []grpc.ServerOption {
	unary := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if e.closing.Load() {
			return nil, rpctypes.ErrGRPCStopped
		}
		return handle(ctx, request)
	}
	stream := func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		if e.closing.Load() {
			return rpctypes.ErrGRPCStopped
		}
		return handle(server, stream)
	}
	return []grpc.ServerOption{grpc.ChainUnaryInterceptor(unary), grpc.ChainStreamInterceptor(stream)}
}
