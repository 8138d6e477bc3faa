//go:build system && linux

package browser

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/autoetcd/autoetcd/test/harness"
)

// faultyStore stands between the proxy and its store.
type faultyStore struct {
	// held keeps every request waiting while it is locked.
	held sync.RWMutex
	// down refuses every request, and mute drops the answer to each write once that is made.
	down, mute atomic.Bool
}

func (s *faultyStore) start(t *testing.T, store *harness.Host) (address string) {
	target, err := url.Parse(store.ClientURL())
	harness.Must(t, err)
	relay := httputil.NewSingleHostReverseProxy(target)
	relay.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.held.RLock()
		defer s.held.RUnlock()
		switch {
		case s.down.Load():
		case s.mute.Load() && r.Method != http.MethodGet:
			relay.ServeHTTP(httptest.NewRecorder(), r)
		default:
			relay.ServeHTTP(w, r)
			return
		}
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestProxyPageTellsWhatHappened(t *testing.T) {
	t.Parallel()
	host, store := harness.StartCluster(t, 1, "--enable-v2").Hosts[0], &faultyStore{}
	for _, name := range []string{"admin", "ops", "bob", "carol", "dave"} {
		host.SeedProxyUser(name, name+"-throwaway")
	}
	proxy := harness.NewProxy(t, host)
	proxy.StoreURL = store.start(t, host)
	b := openProxyTab(t, proxy.Start())
	b.logIn("admin", "admin-throwaway")
	b.await(`document.activeElement.matches("h2")`)

	b.changesOnlyWhatWasEdited()
	b.editsTheDirectory()
	b.keepsFocusAndWords()

	store.mute.Store(true)
	b.click(`[aria-label="Disable carol"]`)
	store.mute.Store(false)
	b.sees("#message", "unknown whether")
	b.await(`document.querySelector('[aria-label="Enable carol"]')`)

	b.adminSends(http.MethodDelete, "/local_users/carol/", "")
	b.click(`[aria-label="Enable carol"]`)
	b.sees("#message", "no longer there")
	b.await(`!document.querySelector("#users").innerText.includes("carol")`)

	store.down.Store(true)
	b.do(chromedp.Reload())
	b.sees("#message", "The data store is unavailable")
	b.await(`!document.body.innerText.includes("127.0.0.1")`)
	store.down.Store(false)
	b.click("#retry")
	b.sees("#users", "dave")

	// Clicks that come while an action runs are carried out after it.
	store.held.Lock()
	b.run(chromedp.Evaluate[chromedp.Void](`for (const s of ['[aria-label="Disable dave"]', '[aria-label="Disable ops"]', "#logout"]) document.querySelector(s).click()`))
	store.held.Unlock()
	b.sees("#welcome", "Log in")
	b.adminReads(http.StatusOK, "/local_users/dave/", `"disable":true`)
	b.adminReads(http.StatusOK, "/local_users/ops/", `"disable":true`)
}

// adminSends is another admin, in another tab.
func (b proxyTab) adminSends(method, path, body string) {
	b.t.Helper()
	if reply := b.proxy.Do(b.admin, method, harness.ProxyAPI+path, body); reply.Status/100 != 2 {
		b.t.Fatalf("%s %s gave %s", method, path, reply)
	}
}

func (b proxyTab) changesOnlyWhatWasEdited() {
	b.click(`[aria-label="Edit bob"]`)
	b.submit("#user", "first_name", "Robert", "last_name", "Wrong")
	b.click(`[aria-label="Edit bob"]`)
	b.adminSends(http.MethodPatch, "/local_users/bob/", `{"first_name":"Bob"}`)
	b.submit("#user", "last_name", " ")
	b.adminReads(http.StatusOK, "/local_users/bob/", `"first_name":"Bob","last_name":""`)
	b.click(`[aria-label="Edit bob"]`)
	b.submit("#user", "password", "  ")
	b.sees("#message .failure", "more than spaces")
}

func (b proxyTab) editsTheDirectory() {
	const path = "/ldap_configuration/"
	closedPort := harness.Ports(b.t, 1)
	b.adminSends(http.MethodPut, path, settingsWithCA(b.t, b.proxy, closedPort))
	b.do(chromedp.Reload())
	b.adminSends(http.MethodPatch, path, `{"base_dn":"dc=other"}`)
	b.submit("#directory", "server", "localhost")
	b.adminReads(http.StatusOK, path, `"tls_cert_issued_to":"localhost"`, `"base_dn":"dc=other"`)
	b.click("#test-directory")
	b.sees("#message .failure", "connection refused")

	b.choose("#directory", "encryption", "none")
	b.submit("#directory")
	b.adminReads(http.StatusOK, path, `"start_tls":false`, "BEGIN CERTIFICATE")
	b.choose("#directory", "encryption", "start_tls")
	b.submit("#directory", "tls_cert_issued_to", "all.test")
	b.submit("#directory", "tls_cert_issued_to", " ", "ca_certificate", " ")
	b.adminReads(http.StatusOK, path, `"tls_cert_issued_to":"localhost"}`)
	b.submit("#directory", "service_account_password", " ")
	b.sees("#message .failure", "Empty service account")
}

func (b proxyTab) keepsFocusAndWords() {
	b.do(chromedp.Focus(chromedp.CSS(`[aria-label="Disable bob"]`)), chromedp.KeyEvent(kb.Enter))
	b.await(`document.activeElement.ariaLabel === "Enable bob"`)
	b.do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter))
	b.sees("#message", "Deleted bob")
	b.await(`document.activeElement.innerText === "Local users"`)

	b.run(chromedp.EmulateViewport(320, 700))
	b.await(`innerWidth === 320 && document.documentElement.scrollWidth <= 320 && [...document.querySelectorAll("#users td:not(:last-child), td button")].every((cell) => {
		const text = document.createRange();
		text.selectNodeContents(cell);
		return text.getClientRects().length <= 1;
	})`)
	b.run(chromedp.EmulateViewport(1100, 1400))
}

// settingsWithCA borrows the proxy's certificate for a CA. Nothing connects with them until the server is changed.
func settingsWithCA(t *testing.T, proxy *harness.Proxy, port int) string {
	ca, err := os.ReadFile(proxy.CertFile)
	harness.Must(t, err)
	return fmt.Sprintf(`{"server":"old.test","port":%d,"base_dn":"dc=test","service_account_dn":"cn=reader",
		"service_account_password":"throwaway","start_tls":true,"ca_certificate":%q}`, port, ca)
}
