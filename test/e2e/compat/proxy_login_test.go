package compat

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestProxyDefect01NoDefaultPasswords(t *testing.T) {
	t.Parallel()
	b := newProxyBed(t)
	b.AdminPassword = ""
	b.Start()
	b.expectLogin(http.StatusUnauthorized, "admin", "admin")
	b.expectLogin(http.StatusUnauthorized, "ops", "ops")

	file := filepath.Join(filepath.Dir(b.KeyFile), "admin-password")
	info, err := os.Stat(file)
	harness.Must(t, err)
	text, err := os.ReadFile(file)
	harness.Must(t, err)
	password := strings.TrimSpace(string(text))
	if info.Mode().Perm()&0o077 != 0 || len(password) < 16 || strings.Contains(b.Process.Log(), password) {
		t.Fatalf("the password %q, in a file of mode %s, is short, shared or logged", password, info.Mode())
	}
	harness.Mentions(t, b.get(http.StatusOK, b.Login("admin", password), usersRoute+"ops/"), `"disable":true`)
}

func TestProxyDefect01OldDefaultsGetAWarning(t *testing.T) {
	t.Parallel()
	b := newProxyBed(t)
	b.store.SeedProxyUser("admin", "admin")
	b.store.SeedProxyUser("ops", "ops")
	b.Start().Process.AwaitLog("default password")
}

func TestProxyDefect01LoginsAreLimited(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	// The proxy may hang up before the client has sent it all.
	padded := fmt.Sprintf(`{"username":"admin","password":%q,"padding":%q}`, passwordOf("admin"), strings.Repeat("x", 8<<20))
	if reply, err := b.Try("", http.MethodPost, harness.ProxyAPI+"/login/", padded); err == nil && reply.Status != http.StatusRequestEntityTooLarge {
		t.Fatalf("a body of 8 MiB gave %s", reply)
	}

	// Failures are forgotten with time, so a slow machine gets a few more than ten.
	for guesses := 0; b.TryLogin("admin", "guess").Status != http.StatusTooManyRequests; guesses++ {
		if guesses == 30 {
			t.Fatal("30 guesses were not throttled")
		}
	}

	elsewhere, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skip("there is no second loopback address for the admin:", err)
	}
	harness.Must(t, elsewhere.Close())
	transport := b.Client.Transport.(*http.Transport).Clone()
	transport.DialContext = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}).DialContext
	b.Client.Transport = transport
	b.Login("admin", passwordOf("admin"))
}

func TestProxyDefect02NamesAreNotPaths(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	for _, name := range []string{"./admin", "admin/", "../local_users/admin", "admin?x", ".."} {
		b.expectLogin(http.StatusUnauthorized, name, passwordOf("admin"))
	}
	for _, name := range []string{".", "..", "a/b"} {
		b.Expect(http.StatusBadRequest, b.admin, http.MethodPost, usersRoute, fmt.Sprintf(`{"username":%q,"password":"long-enough"}`, name))
	}
}

func TestProxyDefect04ReplicasAgreeOnARandomSigningKey(t *testing.T) {
	t.Parallel()
	b := newProxyBed(t)
	b.seedBuiltIns()
	replicas := []*harness.Proxy{b.Launch(), b.replica().Launch(), b.replica().Launch()}
	var tokens []string
	for _, p := range replicas {
		tokens = append(tokens, p.AwaitReady().Login("admin", passwordOf("admin")))
	}
	for _, p := range replicas {
		for _, token := range tokens {
			p.Expect(http.StatusOK, token, http.MethodGet, usersRoute, "")
		}
	}
	const signingKey = "/auth_proxy/token_signing_key"
	if key := b.store.V2(http.MethodGet, signingKey, "").Node; key.CreatedIndex != key.ModifiedIndex {
		t.Fatalf("the signing key was overwritten: %+v", key)
	}

	b.store.V2(http.MethodDelete, signingKey, "")
	fresh := b.Login("admin", passwordOf("admin"))
	for _, p := range replicas {
		p.Expect(http.StatusBadRequest, tokens[0], http.MethodGet, usersRoute, "")
		p.Expect(http.StatusOK, fresh, http.MethodGet, usersRoute, "")
	}
}

func TestProxyDefect05LoginsOutliveTheTLSKey(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	for _, replaceKey := range []func(){func() { b.NewRSAKey() }, func() { b.NewRSAKey() }, func() { b.NewECKey() }} {
		b.Stop()
		replaceKey()
		b.get(http.StatusOK, b.Start().Login("admin", passwordOf("admin")), usersRoute)
	}
}

func TestProxyDefect06TokensEndWithTheirPassword(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	other := b.replica().Start()
	alice, bob := b.user("alice"), b.user("bob")
	other.Expect(http.StatusOK, alice, http.MethodGet, networksRoute, "")
	other.Expect(http.StatusOK, bob, http.MethodGet, networksRoute, "")

	b.Expect(http.StatusOK, alice, http.MethodPatch, usersRoute+"alice/", `{"password":"another-password"}`)
	other.Expect(http.StatusUnauthorized, alice, http.MethodGet, networksRoute, "")

	b.Expect(http.StatusNoContent, b.admin, http.MethodDelete, usersRoute+"bob/", "")
	b.Expect(http.StatusCreated, b.admin, http.MethodPost, usersRoute, fmt.Sprintf(`{"username":"bob","password":%q}`, passwordOf("bob")))
	other.Expect(http.StatusUnauthorized, bob, http.MethodGet, networksRoute, "")
}

// Load can only lengthen a login, so a lower bound is safe. No machine does bcrypt at cost 13 in 50 ms.
func TestProxyDefect11UnknownNamesCostAHash(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	start := time.Now()
	b.expectLogin(http.StatusUnauthorized, "nobody", "guess")
	if took := time.Since(start); took < 50*time.Millisecond {
		t.Fatalf("an unknown name was refused in %s", took)
	}
}

func TestProxyDefect16AStoreOutageIsAnOutage(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	b.store.Kill()
	// More attempts than the throttle allows to a wrong password.
	for range 12 {
		b.expectLogin(http.StatusServiceUnavailable, "admin", passwordOf("admin"))
	}
	b.get(http.StatusServiceUnavailable, b.admin, usersRoute)
	b.get(http.StatusServiceUnavailable, b.admin, networksRoute)

	b.store.Start().Await("serve", harness.Read)
	b.AwaitReady().Login("admin", passwordOf("admin"))
	b.get(http.StatusOK, b.admin, usersRoute)
}

func TestProxyDefect21LogsHoldNoSecrets(t *testing.T) {
	t.Parallel()
	b := newProxyBed(t)
	b.Flags = []string{"--debug"}
	alice := b.start().user("alice", "blue")
	b.get(http.StatusOK, alice, networksRoute)
	b.get(http.StatusForbidden, alice, usersRoute)
	b.get(http.StatusBadRequest, alice+"x", networksRoute)
	b.expectLogin(http.StatusUnauthorized, "alice", "mistyped-password")
	b.Expect(http.StatusOK, b.admin, http.MethodPatch, usersRoute+"alice/", `{"password":"another-password"}`)

	log := b.Stop().Process.Log()
	harness.Mentions(t, log, "audit", "alice")
	for _, secret := range []string{alice, b.admin, b.AdminPassword, passwordOf("alice"), "mistyped-password", "another-password"} {
		if strings.Contains(log, secret) {
			t.Errorf("the log holds %q", secret)
		}
	}
}
