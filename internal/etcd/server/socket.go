package server

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
)

// keepAlivePeriod is etcd's.
const keepAlivePeriod = 30 * time.Second

// socket is one bound address. A client socket has at most one user at a time,
// and refuses connections once it has had none for restartTimeout.
type socket struct {
	role, network, address string
	// Both plain and secure are set for an address that is listed under both schemes.
	plain, secure bool
	// httpOnly marks an address in --listen-client-http-urls.
	httpOnly bool

	listener net.Listener
	// changed wakes dispatch when the socket listens again, or is closed.
	changed chan struct{}
	// last means that no user will follow the present one.
	last atomic.Bool

	mu   sync.Mutex
	user *queue
	// expecting is set while connections wait for the next user.
	expecting *time.Timer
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
	}
	s.expecting = nil
	s.wake()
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
		s.expectUser()
	}
	return l.queue.Close()
}

// expectUser lets connections wait through a restart of etcd. A gRPC client
// that is refused stays away for a second or more, and others fail outright.
func (s *socket) expectUser() {
	if s.last.Load() {
		s.refuse()
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(restartTimeout, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.expecting == timer {
			s.expecting = nil
			s.refuse()
			s.wake()
		}
	})
	s.expecting = timer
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
		paused := s.paused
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
		case !s.deliver(conn):
			_ = conn.Close()
		}
	}
}

// deliver reports false if there is no user, and none is expected.
func (s *socket) deliver(conn net.Conn) bool {
	for refusedBy := (*queue)(nil); ; {
		s.mu.Lock()
		user, expecting := s.user, s.expecting != nil
		s.mu.Unlock()
		switch {
		case expecting:
			<-s.changed
		case user == nil || user == refusedBy:
			return false
		case user.put(conn):
			return true
		default:
			refusedBy = user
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
	s.expecting = nil
	defer s.wake()
	if err := s.listener.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}
