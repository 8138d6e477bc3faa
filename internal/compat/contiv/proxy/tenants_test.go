package proxy

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/accounts"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// These are all that a user of the tenant blue may ask of netmaster, as its router decodes them.
var (
	blueObject = `(` + strings.Join(tenantOwned, "|") + `)/blue(:[^/]*)?`
	blueReads  = regexp.MustCompile(`^/api/v1/(\w+|inspect/globals/global|(inspect/)?(tenants/blue|` + blueObject + `))/$`)
	blueWrites = regexp.MustCompile(`^/api/v1/` + blueObject + `/$`)
)

// FuzzTenantPath checks what reaches netmaster, whatever path and body a tenant's user sends.
func FuzzTenantPath(f *testing.F) {
	for _, path := range []string{
		"networks/", "networks/blue:n1/", "networks/red:n1/", "inspect/rules/blue%3Ap:1/?x=1", "tenants/blue/",
		"networks/blue:n1%2F..%2Fred:n1/", "networks/blue:%252F%3F/", "inspect/globals/global/",
	} {
		f.Add(path, `{"tenantName":"blue"}`)
		f.Add(path, `{"tenantName":"blue","TENANTNAME":"red"}`)
	}
	f.Fuzz(func(t *testing.T, path, body string) {
		target, err := url.ParseRequestURI(apiPrefix + "/" + path)
		if err != nil {
			t.Skip("net/http refuses it")
		}
		p := &proxy{netmaster: newNetmaster(&Options{netmaster: "netmaster.invalid"})}
		p.netmaster.client.Transport = transportFunc(func(r *http.Request) (*http.Response, error) {
			checkBlueRequest(t, r)
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"tenantName":"blue"}`))}, nil
		})
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
			c := &call{
				Request: &http.Request{Method: method, URL: target, Header: http.Header{}}, segments: apiSegments(target), body: []byte(body),
				caller: accounts.Caller{Rights: accounts.Rights{Role: accounts.RoleOps, Tenants: map[string]bool{"blue": true}}},
			}
			if p.route(c) != nil {
				_, _ = p.forward(c) // a refusal is as good as a reply
			}
		}
	})
}

func checkBlueRequest(t *testing.T, r *http.Request) {
	allowed := blueWrites
	if r.Method == http.MethodGet {
		allowed = blueReads
	}
	if received, err := url.ParseRequestURI(r.URL.RequestURI()); err != nil || !allowed.MatchString(received.Path) {
		t.Fatalf("netmaster got %s %s (%v)", r.Method, r.URL, err)
	}
	if r.Method == http.MethodPost || r.Method == http.MethodPut {
		var object struct{ TenantName string }
		if err := json.NewDecoder(r.Body).Decode(&object); err != nil || object.TenantName != "blue" {
			t.Fatalf("netmaster got a write for the tenant %q (%v)", object.TenantName, err)
		}
	}
}
