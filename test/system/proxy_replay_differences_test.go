//go:build system && linux

package system

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/test/harness"
)

// difference is a departure from the recording, which fixes a defect of Contiv's proxy.
type difference struct {
	// defect is the number in section 9 of ../shared/contiv/proxy.md, or 0 if it is not listed there.
	defect int
	// instead turns the recorded exchange into the one that we expect.
	instead func(*replay, *exchange)
	// rejoin, if set, brings about the state that later exchanges rely on.
	rejoin func(*replay)
}

// deliberateDifferences has every exchange, by name, that does not go as recorded.
var deliberateDifferences = map[string]difference{
	"login ops": {1, refusedWith(http.StatusUnauthorized, "Invalid username/password"), func(r *replay) {
		r.patchUser("ops", `{"password":"ops","disable":false}`)
		r.tokens["ops"] = r.proxy.Login("ops", "ops")
	}},

	"ldap name is not escaped": {3, func(_ *replay, e *exchange) {
		e.LDAP = slices.Clone(e.LDAP)
		e.LDAP[1].Filter = `(&(objectClass=user)(sAMAccountName=da\2a))`
	}, nil},

	"old token survives password change": {6, refusedWith(http.StatusUnauthorized, "Invalid user"), func(r *replay) {
		r.tokens["bob"] = r.proxy.Login("bob", "bob-throwaway-2")
	}},
	"old token works for re-created user": {6, refusedWith(http.StatusUnauthorized, "Invalid user"), nil},

	"local user gets the group grant": {7, answeredWith("[]"), nil},

	"patch without disable re-enables": {9, edited(`"disable":false`, `"disable":true`), func(r *replay) {
		r.patchUser("bob", `{"disable":false}`)
		r.tokens["bob"] = r.proxy.Login("bob", "bob-throwaway") // the old one ended when he was disabled
	}},

	// A right is stored once, so there is no second record to delete.
	"duplicate grant":        {0, answeredAs("grant alice blue"), nil},
	"delete duplicate grant": {0, func(_ *replay, e *exchange) { e.Status = http.StatusNotFound }, nil},

	"ldap PATCH same flags again":               {10, answeredAs("ldap PUT skip verify"), nil},
	"ldap PATCH without start_tls turns it off": {10, answeredAs("ldap PUT skip verify"), nil},

	"local failure falls through to ldap": {11, func(_ *replay, e *exchange) { e.LDAP = nil }, nil},

	"list networks as alice":           {12, wholeObjectsOfBlue, nil},
	"list extContractsGroups as alice": {12, wholeObjectsOfBlue, nil},
	"list endpointGroups as alice":     {12, wholeObjectsOfBlue, nil},

	"tenant user GET networks/blue%3An1/": {13, answeredAs("tenant user GET networks/blue:n1/"), nil},
	"admin escaped colon":                 {13, answeredAs("tenant user GET networks/blue:n1/"), nil},
	"admin query string":                  {13, answeredAs("list networks as admin"), nil},
	"tenant user GET networks/?x=1": {13, func(r *replay, e *exchange) {
		answeredAs("list networks as alice")(r, e)
		wholeObjectsOfBlue(r, e)
	}, nil},

	// The key's tenant is judged before netmaster is asked.
	"tenant user GET networks/red:nosuch/": {14, refusedWith(http.StatusForbidden, "Insufficient privileges"), nil},
	"key and body disagree":                {14, refusedWith(http.StatusForbidden, "Insufficient privileges"), nil},

	"tenant object, netmaster down": {15, answeredAs("list, netmaster down"), nil},

	"login, store down": {16, refusedWith(http.StatusServiceUnavailable, "the data store is unavailable: …"), nil},
	"token, store down": {16, refusedWith(http.StatusServiceUnavailable, "the data store is unavailable: …"), nil},

	"list users (underscore name is hidden)": {17, func(r *replay, e *exchange) {
		edited("[", "["+r.recorded("get underscore user").Reply+",")(r, e)
	}, nil},

	"login bob: tenant grant but no role claim": {18, func(_ *replay, e *exchange) {
		e.Claims = maps.Clone(e.Claims)
		e.Claims["role"] = "ops"
	}, nil},
	"authorizations after user delete": {18, answeredAs("list authorizations after grant"), nil},
}

// withAPIHeaders is a departure of every exchange: Contiv's proxy sends some of
// its JSON errors as plain text that may be cached, and ours sends them all alike.
func (r *replay) withAPIHeaders(e exchange) exchange {
	if strings.HasPrefix(e.Reply, `{"error":`) {
		e.ReplyHeader = r.recorded("login wrong password").ReplyHeader
	}
	return e
}

// refusedWith expects an error, with no call to netmaster.
func refusedWith(status int, text string) func(*replay, *exchange) {
	return func(_ *replay, e *exchange) {
		e.Status, e.Reply, e.Upstream, e.Claims = status, `{"error":"`+text+`"}`, nil, nil
	}
}

func answeredWith(body string) func(*replay, *exchange) {
	return func(_ *replay, e *exchange) { e.Reply = body }
}

func edited(from, to string) func(*replay, *exchange) {
	return func(_ *replay, e *exchange) { e.Reply = strings.Replace(e.Reply, from, to, 1) }
}

// answeredAs expects what followed from another recorded request.
func answeredAs(name string) func(*replay, *exchange) {
	return func(r *replay, e *exchange) {
		other := r.recorded(name)
		e.Status, e.ReplyHeader, e.Reply, e.Upstream = other.Status, other.ReplyHeader, other.Reply, other.Upstream
	}
}

// wholeObjectsOfBlue expects that tenant's part of netmaster's list, byte for byte.
func wholeObjectsOfBlue(r *replay, e *exchange) {
	var objects []json.RawMessage
	harness.Must(r.t, json.Unmarshal([]byte(e.Upstream[0].Reply), &objects))
	var kept []string
	for _, object := range objects {
		if strings.Contains(string(object), `"tenantName":"blue"`) {
			kept = append(kept, string(object))
		}
	}
	e.Reply = "[" + strings.Join(kept, ",") + "]"
}

func (r *replay) patchUser(name, body string) {
	r.proxy.Expect(http.StatusOK, r.tokens["admin"], http.MethodPatch, harness.ProxyAPI+"/local_users/"+name+"/", body)
}
