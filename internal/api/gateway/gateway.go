// Package gateway forwards TCP connections to the members of a cluster. It never
// reads what it carries, so TLS runs end to end and it lends no identity.
//
// It carries at most 8192 connections at once and closes any beyond that. A
// backend has 2 s to accept a connection. Idle connections stay, as watches
// need; TCP keep-alive ends one whose far side is gone in about 30 s.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	maxConnections = 8192
	dialTimeout    = 2 * time.Second
	acceptPause    = 100 * time.Millisecond
	warningGap     = 10 * time.Second
)

var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 3}

// Backend is a host:port to forward to.
type Backend struct {
	Address string
	Ready   bool
	// Unreachable means that its host is frozen or off, and so cannot send its clients away.
	Unreachable bool
}

// A route is a backend and the lifetime of the connections to it.
type route struct {
	Backend
	listed context.Context
	delist context.CancelFunc
}

// Gateway is a running forwarder. Its methods are safe for concurrent use.
type Gateway struct {
	log       *slog.Logger
	listeners []net.Listener
	slots     chan struct{}
	failed    chan struct{} // signals that a backend could not be dialled
	open      context.Context
	shut      context.CancelFunc
	workers   sync.WaitGroup

	mu     sync.Mutex
	routes []route
	turn   int
	warned time.Time
}

// Listen binds every address, or none. Until SetBackends names a backend,
// connections are accepted and closed.
func Listen(addresses []string, log *slog.Logger) (*Gateway, error) {
	return listen(addresses, log, maxConnections)
}

func listen(addresses []string, log *slog.Logger, limit int) (*Gateway, error) {
	if len(addresses) == 0 {
		return nil, errors.New("the gateway has no address to listen on")
	}
	var listeners []net.Listener
	for _, address := range addresses {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			_ = serve(listeners, log, limit).Close()
			return nil, fmt.Errorf("gateway: %w", err)
		}
		listeners = append(listeners, listener)
	}
	return serve(listeners, log, limit), nil
}

// Serve is Listen for listeners that are bound already. They must yield *net.TCPConn.
func Serve(listeners []net.Listener, log *slog.Logger) *Gateway {
	return serve(listeners, log, maxConnections)
}

func serve(listeners []net.Listener, log *slog.Logger, limit int) *Gateway {
	g := &Gateway{log: log, listeners: listeners, slots: make(chan struct{}, limit), failed: make(chan struct{}, 1)}
	g.open, g.shut = context.WithCancel(context.Background())
	for _, listener := range listeners {
		g.workers.Go(func() { g.accept(listener) })
	}
	return g
}

// Addresses returns the bound addresses, in the order given to Listen.
func (g *Gateway) Addresses() []string {
	var addresses []string
	for _, listener := range g.listeners {
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// SetBackends replaces the list. Connections to a backend that left it are closed, and so are those to one that
// has become unreachable while another is ready. Those to one that is merely not ready stay.
func (g *Gateway) SetBackends(backends []Backend) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var routes []route
	for _, backend := range backends {
		if indexOf(routes, backend.Address) >= 0 {
			continue
		}
		var r route
		if i := indexOf(g.routes, backend.Address); i >= 0 {
			r = g.routes[i]
		}
		backend.Unreachable = backend.Unreachable && slices.ContainsFunc(backends, func(b Backend) bool { return b.Ready })
		if r.listed != nil && backend.Unreachable && !r.Unreachable {
			r.delist()
		}
		if r.listed == nil || r.listed.Err() != nil {
			r.listed, r.delist = context.WithCancel(g.open)
		}
		r.Backend = backend
		routes = append(routes, r)
	}
	for _, old := range g.routes {
		if indexOf(routes, old.Address) < 0 {
			old.delist()
		}
	}
	g.routes = routes
}

func indexOf(routes []route, address string) int {
	return slices.IndexFunc(routes, func(r route) bool { return r.Address == address })
}

// Close returns once the ports are free and every connection has ended.
func (g *Gateway) Close() error {
	g.shut()
	var errs []error
	for _, listener := range g.listeners {
		if err := listener.Close(); !errors.Is(err, net.ErrClosed) {
			errs = append(errs, err)
		}
	}
	g.workers.Wait()
	return errors.Join(errs...)
}

func (g *Gateway) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, most likely, which passes
			g.warn("the gateway cannot accept connections", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		select {
		case g.slots <- struct{}{}:
			g.workers.Go(func() {
				defer func() { <-g.slots }()
				g.forward(client)
			})
		default:
			g.warn("the gateway is full and is refusing connections", "limit", cap(g.slots))
			_ = client.Close()
		}
	}
}

func (g *Gateway) forward(client net.Conn) {
	defer func() { _ = client.Close() }()
	_ = client.(*net.TCPConn).SetKeepAliveConfig(keepAlive) // it fails only if the client has gone
	dialer := net.Dialer{Timeout: dialTimeout, KeepAliveConfig: keepAlive, Control: g.refuseSelf}
	var failures []error
	for _, r := range g.candidates() {
		backend, err := dialer.DialContext(r.listed, "tcp", r.Address)
		if err == nil {
			relay(r.listed, client.(*net.TCPConn), backend.(*net.TCPConn))
			return
		}
		failures = append(failures, err)
		select {
		case g.failed <- struct{}{}:
		default:
		}
	}
	switch {
	case g.open.Err() != nil:
	case len(failures) == 0:
		g.warn("the gateway knows no member to forward to yet")
	default:
		g.warn("the gateway can reach no member", "error", errors.Join(failures...))
	}
}

// refuseSelf stops a dial that would come back in. It sees the address after name lookup.
func (g *Gateway) refuseSelf(_, address string, _ syscall.RawConn) error {
	target, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return err
	}
	for _, listener := range g.listeners {
		own := listener.Addr().(*net.TCPAddr)
		if own.Port == target.Port && (own.IP.Equal(target.IP) || target.IP.IsUnspecified() || own.IP.IsUnspecified() && isLocal(target.IP)) {
			return errors.New("that is the gateway's own address; have the member advertise another")
		}
	}
	return nil
}

func isLocal(ip net.IP) bool {
	addresses, _ := net.InterfaceAddrs() // loopback is still caught without them
	return ip.IsLoopback() || slices.ContainsFunc(addresses, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// candidates lists the ready backends and then the rest, each starting one
// further along than last time.
func (g *Gateway) candidates() []route {
	g.mu.Lock()
	defer g.mu.Unlock()
	var ready, rest []route
	for _, r := range g.routes {
		if r.Ready {
			ready = append(ready, r)
		} else {
			rest = append(rest, r)
		}
	}
	g.turn++
	return append(rotate(ready, g.turn), rotate(rest, g.turn)...)
}

func rotate(routes []route, by int) []route {
	by %= max(len(routes), 1)
	return slices.Concat(routes[by:], routes[:by])
}

// warn logs sparingly, because clients retry in tight loops.
func (g *Gateway) warn(message string, args ...any) {
	g.mu.Lock()
	due := time.Since(g.warned) >= warningGap
	if due {
		g.warned = time.Now()
	}
	g.mu.Unlock()
	if due {
		g.log.Warn(message, args...)
	}
}
