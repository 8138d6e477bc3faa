//go:build system && linux

package browser

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/autoetcd/autoetcd/test/harness"
)

var pageScreenshot = flag.String("page-screenshot", "", "save a picture of the proxy's page in this PNG `file`")

// markup would vanish from the page's text if it were parsed.
const markup = `<i title="x">Zoë</i> &amp;`

func TestProxyPageInChromium(t *testing.T) {
	t.Parallel()
	store := harness.StartCluster(t, 1, "--enable-v2").Hosts[0]
	for _, name := range []string{"admin", "ops", "bob"} {
		store.SeedProxyUser(name, name+"-throwaway")
	}
	b := openProxyTab(t, harness.NewProxy(t, store).Start())
	b.logIn("admin", "wrong")
	b.sees("#message", "Invalid username/password")
	b.logIn(" admin ", "admin-throwaway")
	b.sees("#users", "bob")

	b.managesUsers()
	b.managesGrants()
	b.managesTheDirectory()
	b.servesATenantUser()

	store.Stop()
	b.logIn("admin", "admin-throwaway")
	b.sees("#message", "store")
}

func (b proxyTab) managesUsers() {
	b.submit("#user", "username", "no spaces", "password", "x")
	b.sees("#message", "Invalid username")
	b.submit("#user", "username", "alice@example.test", "first_name", markup, "password", " pass wörd ")
	b.sees("#users", "alice@example.test\t"+markup+"\tenabled")
	alice := b.proxy.Login("alice@example.test", " pass wörd ")

	b.click(`[aria-label="Disable alice@example.test"]`)
	b.proxy.Expect(http.StatusUnauthorized, alice, http.MethodGet, harness.ProxyAPI+"/local_users/alice@example.test/", "")
	b.click(`[aria-label="Edit alice@example.test"]`)
	b.submit("#user", "last_name", "Smith")
	b.sees("#users", markup+" Smith\tdisabled")
	b.picture()
	b.click(`[aria-label="Delete alice@example.test"]`)
	b.sees("#message", "Deleted alice")
	b.adminReads(http.StatusNotFound, "/local_users/alice@example.test/")
}

func (b proxyTab) managesGrants() {
	b.submit("#grant", "principalName", "bob", "tenantName", "blue")
	b.sees("#grants", "bob\tlocal user\ttenant blue")
	b.choose("#grant", "kind", "group", "role", "admin")
	b.submit("#grant", "principalName", "cn="+markup)
	b.sees("#grants", "cn="+markup+"\tdirectory group\tadministrator")
	b.adminReads(http.StatusOK, "/authorizations/", `"Local":false,"Role":"admin"`, `"TenantName":"blue"`)
	b.click(`[aria-label="Revoke bob"]`)
	if grants := b.adminReads(http.StatusOK, "/authorizations/"); strings.Contains(grants, "bob") {
		b.t.Errorf("bob's grant is still in %s", grants)
	}
}

func (b proxyTab) managesTheDirectory() {
	b.choose("#directory", "schema", "openldap", "encryption", "ldaps")
	b.submit("#directory", "server", "127.0.0.1", "base_dn", "dc=test", "service_account_dn", "cn=reader", "service_account_password", "throwaway")
	b.sees("#message", "TLSCertIssuedTo must be provided")
	b.submit("#directory", "tls_cert_issued_to", "directory.test")
	b.sees("#message", "Saved")

	// A reload keeps the session, and a change of one field keeps the others.
	b.do(chromedp.Reload())
	b.submit("#directory", "port", "636")
	b.adminReads(http.StatusOK, "/ldap_configuration/", `"port":636`, `"ldaps":true`, `"schema":"openldap"`, `"tls_cert_issued_to":"directory.test"`)
	b.click("#remove-directory")
	b.adminReads(http.StatusNotFound, "/ldap_configuration/")
}

func (b proxyTab) servesATenantUser() {
	b.click("#logout")
	b.logIn("bob", "bob-throwaway")
	b.sees("main", "Only an administrator")
	b.await(`!document.querySelector("#users tr") && !document.querySelector("#user").checkVisibility()`)
	b.submit("#password", "password", "second", "again", "secnod")
	b.sees("#message", "differ")
	b.submit("#password", "again", "second")
	b.sees("#message", "Changed your password")
	b.proxy.Login("bob", "second")
	b.do(chromedp.Reload())
	b.sees("main", "Only an administrator")

	b.proxy.Expect(http.StatusOK, b.admin, http.MethodPatch, harness.ProxyAPI+"/local_users/bob/", `{"disable":true}`)
	b.do(chromedp.Reload())
	b.sees("#message", "Your session has ended")
}

// proxyTab is the proxy's page in a browser.
type proxyTab struct {
	tab
	proxy *harness.Proxy
	admin string // A token, to check the page's work through the API.
}

func openProxyTab(t *testing.T, proxy *harness.Proxy) proxyTab {
	b := proxyTab{openTab(t, proxy.URL()+"/"), proxy, proxy.Login("admin", "admin-throwaway")}
	b.do(chromedp.Navigate(b.root))
	return b
}

// do waits after each step until the page has finished what the step began.
func (b proxyTab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	for _, step := range steps {
		b.run(step)
		b.await(`document.body.ariaBusy === "false"`)
	}
}

func (b proxyTab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func formField(form, name string) chromedp.CSS {
	return chromedp.CSS(fmt.Sprintf("%s [name=%s]", form, name))
}

// choose takes pairs of a menu's name and an option's value.
func (b proxyTab) choose(form string, pairs ...string) {
	b.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		b.do(chromedp.SetValue(formField(form, pair[0]), pair[1]))
	}
}

// submit takes pairs of a field's name and the text to type over it.
func (b proxyTab) submit(form string, pairs ...string) {
	b.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		field := formField(form, pair[0])
		b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`document.querySelector(%q).value = ""`, field)), chromedp.SendKeys(field, pair[1]))
	}
	b.click(form + " button:not([type])")
}

func (b proxyTab) logIn(name, password string) {
	b.t.Helper()
	b.submit("#login", "username", name, "password", password)
}

func (b proxyTab) adminReads(status int, path string, texts ...string) string {
	b.t.Helper()
	body := b.proxy.Expect(status, b.admin, http.MethodGet, harness.ProxyAPI+path, "").Body
	harness.Mentions(b.t, body, texts...)
	return body
}

func (b proxyTab) picture() {
	if *pageScreenshot != "" {
		b.screenshot(*pageScreenshot)
	}
}
