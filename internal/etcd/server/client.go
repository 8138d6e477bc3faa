package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.uber.org/zap"
	"golang.org/x/net/http2"
	"google.golang.org/grpc"
)

// clients serves the client port for one run of etcd. Each connection goes either to
// gRPC's own transport, which is the faster, or to net/http.
type clients struct {
	config  *embed.Config
	sockets []*socket
	tls     *tls.Config
	// split means that HTTP has addresses of its own, and the others are for gRPC alone.
	split bool

	listeners      []net.Listener
	toGRPC, toHTTP *queue
	onClient       func([]*x509.Certificate) (closed func())
	// native is nil until clients are served.
	native atomic.Pointer[grpc.Server]
	// held, if set, is closed when new gRPC connections may go on.
	held atomic.Pointer[chan struct{}]

	// A stop has two steps. First welcome ends, and then grace.
	welcome, grace     context.Context
	endWelcome, cutOff context.CancelFunc
	// drained is closed when the last client has gone.
	drained chan struct{}
}

func newClients(config *embed.Config, sockets []*socket) (*clients, error) {
	c := &clients{config: config, sockets: sockets, split: len(config.ListenClientHttpUrls) > 0, drained: make(chan struct{})}
	if anySecure(sockets) {
		var err error
		if c.tls, err = config.ClientTLSInfo.ServerConfig(); err != nil {
			return nil, fmt.Errorf("the client port's certificate does not load: %w; check --cert-file, --key-file and --trusted-ca-file", err)
		}
		config.ClientTLSInfo.ConfigureCRLVerification(c.tls)
		c.tls.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			hello.Conn.(*clientConn).offersHTTP1 = slices.Contains(hello.SupportedProtos, "http/1.1")
			return nil, nil
		}
	}
	return c, nil
}

func (c *clients) start(etcd *etcdserver.EtcdServer, listeners []net.Listener) {
	c.listeners, c.toGRPC, c.toHTTP = listeners, newQueue(&net.TCPAddr{}), newQueue(&net.TCPAddr{})
	c.welcome, c.endWelcome = context.WithCancel(context.Background())
	c.grace, c.cutOff = context.WithCancel(context.Background())
	go func() {
		defer close(c.drained)
		if c.awaitStart(etcd) {
			c.serve(etcd)
		}
	}()
}

// awaitStart reports false if a stop comes first. Stock etcd serves nobody until it has reached a leader. But
// without a quorum a person wants to look at the data, and to save it, so a member that has served before then serves what it can.
func (c *clients) awaitStart(etcd *etcdserver.EtcdServer) bool {
	for {
		select {
		case <-etcd.ReadyNotify():
			return true
		case <-c.welcome.Done():
			return false
		case <-time.After(3 * etcd.Cfg.ElectionTimeout()):
			if self := etcd.Cluster().Member(etcd.MemberID()); etcd.Lead() == 0 && self != nil && len(self.ClientURLs) > 0 {
				etcd.Logger().Warn("there is no leader; until there is, only serializable reads and snapshots are served")
				return true
			}
		}
	}
}

// refuse takes no more connections, and asks the open ones to finish.
func (c *clients) refuse() {
	closeAll(c.listeners)
	c.endWelcome()
}

// serve returns when the last client has gone.
func (c *clients) serve(etcd *etcdserver.EtcdServer) {
	log := etcd.Logger()
	native := newGRPCServer(etcd, c.config, transportOptions...)
	c.native.Store(native)
	context.AfterFunc(c.grace, native.Stop)
	// GracefulStop panics on a server that net/http has called, so those calls get their own.
	var viaHTTP *grpc.Server
	if c.tls != nil && !c.split {
		viaHTTP = newGRPCServer(etcd, c.config)
		context.AfterFunc(c.grace, viaHTTP.Stop)
	}
	var gateway http.Handler
	if c.config.EnableGRPCGateway {
		var err error
		if gateway, err = newGateway(c.grace, etcd, native); err != nil {
			log.Error("the JSON gateway cannot start", zap.Error(err))
		}
	}
	web := newHTTPServer(etcd, c.config, gateway, viaHTTP)

	// Each ends only when stopped.
	go func() { _ = native.Serve(c.toGRPC) }()
	go func() { _ = web.Serve(c.toHTTP) }()
	for i, s := range c.sockets {
		go acceptEach(c.listeners[i], func(conn net.Conn) bool { return c.admit(s, conn) })
		if s.plain {
			log.Info("serving client traffic insecurely; this is strongly discouraged!", zap.Stringer("address", s.listener.Addr()))
		}
		if s.secure {
			log.Info("serving client traffic securely", zap.Stringer("address", s.listener.Addr()))
		}
	}

	select {
	case <-etcd.ReadyNotify():
		log.Info("ready to serve client requests")
	case <-c.welcome.Done():
	}
	<-c.welcome.Done()
	closeAll([]net.Listener{c.toGRPC, c.toHTTP})
	var draining sync.WaitGroup
	draining.Go(native.GracefulStop)
	// An HTTP reply may outlast the grace period: a cut one is worse than a late one.
	ctx, cancel := context.WithTimeout(context.Background(), etcd.Cfg.ReqTimeout())
	defer cancel()
	if web.Shutdown(ctx) != nil {
		_ = web.Close() // its listener is closed already
	}
	draining.Wait()
}

// clientConn is a connection to the client port, beneath any TLS.
type clientConn struct {
	peekedConn
	// offersHTTP1 is from the TLS handshake. gRPC's libraries offer only HTTP/2.
	offersHTTP1 bool
	// closed is set before a server gets the connection.
	closed func()
}

func (c *clientConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

// admit finds out what a connection speaks, and passes it on.
func (c *clients) admit(s *socket, raw net.Conn) bool {
	conn := &clientConn{peekedConn: peekedConn{Conn: raw}, closed: func() {}}
	if c.route(s, conn) {
		return true
	}
	conn.closed()
	return false
}

func (c *clients) route(s *socket, conn *clientConn) bool {
	var isTLS, isHTTP2 bool
	var err error
	if s.plain {
		c.readFor(conn, clientHeaderTimeout, func() {
			if isTLS, err = conn.startsWith(tlsRecord); err == nil {
				isHTTP2, err = conn.startsWith(http2.ClientPreface)
			}
		})
	}
	switch {
	case err != nil:
		return false
	case !s.plain || s.secure && isTLS:
		return c.admitTLS(s, conn)
	case s.httpOnly || !c.split && !isHTTP2:
		return c.toHTTP.put(conn)
	default:
		c.awaitRelease()
		return c.toGRPC.put(conn)
	}
}

func (c *clients) admitTLS(s *socket, raw *clientConn) bool {
	conn := tls.Server(raw, c.tls)
	if err := handshake(c.welcome, conn); err != nil {
		if log := c.config.ClientTLSInfo.HandshakeFailure; log != nil && c.welcome.Err() == nil {
			log(conn, err)
		}
		return false
	}
	state := conn.ConnectionState()
	if c.onClient != nil && len(state.PeerCertificates) > 0 {
		raw.closed = sync.OnceFunc(c.onClient(state.PeerCertificates))
	}
	if s.httpOnly || !c.split && (raw.offersHTTP1 || state.NegotiatedProtocol != http2.NextProtoTLS) {
		return c.toHTTP.put(conn)
	}
	c.awaitRelease()
	decrypted := &decryptedConn{peekedConn: peekedConn{Conn: conn}, state: &state}
	if c.split {
		return c.toGRPC.put(decrypted)
	}

	// A gRPC client sends no request until it has the server's settings.
	frames := http2.NewFramer(conn, nil)
	_ = conn.SetWriteDeadline(time.Now().Add(handshakeTimeout))
	if frames.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: uint32(maxStreams(c.config))}) != nil {
		return false
	}
	_ = conn.SetWriteDeadline(time.Time{})
	var isHTTP bool
	c.readFor(conn, firstRequestTimeout, func() { decrypted.unread, isHTTP = sniff(conn) })
	next := c.toGRPC
	if isHTTP {
		next = c.toHTTP
	}
	if c.welcome.Err() == nil && next.put(decrypted) {
		return true
	}
	// This tells the client that none of its requests was seen, so that it may send them elsewhere.
	_ = conn.SetWriteDeadline(time.Now().Add(handshakeTimeout))
	_ = frames.WriteGoAway(0, http2.ErrCodeNo, nil)
	return false
}

// readFor makes the reads in read fail after a timeout, or as soon as a stop begins.
func (c *clients) readFor(conn net.Conn, timeout time.Duration, read func()) {
	_ = conn.SetReadDeadline(time.Now().Add(timeout))
	stop := context.AfterFunc(c.welcome, func() { _ = conn.SetReadDeadline(time.Now()) })
	read()
	stop()
	_ = conn.SetReadDeadline(time.Time{})
}

// decryptedConn is the inside of a TLS connection. To gRPC and net/http it looks
// plain, so the state of its handshake travels with it.
type decryptedConn struct {
	peekedConn
	state *tls.ConnectionState
}
