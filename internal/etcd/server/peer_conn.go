package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"
)

// peerConn is a connection to the peer port, beneath any TLS.
type peerConn struct {
	peekedConn
	socket *socket
	tls    *tls.Conn
	// checkSANs is cleared once the check has passed, since it may take DNS lookups.
	checkSANs bool
	// forEtcd means that the latest request was for etcd. Raft needs a dead link to
	// fail within seconds, so each read and write then gets a deadline of its own.
	forEtcd atomic.Bool
}

func (c *peerConn) setForEtcd(forEtcd bool) {
	if c.forEtcd.Swap(forEtcd) && !forEtcd {
		_ = c.SetDeadline(time.Now().Add(agentTimeout))
	}
}

func (c *peerConn) Read(p []byte) (int, error) {
	if c.forEtcd.Load() {
		_ = c.SetReadDeadline(time.Now().Add(rafthttp.ConnReadTimeout))
	}
	return c.peekedConn.Read(p)
}

func (c *peerConn) Write(p []byte) (int, error) {
	if c.forEtcd.Load() {
		_ = c.SetWriteDeadline(time.Now().Add(rafthttp.ConnWriteTimeout))
	}
	return c.Conn.Write(p)
}

type peerConnKey struct{}

func withPeerConn(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, peerConnKey{}, conn)
}

func peerConnOf(request *http.Request) *peerConn {
	return request.Context().Value(peerConnKey{}).(*peerConn)
}
