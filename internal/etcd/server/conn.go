package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"sync"
	"time"
)

// noLog is for net/http, whose messages are all about what callers did wrong.
var noLog = log.New(io.Discard, "", 0)

// queue is a listener whose connections were accepted elsewhere.
type queue struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func newQueue(address net.Addr) *queue {
	return &queue{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
}

// put waits for Accept. It reports false if the queue is closed first.
func (q *queue) put(conn net.Conn) bool {
	select {
	case q.conns <- conn:
		return true
	case <-q.closed:
		return false
	}
}

func (q *queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (q *queue) Close() error {
	q.once.Do(func() { close(q.closed) })
	return nil
}

func (q *queue) Addr() net.Addr { return q.address }

// acceptEach offers each connection to admit, in a goroutine of its own, and closes
// those that admit does not take. It returns when the listener is closed.
func acceptEach(listener net.Listener, admit func(net.Conn) bool) {
	listener = limited(listener)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		go func() {
			if !admit(conn) {
				_ = conn.Close()
			}
		}()
	}
}

// peekedConn is a connection whose first bytes were read to choose a server, and are read again by that server.
type peekedConn struct {
	net.Conn
	unread []byte
}

func (c *peekedConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	if c.unread = c.unread[n:]; len(c.unread) == 0 {
		c.unread = nil
	}
	return n, nil
}

// startsWith reads only as far as it must to tell.
func (c *peekedConn) startsWith(prefix string) (bool, error) {
	for {
		n := min(len(c.unread), len(prefix))
		if matches := string(c.unread[:n]) == prefix[:n]; !matches || n == len(prefix) {
			return matches, nil
		}
		more := make([]byte, len(prefix)-n)
		n, err := c.Conn.Read(more)
		if c.unread = append(c.unread, more[:n]...); err != nil {
			return false, err
		}
	}
}

// tlsRecord is the first byte of a TLS handshake. No HTTP request starts with it.
const tlsRecord = "\x16"

func handshake(ctx context.Context, conn *tls.Conn) error {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout)) // it fails only on a closed connection, as the handshake then does
	if err := conn.HandshakeContext(ctx); err != nil {
		return err
	}
	return conn.SetDeadline(time.Time{})
}
