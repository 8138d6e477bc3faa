package compat

import (
	"net/http"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestProxyDefect07GroupGrantsDoNotReachLocalUsers(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	b.netmaster.add("networks", "blue:n1", "")
	b.grant("alice", false, "ops", "blue")
	b.grant("alice", false, "admin", "")
	alice := b.user("alice")
	b.get(http.StatusForbidden, alice, usersRoute)
	b.get(http.StatusForbidden, alice, networksRoute+"blue:n1/")

	b.Expect(http.StatusNoContent, b.admin, http.MethodDelete, usersRoute+"alice/", "")
	if left := b.grantsOf("alice"); len(left) != 2 {
		t.Fatalf("the user took the group's grants with it, and left %+v", left)
	}
}

func TestProxyDefect08AStoreErrorStopsTheRequest(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	b.netmaster.add("networks", "blue:n1", "")
	alice := b.user("alice", "blue")
	for allowed := range int64(10) {
		b.link.breakAfter(allowed)
		reply := b.Do(alice, http.MethodDelete, networksRoute+"blue:n1/", "")
		if reply.Status == http.StatusOK && allowed > 0 {
			return
		}
		if asked := b.netmaster.asked(); reply.Status != http.StatusServiceUnavailable || len(asked) > 0 {
			t.Fatalf("with the store gone after %d requests, the reply was %s and netmaster got %q", allowed, reply, asked)
		}
	}
	t.Fatal("the request never succeeded")
}

func TestProxyDefect09PatchKeepsDisableAndTheLastAdmin(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	alice := b.user("alice")
	b.Expect(http.StatusOK, b.admin, http.MethodPatch, usersRoute+"alice/", `{"disable":true}`)
	b.Expect(http.StatusOK, b.admin, http.MethodPatch, usersRoute+"alice/", `{"first_name":"Alice"}`)
	harness.Mentions(t, b.get(http.StatusUnauthorized, alice, networksRoute), "User account disabled")

	// A disabled admin is no stand-in.
	b.grant("alice", true, "admin", "")
	b.Expect(http.StatusBadRequest, b.admin, http.MethodPatch, usersRoute+"admin/", `{"disable":true}`)
	b.Expect(http.StatusOK, b.admin, http.MethodPatch, usersRoute+"alice/", `{"disable":false}`)
	b.Expect(http.StatusOK, b.admin, http.MethodPatch, usersRoute+"admin/", `{"disable":true}`)
	b.Expect(http.StatusBadRequest, b.Login("alice", passwordOf("alice")), http.MethodPatch, usersRoute+"alice/", `{"disable":true}`)
}

func TestProxyDefect17NoUserIsHidden(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	b.Expect(http.StatusCreated, b.admin, http.MethodPost, usersRoute, `{"username":"_build","password":"long-enough"}`)
	harness.Mentions(t, b.get(http.StatusOK, b.admin, usersRoute), `"username":"_build"`)
	b.get(http.StatusOK, b.Login("_build", "long-enough"), usersRoute+"_build/")
}

func TestProxyDefect18TheRoleFollowsTheGrants(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	b.user("alice")
	expectRole := func(want string) {
		t.Helper()
		if got := roleIn(t, b.Login("alice", passwordOf("alice"))); got != want {
			t.Fatalf("want the role %q, got %q", want, got)
		}
	}
	blue, admin := b.grant("alice", true, "ops", "blue"), b.grant("alice", true, "admin", "")
	expectRole("admin")
	b.Expect(http.StatusNoContent, b.admin, http.MethodDelete, admin, "")
	expectRole("ops")
	b.Expect(http.StatusNoContent, b.admin, http.MethodDelete, blue, "")
	expectRole("")
	if left := b.grantsOf("alice"); len(left) > 0 {
		t.Fatalf("these records are stale: %+v", left)
	}
}

func TestProxyDefect20AnAdminWithoutItsRoleIsRepaired(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	b.Stop()
	b.store.V2(http.MethodDelete, "/auth_proxy/authorizations?recursive=true", "")
	b.Start()
	if grants := b.grantsOf("admin"); len(grants) != 1 || grants[0].Role != "admin" {
		t.Fatalf("the admin has %+v", grants)
	}
}

func TestProxyDefect20ABrokenOffDeletionOrphansNoGrant(t *testing.T) {
	t.Parallel()
	b := startProxyBed(t)
	for allowed := range int64(20) {
		b.user("alice", "blue", "red")
		b.link.breakAfter(allowed)
		reply := b.Do(b.admin, http.MethodDelete, usersRoute+"alice/", "")
		b.link.mend()
		if reply.Status != http.StatusNoContent {
			// As an operator would, repeat it. It finds nothing if the user went first.
			b.Do(b.admin, http.MethodDelete, usersRoute+"alice/", "")
		}
		b.get(http.StatusNotFound, b.admin, usersRoute+"alice/")
		if left := b.grantsOf("alice"); len(left) > 0 {
			t.Fatalf("a deletion broken off after %d requests left %+v", allowed, left)
		}
		if reply.Status == http.StatusNoContent {
			return
		}
	}
	t.Fatal("the deletion never succeeded")
}
