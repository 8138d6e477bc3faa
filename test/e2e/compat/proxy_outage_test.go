package compat

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// The store is lost at each request of each change in turn, once before that request takes effect and once after.
func TestProxyMakesAChangeWhollyOrNotAtAll(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	b.netmaster.add("networks", "blue:n1", "")
	b.netmaster.add("networks", "red:n1", "")
	for change, want := range map[string]string{"grant": "200 200", "revoke": "403 403", "disable": "401 401", "delete": "401 401"} {
		for _, lands := range []bool{false, true} {
			for allowed, done := int64(1), false; !done; allowed++ {
				name := fmt.Sprintf("%s-%t-%d", change, lands, allowed)
				token := b.user(name)
				blue := b.grant(name, true, "ops", "blue")
				rights := func() string {
					return fmt.Sprint(b.Do(token, http.MethodGet, networksRoute+"blue:n1/", "").Status, b.Do(token, http.MethodGet, networksRoute+"red:n1/", "").Status)
				}
				request := map[string][3]string{
					"grant":   {http.MethodPost, grantsRoute, `{"principalName":"` + name + `","local":true,"role":"ops","tenantName":"red"}`},
					"revoke":  {http.MethodDelete, blue},
					"disable": {http.MethodPatch, usersRoute + name + "/", `{"disable":true}`},
					"delete":  {http.MethodDelete, usersRoute + name + "/"},
				}[change]

				b.link.lands.Store(lands)
				b.link.breakAfter(allowed)
				reply := b.Do(b.admin, request[0], request[1], request[2])
				done = b.link.requests.Load() <= b.link.lastAllowed.Load()
				b.link.mend()
				expected := want
				if reply.Status/100 != 2 {
					harness.Mentions(t, reply.String(), "503", "unknown whether")
					if !lands {
						expected = "200 403"
					}
				}
				if got := rights(); got != expected || strings.Contains(reply.Body, "127.0.0.1") {
					t.Fatalf("%s: the reply is %s, and the user's requests get %s, not %s", name, reply, got, expected)
				}
			}
		}
	}
}

func TestProxyCallsAnUnconfirmedPasswordUnknown(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	b.user("alice")
	b.link.lands.Store(true)
	b.link.breakAfter(1)
	harness.Mentions(t, b.Expect(http.StatusServiceUnavailable, b.admin, http.MethodPatch, usersRoute+"alice/", `{"password":"second"}`).Body, "unknown whether")
	for _, reply := range []harness.ProxyReply{b.TryLogin("alice", "second"), b.Do("", http.MethodGet, "/readyz", "")} {
		if reply.Status != http.StatusServiceUnavailable || strings.Contains(reply.Body, "127.0.0.1") || strings.Contains(reply.Body, "unknown") {
			t.Errorf("before a login, the outage reads %s", reply)
		}
	}
	b.link.mend()
	b.Login("alice", "second")
}

func TestProxyClearsANameAndRefusesABlankPassword(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	patch := func(status int, body string) string {
		return b.Expect(status, b.admin, http.MethodPatch, usersRoute+"ops/", body).Body
	}
	patch(http.StatusOK, `{"first_name":"A","last_name":"B"}`)
	harness.Mentions(t, patch(http.StatusOK, `{"first_name":"","last_name":"","clear":["last_name"]}`), `"first_name":"A","last_name":""`)
	patch(http.StatusBadRequest, `{"password":"  "}`)
	patch(http.StatusBadRequest, `{"clear":["password"]}`)
}

func TestProxyUsesANetmasterThatAnswers(t *testing.T) {
	t.Parallel()
	b := newProxyBed(t)
	second := newNetmaster(t)
	second.add("networks", "blue:second", "")
	b.Netmaster = harness.Loopback(harness.Ports(t, 1)) + ", " + b.Netmaster + "," + second.Listener.Addr().String()
	b.start()
	b.get(http.StatusOK, b.admin, networksRoute)
	b.netmaster.Close()
	harness.Mentions(t, b.get(http.StatusOK, b.admin, networksRoute), "blue:second")
}

func TestProxyTakesTheFirstPasswordAsTyped(t *testing.T) {
	t.Parallel()
	b := newProxyBed(t)
	b.AdminPassword = ""
	file := harness.WriteFile(t, filepath.Join(filepath.Dir(b.KeyFile), "admin-password"), "secret \n")
	b.Launch().Process.AwaitLog("begins or ends with a space")
	const keyNotFound = 100
	b.store.ExpectV2(keyNotFound, http.MethodGet, "/auth_proxy/local_users/admin", "")

	utf16 := []byte{0xff, 0xfe}
	for _, letter := range []byte("secret\r\n  \r\n") {
		utf16 = append(utf16, letter, 0)
	}
	b.Stop()
	harness.WriteFile(t, file, string(utf16))
	b.Start().Login("admin", "secret")
}
