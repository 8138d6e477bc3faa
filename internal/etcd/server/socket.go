package server

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
)

// keepAlivePeriod is etcd's.
const keepAlivePeriod = 30 * time.Second

// socket is one bound address. A client socket has at most one user at a time,
// and refuses connections while it has none.
type socket struct {
	role, network, address string
	// Both plain and secure are set for an address that is listed under both schemes.
	plain, secure bool
	// httpOnly marks an address in --listen-client-http-urls.
	httpOnly bool

	listener net.Listener
	// changed wakes dispatch when the socket listens again, or is closed.
	changed chan struct{}

	mu   sync.Mutex
	user *queue
	// paused means that the kernel refuses connections for us.
	paused bool
}

func (s *socket) bind(options transport.SocketOpts) (err error) {
	s.changed = make(chan struct{}, 1)
	if s.network == "unix" {
		s.listener, err = transport.NewUnixListener(s.address)
	} else {
		config := net.ListenConfig{KeepAlive: keepAlivePeriod}
		if !options.Empty() {
			config.Control = func(_, _ string, raw syscall.RawConn) error { return setReuse(raw, options) }
		}
		s.listener, err = config.Listen(context.Background(), "tcp", s.address)
	}
	return s.explain(err)
}

func (s *socket) explain(err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno // the rest of the message repeats the address
	}
	return &ListenError{Role: s.role, Address: s.address, Err: err}
}

// open makes the caller the socket's user, until it closes the listener or another user opens it.
func (s *socket) open() (net.Listener, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused {
		if err := resumeListening(s.listener.(*net.TCPListener)); err != nil {
			return nil, s.explain(err)
		}
		s.paused = false
		s.wake()
	}
	if s.user != nil {
		_ = s.user.Close()
	}
	s.user = newQueue(s.listener.Addr())
	return lease{s.user, s}, nil
}

// lease is a socket as its user sees it.
type lease struct {
	*queue
	socket *socket
}

func (l lease) Close() error {
	s := l.socket
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.user == l.queue {
		s.user = nil
		s.refuse()
	}
	return l.queue.Close()
}

// refuse has the kernel refuse connections, if it can. Load balancers and TCP health
// checks move on after a refusal, but take an accepted connection for a live member.
func (s *socket) refuse() {
	// A port that the kernel chose would be given up by the pause.
	if tcp, ok := s.listener.(*net.TCPListener); ok && !strings.HasSuffix(s.address, ":0") {
		s.paused = pauseListening(tcp) == nil
	}
}

// dispatch passes each connection to the socket's user. It takes the next only once
// the user has accepted the last, so the rest wait in the kernel's backlog.
func (s *socket) dispatch() {
	for {
		conn, err := s.listener.Accept()
		s.mu.Lock()
		user, paused := s.user, s.paused
		s.mu.Unlock()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil && paused:
			<-s.changed
		case err != nil:
			select {
			case <-s.changed:
			case <-time.After(acceptPause):
			}
		case user == nil || !user.put(conn):
			_ = conn.Close()
		}
	}
}

func (s *socket) wake() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *socket) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener == nil {
		return nil
	}
	if s.user != nil {
		_ = s.user.Close()
	}
	defer s.wake()
	if err := s.listener.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}
