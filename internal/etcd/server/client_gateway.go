package server

import (
	"context"
	"errors"
	"math"
	"net"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/tmc/grpc-websocket-proxy/wsproxy"
	"go.etcd.io/etcd/api/v3/etcdserverpb/gw"
	"go.etcd.io/etcd/server/v3/etcdserver"
	electiongw "go.etcd.io/etcd/server/v3/etcdserver/api/v3election/v3electionpb/gw"
	lockgw "go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb/gw"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
)

const (
	gatewayBuffer = 64 << 10
	keepAlivePath = "/v3/lease/keepalive"
)

// newGateway returns the JSON gateway, which works until ctx ends. It calls gRPC through
// memory, so it has no certificate whose identity a request could borrow.
func newGateway(ctx context.Context, etcd *etcdserver.EtcdServer, server *grpc.Server) (http.Handler, error) {
	pipe := bufconn.Listen(gatewayBuffer)
	conn, err := grpc.NewClient("passthrough:///gateway",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	go func() { _ = server.Serve(pipe) }() // it ends only when stopped

	var json runtime.JSONPb
	json.UseProtoNames, json.DiscardUnknown = true, true
	mux := runtime.NewServeMux(runtime.WithMarshalerOption(runtime.MIMEWildcard, &runtime.HTTPBodyMarshaler{Marshaler: &json}))
	if err := errors.Join(
		gw.RegisterKVHandler(ctx, mux, conn), gw.RegisterWatchHandler(ctx, mux, conn), gw.RegisterLeaseHandler(ctx, mux, conn),
		gw.RegisterAuthHandler(ctx, mux, conn), gw.RegisterClusterHandler(ctx, mux, conn), gw.RegisterMaintenanceHandler(ctx, mux, conn),
		lockgw.RegisterLockHandler(ctx, mux, conn), electiongw.RegisterElectionHandler(ctx, mux, conn),
	); err != nil {
		return nil, err
	}

	bounded := http.MaxBytesHandler(mux, jsonOverhead*int64(etcd.Cfg.MaxRequestBytesWithOverhead()))
	routes := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The body of these two is a stream of requests, which has no end.
		if r.URL.Path == "/v3/watch" || r.URL.Path == keepAlivePath {
			mux.ServeHTTP(w, r)
		} else {
			bounded.ServeHTTP(w, r)
		}
	})
	// A websocket opens with GET, but each of the gateway's routes takes POST.
	asPost := func(_, request *http.Request) *http.Request {
		request.Method = http.MethodPost
		return request
	}
	all := wsproxy.WebsocketProxy(routes, wsproxy.WithRequestMutator(asPost),
		wsproxy.WithMaxRespBodyBufferSize(math.MaxInt32), wsproxy.WithLogger(etcd.Logger().Sugar()))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == keepAlivePath && r.Method == http.MethodPost {
			w = hangUpIfUnavailable{w}
		}
		all.ServeHTTP(w, r)
	}), nil
}

// hangUpIfUnavailable is for a keep-alive that this member cannot serve. Every client takes a broken
// connection to its next endpoint, but Patroni takes an error for the loss of its lease, and stops its database.
type hangUpIfUnavailable struct{ http.ResponseWriter }

func (w hangUpIfUnavailable) WriteHeader(code int) {
	if code == http.StatusServiceUnavailable {
		panic(http.ErrAbortHandler)
	}
	w.ResponseWriter.WriteHeader(code)
}

func (w hangUpIfUnavailable) Unwrap() http.ResponseWriter { return w.ResponseWriter }
