package compat

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	usersRoute    = harness.ProxyAPI + "/local_users/"
	grantsRoute   = harness.ProxyAPI + "/authorizations/"
	networksRoute = "/api/v1/networks/"
)

// proxyBed is a real proxy over a real member, in front of a model of netmaster.
type proxyBed struct {
	*harness.Proxy
	t         *testing.T
	store     *harness.Host
	link      *storeLink
	netmaster *netmaster
	// admin is the admin's token.
	admin string
}

// newProxyBed leaves the store empty and the proxy stopped.
func newProxyBed(t *testing.T) *proxyBed {
	t.Helper()
	store := harness.StartCluster(t, 1, harness.EnableV2).Hosts[0]
	b := &proxyBed{Proxy: harness.NewProxy(t, store), t: t, store: store, link: newStoreLink(t, store), netmaster: newNetmaster(t)}
	b.StoreURL, b.Netmaster = b.link.URL, b.netmaster.Listener.Addr().String()
	return b
}

func startProxyBed(t *testing.T) *proxyBed {
	t.Helper()
	return newProxyBed(t).start()
}

// start seeds the built-in users, which spares the proxy its slow hashes.
func (b *proxyBed) start() *proxyBed {
	b.t.Helper()
	b.seedBuiltIns()
	b.Start()
	b.admin = b.Login("admin", passwordOf("admin"))
	return b
}

func (b *proxyBed) seedBuiltIns() {
	b.store.SeedProxyUser("admin", passwordOf("admin"))
	b.store.SeedProxyUser("ops", passwordOf("ops"))
}

func passwordOf(name string) string { return "password-of-" + name }

// replica prepares another proxy with the same store and key.
func (b *proxyBed) replica() *harness.Proxy {
	p := harness.NewProxy(b.t, b.store)
	p.Netmaster, p.CertFile, p.KeyFile = b.Netmaster, b.CertFile, b.KeyFile
	return p
}

// user makes a user with these tenants, and returns its token.
func (b *proxyBed) user(name string, tenants ...string) string {
	b.t.Helper()
	b.store.SeedProxyUser(name, passwordOf(name))
	for _, tenant := range tenants {
		b.grant(name, true, "ops", tenant)
	}
	return b.Login(name, passwordOf(name))
}

type proxyGrant struct{ AuthzUUID, PrincipalName, Role, TenantName string }

// grant returns the route of the new record.
func (b *proxyBed) grant(principal string, local bool, role, tenant string) string {
	b.t.Helper()
	body := fmt.Sprintf(`{"principalName":%q,"local":%t,"role":%q,"tenantName":%q}`, principal, local, role, tenant)
	return grantsRoute + decode[proxyGrant](b.t, b.Expect(http.StatusCreated, b.admin, http.MethodPost, grantsRoute, body).Body).AuthzUUID + "/"
}

func (b *proxyBed) grantsOf(principal string) []proxyGrant {
	b.t.Helper()
	all := decode[[]proxyGrant](b.t, b.get(http.StatusOK, b.admin, grantsRoute))
	return slices.DeleteFunc(all, func(g proxyGrant) bool { return g.PrincipalName != principal })
}

func (b *proxyBed) get(status int, token, path string) string {
	b.t.Helper()
	return b.Expect(status, token, http.MethodGet, path, "").Body
}

func (b *proxyBed) expectLogin(status int, name, password string) {
	b.t.Helper()
	if reply := b.TryLogin(name, password); reply.Status != status {
		b.t.Fatalf("the login of %q: want %d, got %s", name, status, reply)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.500s", err, text)
	}
	return value
}

func roleIn(t *testing.T, token string) string {
	t.Helper()
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
	harness.Must(t, err)
	return decode[struct{ Role string }](t, string(payload)).Role
}

// storeLink stands between a proxy and its store, to count requests and to break off.
type storeLink struct {
	*httptest.Server
	requests atomic.Int64
	// lastAllowed, unless it is zero, is the number of the last request to get through.
	lastAllowed atomic.Int64
	// lands has the request after that one take effect, and only its answer lost.
	lands atomic.Bool
}

func newStoreLink(t *testing.T, store *harness.Host) *storeLink {
	target, err := url.Parse(store.ClientURL())
	harness.Must(t, err)
	relay, link := httputil.NewSingleHostReverseProxy(target), &storeLink{}
	relay.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // tests stop the store on purpose
	link.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if number, last := link.requests.Add(1), link.lastAllowed.Load(); last != 0 && number > last {
			if number == last+1 && link.lands.Load() {
				relay.ServeHTTP(httptest.NewRecorder(), r)
			}
			panic(http.ErrAbortHandler)
		}
		relay.ServeHTTP(w, r)
	}))
	t.Cleanup(link.Close)
	return link
}

func (l *storeLink) breakAfter(requests int64) { l.lastAllowed.Store(l.requests.Load() + requests) }

func (l *storeLink) mend() { l.lastAllowed.Store(0) }

// netmaster has the real one's routes and manners, but validates nothing, so
// that the proxy alone keeps tenants apart.
type netmaster struct {
	*httptest.Server
	frozen atomic.Bool

	mu sync.Mutex
	// objects are JSON, by "resource/key".
	objects  map[string]string
	requests []string
}

func newNetmaster(t *testing.T) *netmaster {
	n := &netmaster{objects: map[string]string{}}
	n.Server = httptest.NewServer(n)
	t.Cleanup(n.Close)
	return n
}

func (n *netmaster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if n.frozen.Load() {
		<-r.Context().Done()
		return
	}
	if r.URL.Path == "/version" {
		fmt.Fprintln(w, `{"Version":"1.2.1"}`)
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.requests = append(n.requests, r.Method+" "+r.RequestURI)

	name, inspect := strings.CutPrefix(strings.Trim(strings.TrimPrefix(r.URL.Path, "/api/v1"), "/"), "inspect/")
	object, exists := n.objects[name]
	switch _, key, _ := strings.Cut(name, "/"); {
	case key == "":
		var list []string
		for _, stored := range slices.Sorted(maps.Keys(n.objects)) {
			if strings.HasPrefix(stored, name+"/") {
				list = append(list, n.objects[stored])
			}
		}
		fmt.Fprintf(w, "[%s]\n", strings.Join(list, ","))
	case r.Method == http.MethodPost || r.Method == http.MethodPut:
		n.objects[name] = string(body)
		fmt.Fprintf(w, "%s\n", body)
	case !exists:
		http.Error(w, "not found", http.StatusInternalServerError)
	case r.Method == http.MethodDelete:
		delete(n.objects, name)
		fmt.Fprintf(w, "%q\n", key)
	case inspect:
		fmt.Fprintf(w, `{"Config":%s}`+"\n", object)
	default:
		fmt.Fprintln(w, object)
	}
}

// add stores an object of the tenant that its key names, and returns it.
func (n *netmaster) add(resource, key, moreFields string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	tenant, _, _ := strings.Cut(key, ":")
	n.objects[resource+"/"+key] = fmt.Sprintf(`{"key":%q,"tenantName":%q%s}`, key, tenant, moreFields)
	return n.objects[resource+"/"+key]
}

// swap replaces every object, and returns those that it had.
func (n *netmaster) swap(objects map[string]string) map[string]string {
	n.mu.Lock()
	defer n.mu.Unlock()
	had := n.objects
	n.objects = maps.Clone(objects)
	return had
}

// asked returns the requests since it was last called.
func (n *netmaster) asked() (requests []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	requests, n.requests = n.requests, nil
	return requests
}
