package compat

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestProxyDefect12FilteringKeepsEveryField(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	alice := b.user("alice", "blue")
	for _, resource := range tenantResources {
		own := b.netmaster.add(resource, "blue:one", `,"cfgdTag":"a<b","ipPool":"10.1.0.10-10.1.0.20","later":{"id":9007199254740993}`)
		b.netmaster.add(resource, "red:one", "")
		if got := b.get(http.StatusOK, alice, "/api/v1/"+resource+"/"); strings.TrimSpace(got) != "["+own+"]" {
			t.Errorf("%s: want [%s], got %s", resource, own, got)
		}
	}
}

func TestProxyDefect13QueriesAndEscapesArriveWhole(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	own := b.netmaster.add("networks", "blue:n1", "")
	for _, token := range []string{b.admin, b.user("alice", "blue")} {
		harness.Mentions(t, b.get(http.StatusOK, token, networksRoute+"blue%3An1/"), own)
		harness.Mentions(t, b.get(http.StatusOK, token, networksRoute+"?x=1%202"), own)
		if asked := b.netmaster.asked(); !slices.Contains(asked, "GET "+networksRoute+"?x=1%202") {
			t.Fatalf("netmaster got %q", asked)
		}
	}
}

func TestProxyDefect14RefusalsRevealNothing(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	b.netmaster.add("networks", "red:present", "")
	alice := b.user("alice", "blue")
	for _, request := range []string{"GET networks", "GET inspect/networks", "POST networks", "PUT networks", "DELETE networks"} {
		method, route, _ := strings.Cut(request, " ")
		present := b.Expect(http.StatusForbidden, alice, method, "/api/v1/"+route+"/red:present/", `{"tenantName":"blue"}`)
		absent := b.Expect(http.StatusForbidden, alice, method, "/api/v1/"+route+"/red:absent/", `{"tenantName":"blue"}`)
		if present.Body != absent.Body {
			t.Errorf("%s tells them apart: %s and %s", request, present, absent)
		}
	}
}

func TestProxyDefect15ANetmasterOutageIsAnswered(t *testing.T) {
	t.Parallel()
	b := newProxyBed(t)
	b.Flags = []string{"--netmaster-timeout=1"}
	alice := b.start().user("alice", "blue")
	for _, outage := range []func(){func() { b.netmaster.frozen.Store(true) }, b.netmaster.Close} {
		outage()
		if reply := b.Do(alice, http.MethodGet, networksRoute+"blue:n1/", ""); reply.Status < http.StatusInternalServerError {
			t.Fatalf("want an outage, got %s", reply)
		}
		harness.Mentions(t, b.get(http.StatusOK, "", harness.ProxyAPI+"/health/"), `"status":"unhealthy"`)
	}
}

func TestProxyDefect19AListCostsConstantStoreReads(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	alice := b.user("alice", "blue")
	readsFor := func(length int) int64 {
		for i := range length {
			b.netmaster.add("networks", fmt.Sprint("blue:n", i), "")
		}
		before := b.link.requests.Load()
		if got := len(decode[[]any](t, b.get(http.StatusOK, alice, networksRoute))); got != length {
			t.Fatalf("want %d networks, got %d", length, got)
		}
		return b.link.requests.Load() - before
	}
	if short, long := readsFor(1), readsFor(500); short != long {
		t.Fatalf("one object cost %d store reads, and 500 cost %d", short, long)
	}
}
