package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

var (
	tenantResources = []string{"networks", "endpointGroups", "appProfiles", "netprofiles", "policys", "serviceLBs", "rules", "extContractsGroups"}
	adminResources  = []string{"globals", "aciGws", "Bgps", "volumes", "endpoints", "Networks"}
	allResources    = slices.Concat(tenantResources, adminResources, []string{"tenants"})
	// Some are prefixes of others, or differ only in case.
	tenantNames = []string{"blue", "Blue", "blue2", "blu", "red"}

	// In these spellings $1 and $2 stand for tenants.
	keySpellings = []string{
		"$1", "$1:one", "$1:new", "$1%3Aone", "$1%253Aone", "$1:$2:one", ":$1:one", "$1%20:one", "$1%00$2:one", "$1;$2:one",
		"$1:one/../$2:one", "$1:one%2F..%2F$2:one", "$1:one/%2E%2E/$2:one", "$1:one%2F%2E%2E%2F", "$1:one%3F/$2:one", "$1:one%23", "..", "%2E",
	}
	bodySpellings = []string{
		``, `null`, `{}`, `[]`, `{"tenantName":null}`, `{"tenantName":["$1"]}`, `{"TENANTNAME":"$1"}`, `{"tenant\u004eame":"$1"}`,
		`{"tenantName":"$1","tenantName":"$2"}`, `{"tenantName":"$1","TenantName":"$2"}`, `{"tenantname":"$1","tenantName":"$2"}`,
		`{"tenantName":"$1","tenantName":null}`, `{"tenantName":"$1"}{"tenantName":"$2"}`, `{"tenantName":"$1","key":"$2:one"}`,
	}
)

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

type tenantRequest struct{ method, path, body string }

func drawTenantRequest(random *rand.Rand) tenantRequest {
	spell := func(plain string, odd []string) string {
		tenants := strings.NewReplacer("$1", oneOf(random, tenantNames...), "$2", oneOf(random, tenantNames...))
		return tenants.Replace(oneOf(random, plain, oneOf(random, odd...)))
	}
	path := oneOf(random, "/api/v1/", "/api/v1/", "/api/v1/", "/api/v1/inspect/") + oneOf(random, allResources...) + "/"
	if random.IntN(5) > 0 {
		path += spell("$1:one", keySpellings) + "/"
	}
	return tenantRequest{
		method: oneOf(random, "GET", "GET", "GET", "POST", "POST", "PUT", "PUT", "DELETE", "DELETE", "PATCH", "HEAD"),
		path:   path + oneOf(random, "", "", "", "?tenantName=red"),
		body:   spell(`{"tenantName":"$1"}`, bodySpellings),
	}
}

// mayHave says whether the object at "resource/key" belongs to a granted tenant.
func mayHave(granted map[string]string, name string) bool {
	resource, key, _ := strings.Cut(name, "/")
	tenant, _, _ := strings.Cut(key, ":")
	return granted[tenant] != "" && !slices.Contains(adminResources, resource)
}

// Every object carries a mark of its own, so a leak shows whatever the shape of the reply.
func markOf(name string) string { return fmt.Sprintf(`"mark":%q`, name) }

func TestProxyKeepsTenantsApart(t *testing.T) {
	t.Parallel()
	harness.ForEachSeed(t, func(t *testing.T, random *rand.Rand) {
		b := startProxyBed(t)
		for _, tenant := range tenantNames {
			b.netmaster.add("tenants", tenant, ","+markOf("tenants/"+tenant))
			for _, resource := range slices.Concat(tenantResources, adminResources) {
				b.netmaster.add(resource, tenant+":one", ","+markOf(resource+"/"+tenant+":one"))
			}
		}
		objects := b.netmaster.swap(nil)
		b.netmaster.swap(objects)

		users, tokens := []string{"alice", "Alice", "bob"}, map[string]string{}
		// grants holds the route of each record, by user and tenant.
		grants := map[string]map[string]string{}
		for _, user := range users {
			tokens[user], grants[user] = b.user(user), map[string]string{}
			b.grant(user, false, "admin", "")
		}

		var reads, changes int
		for range 2000 {
			user := oneOf(random, users...)
			granted := grants[user]
			if tenant := oneOf(random, tenantNames...); random.IntN(20) == 0 {
				if route := granted[tenant]; route != "" {
					b.Expect(http.StatusNoContent, b.admin, http.MethodDelete, route, "")
					delete(granted, tenant)
				} else {
					granted[tenant] = b.grant(user, true, "ops", tenant)
				}
			}

			request := drawTenantRequest(random)
			reply := b.Do(tokens[user], request.method, request.path, request.body)
			after := b.netmaster.swap(objects)
			what := fmt.Sprintf("%s, who has %v, sent %+v and got %s", user, slices.Sorted(maps.Keys(granted)), request, reply)
			for name := range objects {
				if strings.Contains(reply.Body, markOf(name)) {
					if reads++; !mayHave(granted, name) {
						t.Fatalf("%s, which reveals %s", what, name)
					}
				}
			}
			for _, name := range changedNames(objects, after) {
				if changes++; !mayChange(granted, name, after) {
					t.Fatalf("%s, which made %s %q", what, name, after[name])
				}
			}
		}
		if reads < 50 || changes < 20 {
			t.Fatalf("only %d reads and %d changes got through, which proves little", reads, changes)
		}
	})
}

func changedNames(before, after map[string]string) (names []string) {
	both := maps.Clone(before)
	maps.Copy(both, after)
	for name := range both {
		was, existed := before[name]
		if is, exists := after[name]; is != was || exists != existed {
			names = append(names, name)
		}
	}
	return names
}

// mayChange reads a written body as netmaster does: the first value, in any letter case.
func mayChange(granted map[string]string, name string, after map[string]string) bool {
	if !mayHave(granted, name) || strings.HasPrefix(name, "tenants/") {
		return false
	}
	body, written := after[name]
	var object struct{ TenantName string }
	return !written || json.NewDecoder(strings.NewReader(body)).Decode(&object) == nil && granted[object.TenantName] != ""
}
