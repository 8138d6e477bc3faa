package engine

import (
	"context"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/metadata"
)

// withoutForeignToken replaces a token of an earlier generation by one that etcd refuses at once, so that the client logs in
// again. A simple token ends in the index at which it was made, and etcd would wait for its log to grow that long.
func (e *Engine) withoutForeignToken(ctx context.Context) context.Context {
	if !e.AuthEnabled() {
		return ctx
	}
	for _, field := range []string{rpctypes.TokenFieldNameGRPC, rpctypes.TokenFieldNameSwagger} {
		for _, token := range metadata.ValueFromIncomingContext(ctx, field) {
			_, suffix, _ := strings.Cut(token, ".")
			index, err := strconv.ParseUint(suffix, 10, 64)
			// After a linearizable read, this member has applied every token that its cluster has made.
			if err == nil && index > e.server.AppliedIndex() && e.Check(ctx) == nil && index > e.server.AppliedIndex() {
				fields, _ := metadata.FromIncomingContext(ctx)
				fields.Set(field, "foreign")
				return metadata.NewIncomingContext(ctx, fields)
			}
		}
	}
	return ctx
}
