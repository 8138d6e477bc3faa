package server

import (
	"net"
	"time"

	"go.etcd.io/etcd/pkg/v3/runtime"
	"golang.org/x/net/netutil"
)

// Both ports.
const (
	handshakeTimeout = 10 * time.Second
	// reservedFiles are the file descriptors that no one address may use up. etcd
	// keeps the same number for its log, its database and Raft's connections.
	reservedFiles = 150
	// maxConnections stands in for the limit on open files, where that is unknown or larger.
	maxConnections = 1 << 24
	// acceptPause follows a failed accept. The usual cause, no free descriptor, passes.
	acceptPause = 50 * time.Millisecond
)

// The peer port. Each read and write of a request for etcd also has etcd's own
// limit, from --raft-read-timeout and --raft-write-timeout.
const (
	// peerHeaderTimeout is the wait for a connection's first byte, and for a request's header.
	peerHeaderTimeout = 5 * time.Second
	maxPeerHeader     = 64 << 10
	// agentTimeout bounds an agent's request, its reply, and the pause before the next.
	// A handler that needs longer says so with an http.ResponseController.
	agentTimeout = 30 * time.Second
	// silenceGrace is how long a connection that has sent nothing outlives etcd.
	silenceGrace = 100 * time.Millisecond
	// stoppedSilenceTimeout is the wait for the first byte while etcd is stopped.
	stoppedSilenceTimeout = 2 * time.Second
	// startTimeout is how long a caller waits for the port to get its certificates.
	startTimeout = time.Second
	// handlerTimeout is how long a stop waits for etcd's peer handlers to return.
	handlerTimeout = time.Second
	// maxRaftCallers is how many senders of Raft traffic are remembered, and maxCallerURLs how much of each.
	maxRaftCallers = 64
	maxCallerURLs  = 2048
)

// The client port. A gRPC message is bounded by --max-request-bytes. As in etcd, an
// idle connection stays, and a watch or a long poll may last for ever.
const (
	// clientHeaderTimeout is the wait for a connection's first bytes, and for a request's header.
	clientHeaderTimeout = 5 * time.Minute
	maxClientHeader     = 1 << 20
	// firstRequestTimeout is how long an HTTP/2 connection may be idle before it is taken for gRPC.
	firstRequestTimeout = 10 * time.Second
	// maxSniffed is how much of an HTTP/2 connection is read to find its first request.
	maxSniffed = 2 * maxClientHeader
	// restartTimeout is how long connections wait for a stopped etcd to start again.
	restartTimeout = 3 * time.Second
	// jsonOverhead is how many times larger than --max-request-bytes a request may be as JSON.
	jsonOverhead = 16
)

// limited makes further connections wait once an address has used its share of descriptors.
func limited(listener net.Listener) net.Listener {
	files, err := runtime.FDLimit()
	if err != nil || files > maxConnections {
		files = maxConnections
	}
	return netutil.LimitListener(listener, max(int(files)-reservedFiles, int(files)/2))
}
