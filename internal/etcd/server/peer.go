package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
)

const (
	// AgentPrefix starts every path on the peer port that is not etcd's.
	AgentPrefix = "/autoetcd/"
	// StoppedHeader marks the 503 with which the peer port answers for a stopped etcd.
	StoppedHeader = "Autoetcd-Etcd-Stopped"
)

// Agents says how the paths under AgentPrefix are served.
type Agents struct {
	// Handler gets the whole path. On a TLS peer port, the handshake has checked the
	// caller's chain, the CRL, and the allowed CNs and hostnames; see also CheckSANs.
	Handler http.Handler
	// TLS, if set, makes a plain peer port also speak TLS, and serve Handler over TLS alone.
	TLS *tls.Config
}

// peerRouter shares the peer port between the agents and etcd.
type peerRouter struct {
	withoutTLS http.Handler
	// secured is closed once the next three are set.
	secured chan struct{}
	agents  Agents
	tlsInfo transport.TLSInfo
	// asksForCertificate has a port that needs no certificate ask for one, which may be root's.
	asksForCertificate bool
	callers            raftCallers

	mu     sync.Mutex
	server *http.Server
	// etcd is nil while none runs.
	etcd *peerRoutes
}

// peerRoutes is one run of etcd, as the peer port sees it.
type peerRoutes struct {
	handler http.Handler
	// tls is from the files as they were when etcd started, and cas is the CA file's text then.
	tls *tls.Config
	cas []byte
	// running ends when etcd has stopped.
	running  context.Context
	requests sync.WaitGroup
}

// ServePeers starts to answer on the peer port, which it can do before there are certificates.
// withoutTLS gets each plain request that should have had TLS and, until AdmitPeers, each for the agents.
func (p *Ports) ServePeers(withoutTLS http.Handler) {
	r := &p.peers
	r.withoutTLS = withoutTLS
	server := &http.Server{
		Handler:           r,
		ConnContext:       withPeerConn,
		ReadHeaderTimeout: peerHeaderTimeout,
		ReadTimeout:       agentTimeout,
		WriteTimeout:      agentTimeout,
		IdleTimeout:       agentTimeout,
		MaxHeaderBytes:    maxPeerHeader,
		ErrorLog:          noLog,
		Protocols:         new(http.Protocols),
	}
	// A connection carries one request at a time, so it can take that request's timeouts.
	server.Protocols.SetHTTP1(true)
	r.mu.Lock()
	r.server = server
	r.mu.Unlock()
	for _, s := range p.peerSockets {
		admitted := newQueue(s.listener.Addr())
		go func() { _ = server.Serve(admitted) }() // it ends only when closed
		go acceptEach(s.listener, func(raw net.Conn) bool {
			conn, ok := r.admit(s, raw)
			return ok && admitted.put(conn)
		})
	}
}

// AdmitPeers lets in TLS and the agents. Call it once, before Start, when the
// certificates that config names exist, including those of --peer-auto-tls.
func (p *Ports) AdmitPeers(config *embed.Config, agents Agents) error {
	r := &p.peers
	r.agents, r.tlsInfo, r.asksForCertificate = agents, WithPolicy(config, config.PeerTLSInfo), config.ClientTLSInfo.ClientCertAuth
	if anySecure(p.peerSockets) {
		if _, err := r.tlsInfo.ServerConfig(); err != nil {
			return fmt.Errorf("the peer port's certificate does not load: %w; check --peer-cert-file, --peer-key-file and --peer-trusted-ca-file", err)
		}
	}
	close(r.secured)
	return nil
}

// isSecured waits out the moment between ServePeers and AdmitPeers of a usual start.
func (r *peerRouter) isSecured() bool {
	select {
	case <-r.secured:
		return true
	case <-time.After(startTimeout):
		return false
	}
}

// admit waits for a connection's first byte and, if it is to be TLS, for the handshake.
func (r *peerRouter) admit(s *socket, raw net.Conn) (net.Conn, bool) {
	conn := &peerConn{peekedConn: peekedConn{Conn: raw}, socket: s}
	isTLS, err := r.awaitFirstByte(conn)
	switch {
	case err != nil || isTLS && !r.isSecured():
		return nil, false
	case !isTLS || !s.secure && r.agents.TLS == nil:
		return conn, true
	}
	config := r.agents.TLS
	if s.secure {
		config = &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: r.tlsConfig}
	}
	conn.tls, conn.checkSANs = tls.Server(conn, config), !r.tlsInfo.SkipClientSANVerify
	if err := handshake(context.Background(), conn.tls); err != nil {
		r.logRejection(conn.tls, err)
		return nil, false
	}
	return conn.tls, true
}

// awaitFirstByte gives up soon after etcd stops. Followers keep a silent connection
// to their leader, and learn from its end that they should look for another.
func (r *peerRouter) awaitFirstByte(conn *peerConn) (isTLS bool, err error) {
	if etcd := r.current(); etcd != nil {
		_ = conn.SetReadDeadline(time.Now().Add(peerHeaderTimeout))
		defer context.AfterFunc(etcd.running, func() { _ = conn.SetReadDeadline(time.Now().Add(silenceGrace)) })()
	} else {
		_ = conn.SetReadDeadline(time.Now().Add(stoppedSilenceTimeout))
	}
	return conn.startsWith(tlsRecord)
}

// logRejection is silent while etcd is stopped: an agent reports its own failed calls.
func (r *peerRouter) logRejection(conn *tls.Conn, err error) {
	if log := r.tlsInfo.HandshakeFailure; log != nil && r.current() != nil {
		log(conn, err)
	}
}

func (r *peerRouter) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	conn := peerConnOf(request)
	forAgent := strings.HasPrefix(request.URL.Path, AgentPrefix)
	conn.setForEtcd(!forAgent)
	switch {
	case request.TLS == nil && (!conn.socket.plain || forAgent && (!r.isSecured() || r.agents.TLS != nil)):
		r.withoutTLS.ServeHTTP(w, request)
	case forAgent:
		r.agents.Handler.ServeHTTP(w, request)
	case request.TLS != nil && !conn.socket.secure:
		http.Error(w, "etcd's peer URL here is http, not https", http.StatusBadRequest)
	default:
		r.serveEtcd(w, request, conn)
	}
}

func (r *peerRouter) serveEtcd(w http.ResponseWriter, request *http.Request, conn *peerConn) {
	if err := CheckSANs(request); err != nil {
		r.logRejection(conn.tls, err)
		panic(http.ErrAbortHandler) // etcd's own listener also hangs up without a word
	}
	r.mu.Lock()
	etcd := r.etcd
	if etcd != nil {
		etcd.requests.Add(1)
		defer etcd.requests.Done()
	}
	r.mu.Unlock()
	if etcd == nil {
		r.callers.note(request, time.Now())
		// A 403 or a 410 would tell the caller that it has been removed, and it would shut down.
		w.Header().Set(StoppedHeader, "true")
		w.Header().Set("Connection", "close")
		http.Error(w, "etcd is not running on this host", http.StatusServiceUnavailable)
		return
	}
	defer context.AfterFunc(etcd.running, func() { _ = conn.Close() })()
	etcd.handler.ServeHTTP(w, request)
}

func (r *peerRouter) current() *peerRoutes {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.etcd
}

// attach sends etcd its requests until detach, which ends those that are still open.
func (r *peerRouter) attach(etcd *peerRoutes) (detach func()) {
	running, end := context.WithCancel(context.Background())
	r.mu.Lock()
	defer r.mu.Unlock()
	etcd.running, r.etcd = running, etcd
	r.callers.forget()
	return func() {
		r.mu.Lock()
		r.etcd = nil
		r.mu.Unlock()
		end()
		// A handler that was receiving a snapshot still has a file in the data directory.
		returned := make(chan struct{})
		go func() {
			defer close(returned)
			etcd.requests.Wait()
		}()
		select {
		case <-returned:
		case <-time.After(handlerTimeout):
		}
	}
}

func (r *peerRouter) close() error {
	r.mu.Lock()
	server := r.server
	r.mu.Unlock()
	if server == nil {
		return nil
	}
	if err := server.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}
