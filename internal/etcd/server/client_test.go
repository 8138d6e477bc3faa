package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3election/v3electionpb"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"
	"golang.org/x/net/http2"
	"golang.org/x/net/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

const putK = `{"key":"aw==","value":"dg==","unknown":1}`

func newTLSMember(t *testing.T) (*member, *authority) {
	ca, m := newAuthority(t), newMember(t)
	m.schemes("https", "http")
	m.config.ClientTLSInfo = ca.issue("root", "127.0.0.1")
	return m, ca
}

func offeringBoth(config *tls.Config) *tls.Config {
	config.NextProtos = []string{"h2", "http/1.1"}
	return config
}

// describeCalls has each reply say how its call arrived.
func (m *member) describeCalls(also func(context.Context)) {
	m.config.GRPCAdditionalServerOptions = []grpc.ServerOption{grpc.ChainUnaryInterceptor(
		func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			caller, _ := peer.FromContext(ctx)
			header := metadata.Pairs("from", caller.Addr.String(), "transport", "gRPC")
			if ctx.Value(viaHTTPKey{}) != nil {
				header.Set("transport", "net/http")
			}
			_ = grpc.SetHeader(ctx, header)
			also(ctx)
			return handle(ctx, request)
		})}
}

func describe(ctx context.Context, conn *grpc.ClientConn, what string) string {
	var header metadata.MD
	must(pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte("k")}, grpc.Header(&header), grpc.WaitForReady(true)))
	return header.Get(what)[0]
}

func TestEveryProtocolOnOneAddress(t *testing.T) {
	t.Parallel()
	m, ca := newTLSMember(t)
	m.config.ListenClientUrls = urls("https://"+m.client, "http://"+m.client)
	m.config.EnablePprof, m.config.UserHandlers = true, map[string]http.Handler{
		"/who": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.TLS != nil {
				_, _ = io.WriteString(w, r.TLS.VerifiedChains[0][0].Subject.CommonName)
			}
		}),
	}
	m.describeCalls(func(context.Context) {})
	m.start().ready()
	ctx := bounded(t)

	for _, c := range []struct {
		scheme, user string
		http1, http2 bool
	}{{"http", "", true, false}, {"https", "ann", true, false}, {"https", "ann", true, true}, {"https", "ann", false, true}} {
		client, base := web(t, ca.caller("ann"), c.http1, c.http2), c.scheme+"://"+m.client
		// Its first request has a body that is larger than HTTP/2's first window.
		ask(client, base+"/v3/kv/put", putK+strings.Repeat(" ", 200_000)).want(t, http.StatusOK, `"cluster_id"`)
		for path, text := range map[string]string{
			"/version": "etcdserver", "/health": `"true"`, "/livez": "ok", "/readyz": "ok", "/metrics": "etcd_server_has_leader",
			"/debug/vars": "cmdline", "/debug/pprof/": "goroutine", "/who": c.user,
		} {
			if got := ask(client, base+path, "").want(t, http.StatusOK, text); (got.version == 2) != c.http2 {
				t.Errorf("%+v: %s came over HTTP/%d", c, path, got.version)
			}
		}
		ask(client, base+"/v3beta/kv/range", `{"key":"aw=="}`).want(t, http.StatusOK, `"dg=="`)
	}

	for _, c := range []struct {
		endpoint, transport string
		secure              *tls.Config
	}{{"http://", "gRPC", nil}, {"https://", "gRPC", ca.caller("ann")}, {"https://", "net/http", offeringBoth(ca.caller("ann"))}} {
		client := connect(t, c.endpoint+m.client, c.secure)
		conn := client.ActiveConnection()
		if got := describe(ctx, conn, "transport"); got != c.transport {
			t.Errorf("%s came over %s, not %s", c.endpoint, got, c.transport)
		}
		lease := int64(must(client.Grant(ctx, 600)).ID)
		must(v3lockpb.NewLockClient(conn).Lock(ctx, &v3lockpb.LockRequest{Name: []byte("lock"), Lease: lease}))
		must(v3electionpb.NewElectionClient(conn).Campaign(ctx, &v3electionpb.CampaignRequest{Name: []byte("vote"), Lease: lease}))
		must(pb.NewLeaseClient(conn).LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: lease}))
	}

	socket := must(websocket.Dial("ws://"+m.client+"/v3/watch", "", "http://localhost"))
	defer socket.Close()
	check(t, websocket.Message.Send(socket, `{"create_request":{"key":"aw==","start_revision":1}}`))
	for message := ""; !strings.Contains(message, `"dg=="`); {
		check(t, websocket.Message.Receive(socket, &message))
	}
	if m.log.FilterMessage("ready to serve client requests").Len() != 1 {
		t.Error("the log does not say once that it is ready")
	}
}

func TestACertificateIsALoginForGRPCAlone(t *testing.T) {
	t.Parallel()
	m, ca := newTLSMember(t)
	revoked := ca.issue("root", "127.0.0.1")
	m.config.ClientTLSInfo.CRLFile = ca.revoke(revoked)
	m.start().ready()
	ctx, base := bounded(t), "https://"+m.client
	root := connect(t, base, ca.caller("root"))
	must(root.UserAdd(ctx, "root", "secret"))
	must(root.UserGrantRole(ctx, "root", "root"))
	must(root.AuthEnable(ctx))

	for _, offer := range []func(*tls.Config) *tls.Config{(*tls.Config).Clone, offeringBoth} {
		must(connect(t, base, offer(ca.caller("root"))).Put(ctx, "k", "v"))
		if _, err := connect(t, base, offer(ca.caller("ann"))).Put(ctx, "k", "v"); !errors.Is(err, rpctypes.ErrPermissionDenied) {
			t.Errorf("ann's put: %v", err)
		}
	}
	for _, http1 := range []bool{true, false} {
		ask(web(t, ca.caller("root"), http1, !http1), base+"/v3/kv/put", putK).want(t, http.StatusBadRequest, "CommonName")
	}
	// The member's own certificate is root's, and the gateway must not lend it.
	nameless := web(t, ca.caller(""), true, false)
	ask(nameless, base+"/v3/kv/put", putK).want(t, http.StatusBadRequest, "user name is empty")
	token := must(root.Authenticate(ctx, "root", "secret")).Token
	ask(nameless, base+"/v3/kv/put", putK, "Authorization", token).want(t, http.StatusOK, "revision")
	if got := ask(web(t, must(revoked.ClientConfig()), true, true), base+"/version", ""); got.err == nil {
		t.Errorf("a revoked certificate got %d", got.code)
	}
}

func TestTheGuardsOfHTTP(t *testing.T) {
	t.Parallel()
	m := newMember(t)
	m.config.HostWhitelist, m.config.CORS = map[string]struct{}{"127.0.0.1": {}}, map[string]struct{}{"http://page": {}}
	m.config.MaxRequestBytes = 1024
	m.start().ready()
	client, base := web(t, nil, true, false), "http://"+m.client
	ask(client, base+"/version", "", "Host", "other").want(t, http.StatusMisdirectedRequest, "--host-whitelist")
	ask(client, base+"/debug/pprof/", "").want(t, http.StatusNotFound, "")
	for origin, want := range map[string]string{"http://page": "http://page", "http://other": ""} {
		if got := ask(client, base+"/version", "", "Origin", origin).header.Get("Access-Control-Allow-Origin"); got != want {
			t.Errorf("%s is allowed as %q", origin, got)
		}
	}
	padding := strings.Repeat(" ", jsonOverhead*int(m.etcd.Server.Cfg.MaxRequestBytesWithOverhead()))
	ask(client, base+"/v3/kv/put", padding+putK).want(t, http.StatusBadRequest, "too large")
}

func TestHTTPOnItsOwnAddressAndAUnixSocket(t *testing.T) {
	t.Parallel()
	m, ca := newTLSMember(t)
	dir := must(os.MkdirTemp("", "")) // a test's own directory may be too long for a socket
	defer os.RemoveAll(dir)
	socket, pages := "unix://"+filepath.Join(dir, "s"), "https://"+freeAddress()
	m.config.ListenClientUrls, m.config.ListenClientHttpUrls = urls("https://"+m.client, socket), urls(pages)
	m.start().ready()
	must(connect(t, socket, nil).Put(bounded(t), "k", "v"))
	must(connect(t, m.client, offeringBoth(ca.caller("ann"))).Put(bounded(t), "k", "v"))
	ask(web(t, ca.caller("ann"), false, true), pages+"/v3/kv/put", putK).want(t, http.StatusOK, `"revision":"4"`)
	if got := ask(web(t, ca.caller("ann"), true, true), "https://"+m.client+"/version", ""); got.code == http.StatusOK {
		t.Error("the gRPC address serves HTTP")
	}
}

func TestAskToReconnect(t *testing.T) {
	t.Parallel()
	m, ca := newTLSMember(t)
	m.describeCalls(AskToReconnect)
	m.start().ready()
	ctx := bounded(t)
	for _, secure := range []*tls.Config{ca.caller("ann"), offeringBoth(ca.caller("ann"))} {
		conn := connect(t, m.client, secure).ActiveConnection()
		first := describe(ctx, conn, "from")
		await(t, "the client has a new connection", func() bool { return describe(ctx, conn, "from") != first })
	}
}

func TestAStopSaysGoodbyeAndEndsWatches(t *testing.T) {
	t.Parallel()
	m, ca := newTLSMember(t)
	m.start().ready()
	var watches sync.WaitGroup
	for _, secure := range []*tls.Config{ca.caller("ann"), offeringBoth(ca.caller("ann"))} {
		watch := must(pb.NewWatchClient(connect(t, m.client, secure).ActiveConnection()).Watch(t.Context(), grpc.WaitForReady(true)))
		check(t, watch.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte("k")}}}))
		must(watch.Recv())
		watches.Go(func() {
			if reply, err := watch.Recv(); err == nil {
				t.Errorf("the watch got %v", reply)
			}
		})
	}
	secure := ca.caller("ann")
	secure.NextProtos = []string{"h2"}
	idle := must(tls.Dial("tcp", m.client, secure))
	defer idle.Close()
	must(io.WriteString(idle, http2.ClientPreface))
	frames := http2.NewFramer(idle, idle)
	check(t, frames.WriteSettings())
	must(frames.ReadFrame())

	m.etcd.Stop(time.Second)
	watches.Wait()
	for kind := http2.FrameSettings; kind != http2.FrameGoAway; {
		kind = must(frames.ReadFrame()).Header().Type
	}
}

func TestTheClientPortWithoutEtcd(t *testing.T) {
	t.Parallel()
	m := newMember(t).listen(Agents{Handler: hello})
	m.ports.ExpectNoRestart()
	wantRefused := func() {
		t.Helper()
		conn, err := net.Dial("tcp", m.client)
		if err == nil {
			defer conn.Close()
			must(io.ReadAll(conn))
		}
		if runtime.GOOS == "linux" && !errors.Is(err, syscall.ECONNREFUSED) {
			t.Fatalf("a dial gave %v", err)
		}
		_, err = Listen(m.config)
		if taken, ok := errors.AsType[*ListenError](err); !ok || taken.Role != "client" || !errors.Is(err, syscall.EADDRINUSE) {
			t.Fatalf("binding it again gave %v", err)
		}
	}
	lend := func() net.Listener {
		listener := must(m.ports.LendClients())[0]
		defer must(net.Dial("tcp", m.client)).Close()
		check(t, must(listener.Accept()).(*net.TCPConn).Close())
		return listener
	}
	wantRefused()
	check(t, lend().Close())
	wantRefused()

	lent := lend()
	m.start().ready()
	if _, err := lent.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the lent listener gave %v", err)
	}
	check(t, lent.Close())
	if _, err := m.ports.LendClients(); !errors.Is(err, errRunning) {
		t.Errorf("lending while etcd runs gave %v", err)
	}
	ask(web(t, nil, true, false), "http://"+m.client+"/version", "").want(t, http.StatusOK, "etcdserver")
	m.etcd.Stop(0)
	wantRefused()

	// An etcd that never gets a quorum, and one that cannot start, also leave the port refusing.
	m.config.Dir, m.config.InitialCluster = t.TempDir(), m.config.InitialCluster+",absent=http://"+freeAddress()
	m.start().etcd.Stop(time.Hour)
	wantRefused()
	m.config.AutoCompactionRetention = "soon"
	if _, err := m.ports.Start(*m.config); err == nil || !strings.Contains(err.Error(), "--auto-compaction-retention") {
		t.Errorf("a bad retention gave %v", err)
	}
	wantRefused()
}

func TestAConnectionWaitsThroughARestart(t *testing.T) {
	t.Parallel()
	m := newMember(t).start().ready()
	m.etcd.Stop(0)
	conn := must(net.Dial("tcp", m.client))
	defer conn.Close()
	must(io.WriteString(conn, "GET /version HTTP/1.0\r\n\r\n"))
	m.start()
	if answer := string(must(io.ReadAll(conn))); !strings.Contains(answer, "etcdserver") {
		t.Fatalf("the next etcd answered %q", answer)
	}

	m.etcd.Stop(0)
	await(t, "the port gives up on a restart", func() bool { return ask(web(t, nil, true, false), "http://"+m.client+"/version", "").err != nil })
}

func TestHeldConnectionsKeepTheirStreamsAndDelayNewCalls(t *testing.T) {
	t.Parallel()
	m, ca := newTLSMember(t)
	m.describeCalls(func(context.Context) {})
	m.start().ready()
	ctx, client := bounded(t), connect(t, m.client, ca.caller("ann"))
	conn := client.ActiveConnection()
	first := describe(ctx, conn, "from")
	watch := must(pb.NewWatchClient(conn).Watch(ctx))
	check(t, watch.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte("k")}}}))
	must(watch.Recv())

	release := m.etcd.HoldConnections()
	await(t, "the client reconnects", func() bool { return conn.GetState() == connectivity.Connecting })
	ask(web(t, ca.caller(""), true, false), "https://"+m.client+"/v3/kv/put", putK).want(t, http.StatusOK, "revision")
	if events := must(watch.Recv()).Events; len(events) != 1 {
		t.Fatalf("the watch got %v", events)
	}
	release()
	if describe(ctx, conn, "from") == first {
		t.Fatal("a call used the old connection")
	}
}

func TestReusePort(t *testing.T) {
	t.Parallel()
	m := newMember(t)
	m.config.SocketOpts.ReusePort = true
	m.start().ready()
	check(t, must(Listen(m.config)).Close())
	ask(web(t, nil, true, false), "http://"+m.client+"/version", "").want(t, http.StatusOK, "etcdserver")
}
