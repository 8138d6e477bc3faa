package pki

import (
	"bytes"
	"context"
	"crypto"
	"crypto/x509"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
)

const (
	// A connection used for less than settledAfter is a one-off command, which
	// should not hold up a rotation.
	settledAfter = 3 * time.Second
	// oldClientGrace bridges the gaps in which a client reconnects.
	oldClientGrace = 10 * time.Second
	forgetAfter    = 5 * time.Minute
	maxConnections = 10_000
)

// ServerOptions finds State.OldClients. That is true while a client whose
// certificate is from an older CA version has a stream open or has used one
// connection for 3 s, and for 10 s after. It is also true for the first 10 s
// with a new CA version, when nothing is known yet.
func (id *Identity) ServerOptions() []grpc.ServerOption {
	w := &id.clients
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			if w.newest.Load() != nil {
				if from, chain := callerOf(ctx); w.isOld(chain) {
					w.noteCall(from.Addr.String(), time.Now())
				}
			}
			return next(ctx, request)
		}),
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			// Every stream is tracked, since a watch outlives the CA version it began in.
			if _, chain := callerOf(stream.Context()); len(chain) > 0 {
				w.openStream(&chain)
				defer func() { w.closeStream(&chain, time.Now()) }()
			}
			return next(server, stream)
		}),
	}
}

type chain = []*x509.Certificate

func callerOf(ctx context.Context) (*peer.Peer, chain) {
	from, ok := peer.FromContext(ctx)
	if !ok {
		return nil, nil
	}
	info, _ := from.AuthInfo.(grpccredentials.TLSInfo)
	return from, info.State.PeerCertificates
}

// clientWatch notices the clients that would be shut out if only the newest
// CA version were trusted.
type clientWatch struct {
	own    crypto.PublicKey                 // this member's, with which etcd's JSON gateway calls it
	newest atomic.Pointer[x509.Certificate] // the client CA; nil while there is one CA version

	mu          sync.Mutex
	streams     map[*chain]struct{}
	connections map[string]usage // of old clients, by remote address
	oldUntil    time.Time
}

type usage struct{ first, last time.Time }

func (w *clientWatch) follow(a *Authority, now time.Time) {
	newest := a.versions[0][clientSide].cert
	if len(a.versions) == 1 {
		newest = nil
	}
	if newest.Equal(w.newest.Load()) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.connections, w.oldUntil = nil, now.Add(oldClientGrace)
	w.newest.Store(newest)
}

// isOld need not check signatures, as the handshake has. A certificate from an
// CA version that this member has yet to get counts as new, by its cross certificate.
func (w *clientWatch) isOld(c chain) bool {
	newest := w.newest.Load()
	if newest == nil || len(c) == 0 {
		return false
	}
	byNewest := func(cert *x509.Certificate) bool { return bytes.Equal(cert.RawIssuer, newest.RawSubject) }
	return !slices.ContainsFunc(c, byNewest) && !sameKey(w.own, c[0].PublicKey)
}

func (w *clientWatch) noteCall(address string, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	used, known := w.connections[address]
	if !known {
		used.first = now
	}
	used.last = now
	// With too many to follow, assume the worst.
	full := !known && len(w.connections) >= maxConnections
	if full || now.Sub(used.first) >= settledAfter {
		w.oldUntil = now.Add(oldClientGrace)
	}
	if w.connections == nil {
		w.connections = map[string]usage{}
	}
	if !full {
		w.connections[address] = used
	}
}

func (w *clientWatch) openStream(c *chain) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.streams == nil {
		w.streams = map[*chain]struct{}{}
	}
	w.streams[c] = struct{}{}
}

func (w *clientWatch) closeStream(c *chain, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.streams, c)
	if w.isOld(*c) {
		w.oldUntil = now.Add(oldClientGrace)
	}
}

func (w *clientWatch) anyOld(now time.Time) bool {
	if w.newest.Load() == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.connections, func(_ string, used usage) bool { return now.Sub(used.last) > forgetAfter })
	if now.Before(w.oldUntil) {
		return true
	}
	for c := range w.streams {
		if w.isOld(*c) {
			return true
		}
	}
	return false
}
