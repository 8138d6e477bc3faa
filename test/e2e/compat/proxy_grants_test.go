package compat

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/autoetcd/autoetcd/test/harness"
)

// seedGrant stores a record as Contiv's proxy does, and returns its route.
func (b *proxyBed) seedGrant(user, claim, role string) string {
	id := uuid.NewString()
	record := fmt.Sprintf(`{"id":%q,"uuid":%q,"principalName":%q,"local":true,"claimKey":%q,"claimValue":%q}`, uuid.NewString(), id, user, claim, role)
	b.store.V2(http.MethodPut, "/auth_proxy/authorizations/"+id, "value="+url.QueryEscape(record))
	return grantsRoute + id + "/"
}

func TestProxyStoresARightOnce(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	b.netmaster.add("networks", "blue:n1", "")
	alice := b.user("alice")
	var group sync.WaitGroup
	for _, p := range []*harness.Proxy{b.Proxy, b.replica().Start()} {
		for range 3 {
			group.Go(func() {
				reply, err := p.Try(b.admin, http.MethodPost, grantsRoute, `{"principalName":"alice","local":true,"role":"ops","tenantName":"blue"}`)
				if reply.Status != http.StatusCreated {
					t.Errorf("a grant gave %s, %v", reply, err)
				}
			})
		}
	}
	group.Wait()
	grant := b.grant("alice", true, "ops", "blue")
	if stored := b.grantsOf("alice"); len(stored) != 2 {
		t.Fatalf("want a role and a tenant, got %+v", stored)
	}
	b.get(http.StatusOK, alice, networksRoute+"blue:n1/")
	b.Expect(http.StatusNoContent, b.admin, http.MethodDelete, grant, "")
	b.get(http.StatusForbidden, alice, networksRoute+"blue:n1/")
}

func TestProxyRevokesStoredCopiesToo(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	b.netmaster.add("networks", "blue:n1", "")
	b.netmaster.add("networks", "red:n1", "")
	alice, bob := b.user("alice", "red"), b.user("bob", "blue")
	for _, right := range [][2]string{{"role", "admin"}, {"tenant:blue", "ops"}} {
		named := b.seedGrant("alice", right[0], right[1])
		b.seedGrant("alice", right[0], right[1])
		b.seedGrant("alice", right[0], right[1])
		b.get(http.StatusOK, alice, networksRoute+"blue:n1/")

		b.link.breakAfter(2)
		b.Expect(http.StatusServiceUnavailable, b.admin, http.MethodDelete, named, "")
		b.link.mend()
		b.Expect(http.StatusNoContent, b.admin, http.MethodDelete, named, "")
		b.get(http.StatusForbidden, alice, networksRoute+"blue:n1/")
	}
	b.get(http.StatusOK, alice, networksRoute+"red:n1/")
	b.get(http.StatusOK, bob, networksRoute+"blue:n1/")
}

func TestProxyGivesANewUserNoEarlierGrant(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	b.seedGrant("carol", "role", "admin")
	b.seedGrant("carol", "tenant:blue", "ops")
	b.Expect(http.StatusCreated, b.admin, http.MethodPost, usersRoute, `{"username":"carol","password":"long-enough"}`)
	b.get(http.StatusForbidden, b.Login("carol", "long-enough"), usersRoute)
	if stored := b.grantsOf("carol"); len(stored) > 0 {
		t.Fatalf("the new user has %+v", stored)
	}

	// A name that is taken keeps its grants.
	b.grant("carol", true, "admin", "")
	b.Expect(http.StatusBadRequest, b.admin, http.MethodPost, usersRoute, `{"username":"carol","password":"another"}`)
	if stored := b.grantsOf("carol"); len(stored) != 1 {
		t.Fatalf("the user has %+v", stored)
	}
}

func TestProxyGrantsNothingToAMissingUser(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	b.user("alice")
	for _, name := range []string{"carol", "Alice", "alice ", "_carol"} {
		for _, role := range []string{"ops", "admin"} {
			body := fmt.Sprintf(`{"principalName":%q,"local":true,"role":%q,"tenantName":"blue"}`, name, role)
			harness.Mentions(t, b.Expect(http.StatusBadRequest, b.admin, http.MethodPost, grantsRoute, body).Body, "no local user")
		}
		if stored := b.grantsOf(name); len(stored) > 0 {
			t.Fatalf("a refusal stored %+v", stored)
		}
	}
}

func TestProxyTokensStayDeadOnceTheirUserIsEnabledAgain(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	alice, bob := b.user("alice"), b.user("bob")
	b.Expect(http.StatusOK, b.admin, http.MethodPatch, usersRoute+"alice/", `{"disable":false,"first_name":"Alice"}`)
	b.get(http.StatusOK, alice, networksRoute)
	b.Expect(http.StatusOK, b.admin, http.MethodPatch, usersRoute+"alice/", `{"disable":true}`)

	// Bob was disabled by a proxy that stores nothing but the flag.
	const bobsKey = "/auth_proxy/local_users/bob"
	disabled := strings.Replace(b.store.V2(http.MethodGet, bobsKey, "").Node.Value, `"disable":false`, `"disable":true`, 1)
	b.store.V2(http.MethodPut, bobsKey, "value="+url.QueryEscape(disabled))

	for name, token := range map[string]string{"alice": alice, "bob": bob} {
		b.Expect(http.StatusOK, b.admin, http.MethodPatch, usersRoute+name+"/", `{"disable":false}`)
		b.get(http.StatusUnauthorized, token, networksRoute)
		b.get(http.StatusOK, b.Login(name, passwordOf(name)), networksRoute)
	}
}
