package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"

	"go.etcd.io/etcd/pkg/v3/debugutil"
	"go.etcd.io/etcd/pkg/v3/httputil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/etcdhttp"
	"go.uber.org/zap"
	"golang.org/x/net/trace"
	"google.golang.org/grpc"
)

// Keys in the context of a request.
type (
	// tlsStateKey finds the handshake of a decryptedConn.
	tlsStateKey struct{}
	// viaHTTPKey marks a gRPC call that net/http carries.
	viaHTTPKey struct{}
)

// newHTTPServer serves all that is not on gRPC's own transport. gateway and calls may be nil.
func newHTTPServer(etcd *etcdserver.EtcdServer, config *embed.Config, gateway http.Handler, calls *grpc.Server) *http.Server {
	routes := guarded(etcd, embed.WrapCORS(config.CORS, httpRoutes(etcd, config, gateway)))
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if state, ok := r.Context().Value(tlsStateKey{}).(*tls.ConnectionState); ok {
				r.TLS = state
			}
			if calls != nil && r.ProtoMajor == 2 && isGRPCType(r.Header.Get("Content-Type")) {
				calls.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), viaHTTPKey{}, true)))
				return
			}
			routes.ServeHTTP(w, r)
		}),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if decrypted, ok := conn.(*decryptedConn); ok {
				return context.WithValue(ctx, tlsStateKey{}, decrypted.state)
			}
			return ctx
		},
		ReadHeaderTimeout: clientHeaderTimeout,
		MaxHeaderBytes:    maxClientHeader,
		ErrorLog:          noLog,
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: maxStreams(config)},
		Protocols:         new(http.Protocols),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true) // for a decryptedConn
	return server
}

// maxStreams is --max-concurrent-streams, within what net/http accepts. As in gRPC, zero is no limit.
func maxStreams(config *embed.Config) int {
	if config.MaxConcurrentStreams == 0 {
		return math.MaxInt32
	}
	return int(min(config.MaxConcurrentStreams, math.MaxInt32))
}

func httpRoutes(etcd *etcdserver.EtcdServer, config *embed.Config, gateway http.Handler) http.Handler {
	builtIn := http.NewServeMux()
	etcdhttp.HandleVersion(builtIn, etcd)
	etcdhttp.HandleHealth(etcd.Logger(), builtIn, etcd)
	etcdhttp.HandleMetrics(builtIn)
	etcdhttp.HandleDebug(builtIn)

	routes := map[string]http.Handler{"/": builtIn}
	if gateway != nil {
		routes["/v3/"] = gateway
	}
	debug := config.LogLevel == "debug"
	if debug || config.EnablePprof {
		maps.Copy(routes, debugutil.PProfHandlers())
	}
	if debug {
		routes["/debug/requests"] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { trace.Render(w, r, true) })
		routes["/debug/events"] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { trace.RenderEvents(w, r, true) })
	}
	maps.Copy(routes, config.UserHandlers)
	mux := http.NewServeMux()
	for path, handler := range routes {
		mux.Handle(path, handler)
	}
	return mux
}

// guarded makes etcd's two checks of an HTTP request.
func guarded(etcd *etcdserver.EtcdServer, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rest, ok := strings.CutPrefix(r.URL.Path, "/v3beta/"); ok { // the gateway's path in etcd 3.3
			r.URL.Path = "/v3/" + rest
		}
		host := httputil.GetHostname(r)
		switch {
		// Without TLS, a web page could reach this port under a name that its author controls.
		case r.TLS == nil && !etcd.IsHostWhitelisted(host):
			etcd.Logger().Warn("rejecting HTTP request to prevent DNS rebinding attacks", zap.String("host", host))
			http.Error(w, fmt.Sprintf("the host %q is not in --host-whitelist, which guards against DNS rebinding; add it there, or use TLS", host),
				http.StatusMisdirectedRequest)
		// The gateway cannot pass a certificate's user on. Clients match this message, so it is etcd's.
		case strings.HasPrefix(r.URL.Path, "/v3/") && etcd.Cfg.EnableGRPCGateway && namesUser(etcd, r.TLS):
			http.Error(w, "CommonName of client sending a request against gateway will be ignored and not used as expected", http.StatusBadRequest)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// namesUser reports whether gRPC would take the client's certificate for a login.
func namesUser(etcd *etcdserver.EtcdServer, state *tls.ConnectionState) bool {
	return state != nil && etcd.Cfg.ClientCertAuthEnabled && etcd.AuthStore().IsAuthEnabled() &&
		slices.ContainsFunc(state.VerifiedChains, func(chain []*x509.Certificate) bool { return chain[0].Subject.CommonName != "" })
}
