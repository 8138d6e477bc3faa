package directory

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
)

// misbehave serves one connection on loopback, from the moment that the client has spoken.
func misbehave(t *testing.T, s Settings, serve func(net.Conn)) Settings {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = conn.Read(make([]byte, 1))
		serve(conn)
		_, _ = io.Copy(io.Discard, conn)
	}()
	s.Port = listener.Addr().(*net.TCPAddr).AddrPort().Port()
	return s
}

func admitAll(string) error { return nil }

func TestSilentServerHoldsNoLogin(t *testing.T) {
	for _, more := range []string{"", `,"start_tls":true`, `,"ldaps":true`} {
		ctx, cancel := context.WithCancel(t.Context())
		s := misbehave(t, mustPut(t, more+`,"insecure_skip_verify":true`), func(net.Conn) { cancel() })
		if _, _, err := Login(ctx, s, "dana", "password", admitAll); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", more, err)
		}
	}
}

func TestBrokenServerIsAnOutage(t *testing.T) {
	for name, reply := range map[string]string{
		"a huge packet":     "\x04\x84\x7f\xff\xff\xf0",
		"an endless packet": "\x30\x80" + strings.Repeat("\x04\x83\x10\x00\x00"+strings.Repeat("x", 1<<20), 9),
		"an empty result":   "\x30\x05\x02\x01\x01\x61\x00",
		"no result":         "\x30\x03\x02\x01\x01",
		"a mistyped result": "\x30\x0c\x02\x01\x01\x61\x07\x04\x01x\x02\x00\x02\x00",
	} {
		s := misbehave(t, mustPut(t, ""), func(conn net.Conn) { _, _ = io.WriteString(conn, reply) })
		_, _, err := Login(t.Context(), s, "dana", "password", admitAll)
		if err == nil || errors.Is(err, ErrDenied) || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestImplausibleLoginsReachNoServer(t *testing.T) {
	s := misbehave(t, mustPut(t, ""), func(conn net.Conn) { _ = conn.Close() })
	long := strings.Repeat("x", maxPasswordLength+1)
	for _, login := range [][2]string{{"dana", ""}, {"dana", "\x00"}, {"", "password"}, {long, "password"}, {"dana", long}} {
		if _, _, err := Login(t.Context(), s, login[0], login[1], admitAll); !errors.Is(err, ErrDenied) {
			t.Errorf("%.20q: got %v", login, err)
		}
	}
}

func TestAncestorsAreFinite(t *testing.T) {
	parents := map[string][]string{"a": {"c"}, "b": {"c", "a"}, "c": {"a"}}
	groups, err := withAncestors([]string{"a", "b"}, func(group string) ([]string, error) { return parents[group], nil })
	if err != nil || !slices.Equal(groups, []string{"a", "b", "c"}) {
		t.Errorf("a cycle gave %v, %v", groups, err)
	}
	if _, err := withAncestors([]string{"a"}, func(group string) ([]string, error) { return []string{group + "a"}, nil }); err == nil {
		t.Error("an endless chain was accepted")
	}
}
