// Package server owns a member's peer and client ports, and runs etcd behind them.
//
// It stands in for embed.StartEtcd, which frees both ports whenever etcd stops, takes
// no routes on the peer port, and serves gRPC through net/http under TLS. Here the
// ports are bound once, and etcd may start and stop behind them many times.
// embed.Config remains the settings type. Its metrics URLs are left to the caller.
//
// The limits are in limits.go.
package server

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync"

	"go.etcd.io/etcd/server/v3/embed"
)

// Ports are the bound peer and client addresses of one member.
type Ports struct {
	// OnClient, if set before Start, is told of each client connection that has a certificate, and then of its end.
	OnClient func(chain []*x509.Certificate) (closed func())

	peerSockets, clientSockets []*socket
	peers                      peerRouter

	mu sync.Mutex
	// etcd is the one that was started last. It may have stopped since.
	etcd *Etcd
}

// ListenError is an address that cannot be bound.
type ListenError struct {
	// Role is "peer" or "client".
	Role, Address string
	Err           error
}

func (e *ListenError) Error() string {
	return fmt.Sprintf("cannot listen on the %s port %s: %v", e.Role, e.Address, e.Err)
}

func (e *ListenError) Unwrap() error { return e.Err }

// Listen binds every peer and client URL, or none. It reads no certificate.
// Peers wait until ServePeers, and clients are refused until Start or LendClients.
func Listen(config *embed.Config) (*Ports, error) {
	p := &Ports{peers: peerRouter{secured: make(chan struct{})}}
	var err error
	if p.clientSockets, err = socketsFor("client", config.ListenClientUrls, config.ListenClientHttpUrls); err != nil {
		return nil, err
	}
	if p.peerSockets, err = socketsFor("peer", config.ListenPeerUrls, nil); err != nil {
		return nil, err
	}
	for _, s := range slices.Concat(p.clientSockets, p.peerSockets) {
		if err := s.bind(config.SocketOpts); err != nil {
			return nil, errors.Join(err, p.Close())
		}
	}
	for _, s := range p.clientSockets {
		s.refuse()
		go s.dispatch()
	}
	return p, nil
}

// socketsFor returns one unbound socket for each address, however many URLs name it.
func socketsFor(role string, urls, httpURLs []url.URL) ([]*socket, error) {
	var sockets []*socket
	for n, u := range slices.Concat(urls, httpURLs) {
		network, address, httpOnly := "tcp", u.Host, n >= len(urls)
		if u.Scheme == "unix" || u.Scheme == "unixs" {
			network, address = "unix", u.Host+u.Path
		}
		i := slices.IndexFunc(sockets, func(s *socket) bool { return s.address == address })
		if i < 0 {
			i = len(sockets)
			sockets = append(sockets, &socket{role: role, network: network, address: address, httpOnly: httpOnly})
		}
		s := sockets[i]
		if s.httpOnly != httpOnly {
			return nil, fmt.Errorf("%s is in both --listen-client-urls and --listen-client-http-urls; give each its own port", address)
		}
		if u.Scheme == "https" || u.Scheme == "unixs" {
			s.secure = true
		} else {
			s.plain = true
		}
	}
	return sockets, nil
}

func anySecure(sockets []*socket) bool {
	return slices.ContainsFunc(sockets, func(s *socket) bool { return s.secure })
}

var errRunning = errors.New("etcd is already running on these ports")

// LendClients returns a listener for each TCP address in --listen-client-urls, whose
// connections are untouched *net.TCPConn. Closing it makes the address refuse clients
// again, after restartTimeout. Start takes the addresses back, and closes these listeners.
func (p *Ports) LendClients() ([]net.Listener, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.etcd.running() {
		return nil, errRunning
	}
	return openAll(slices.DeleteFunc(slices.Clone(p.clientSockets), func(s *socket) bool { return s.network != "tcp" || s.httpOnly }))
}

// ExpectNoRestart has the client port refuse connections as soon as etcd stops. Otherwise they wait a while for the next etcd.
func (p *Ports) ExpectNoRestart() {
	for _, s := range p.clientSockets {
		s.last.Store(true)
	}
}

func openAll(sockets []*socket) ([]net.Listener, error) {
	var listeners []net.Listener
	for _, s := range sockets {
		listener, err := s.open()
		if err != nil {
			closeAll(listeners)
			return nil, err
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close() // a queue's Close cannot fail
	}
}

// Close frees the ports and ends the peer connections. It does not stop etcd.
func (p *Ports) Close() error {
	var errs []error
	for _, s := range slices.Concat(p.clientSockets, p.peerSockets) {
		errs = append(errs, s.close())
	}
	return errors.Join(append(errs, p.peers.close())...)
}
