package gateway

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

const anyPort = "127.0.0.1:0"

var quiet = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// backend greets with its one-letter name, then echoes all it got once the
// client has finished sending.
func backend(t *testing.T, name string) string {
	listener, err := net.Listen("tcp", anyPort)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				_, _ = io.WriteString(conn, name)
				data, _ := io.ReadAll(conn)
				_, _ = conn.Write(data)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

// undialable fails without a packet, unlike a closed port that another test could take.
const undialable = "127.0.0.1:65536"

func open(t *testing.T, limit int, backends ...Backend) *Gateway {
	g, err := listen([]string{anyPort}, quiet, limit)
	must(t, err)
	t.Cleanup(func() { must(t, g.Close()) })
	g.SetBackends(backends)
	return g
}

// dial returns a connection and its backend's name, or "" if it was turned away.
func dial(t *testing.T, g *Gateway) (*net.TCPConn, string) {
	conn, err := net.Dial("tcp", g.Addresses()[0])
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	name, err := io.ReadAll(io.LimitReader(conn, 1))
	must(t, err)
	return conn.(*net.TCPConn), string(name)
}

func wantEcho(t *testing.T, conn *net.TCPConn) {
	t.Helper()
	sent := bytes.Repeat([]byte("0123456789"), 100_000)
	_, err := conn.Write(sent)
	must(t, err)
	must(t, conn.CloseWrite())
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("got %d of %d bytes back: %v", len(got), len(sent), err)
	}
}

func wantClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := conn.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the connection is open: %v", err)
	}
}

func TestChoiceOfBackend(t *testing.T) {
	a, b, c := backend(t, "a"), backend(t, "b"), backend(t, "c")
	for name, test := range map[string]struct {
		backends []Backend
		want     map[string]int
	}{
		"spreads over the ready": {[]Backend{ready(a), unready(b), ready(c)}, map[string]int{"a": 3, "c": 3}},
		"none is ready":          {[]Backend{unready(a), unready(b)}, map[string]int{"a": 3, "b": 3}},
		"a dial fails":           {[]Backend{ready(undialable), ready(a), unready(b)}, map[string]int{"a": 6}},
		"every ready one fails":  {[]Backend{ready(undialable), unready(b)}, map[string]int{"b": 6}},
		"one is listed twice":    {[]Backend{ready(a), ready(a), ready(b)}, map[string]int{"a": 3, "b": 3}},
		"all fail":               {[]Backend{ready(undialable)}, map[string]int{"": 6}},
		"there are none":         {nil, map[string]int{"": 6}},
	} {
		t.Run(name, func(t *testing.T) {
			g := open(t, maxConnections, test.backends...)
			got := map[string]int{}
			for range 6 {
				_, name := dial(t, g)
				got[name]++
			}
			if !maps.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestOnlyLeavingTheListEndsConnections(t *testing.T) {
	a, b := backend(t, "a"), backend(t, "b")
	g := open(t, maxConnections, ready(a))
	toA, _ := dial(t, g)
	g.SetBackends([]Backend{unready(a), ready(b)})
	toB, _ := dial(t, g)
	g.SetBackends([]Backend{unready(a)})
	wantClosed(t, toB)
	wantEcho(t, toA)
}

func TestConnectionLimit(t *testing.T) {
	g := open(t, 1, ready(backend(t, "a")))
	first, _ := dial(t, g)
	if _, name := dial(t, g); name != "" {
		t.Fatal("a connection beyond the limit was served")
	}
	// A reset must free the slot as surely as a close.
	must(t, first.SetLinger(0))
	must(t, first.Close())
	for deadline := time.Now().Add(time.Minute); len(g.slots) > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the slot was never freed")
		}
	}
	next, _ := dial(t, g)
	wantEcho(t, next)
}

func TestCloseEndsConnectionsAndFreesPorts(t *testing.T) {
	g := open(t, maxConnections, ready(backend(t, "a")))
	conn, _ := dial(t, g)
	must(t, g.Close())
	wantClosed(t, conn)

	// A Listen that fails on its second address must let go of its first.
	freed, taken := g.Addresses()[0], backend(t, "b")
	if _, err := Listen([]string{freed, taken}, quiet); err == nil || !strings.Contains(err.Error(), taken) {
		t.Fatalf("listening on a port in use: %v", err)
	}
	again, err := Listen([]string{freed}, quiet)
	must(t, err)
	must(t, again.Close())
}

func ready(address string) Backend   { return Backend{Address: address, Ready: true} }
func unready(address string) Backend { return Backend{Address: address} }
