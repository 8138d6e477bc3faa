//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	longList  side = "10,000"
	shortList side = "1,000"

	listsPerRun = 10
)

var (
	byLength     = [2]side{longList, shortList}
	listLengths  = map[side]int{longList: 10000, shortList: 1000}
	filteredList = &experiment{run: measureFilteredLists}
)

// measureFilteredLists lists networks as a user who is granted half of them.
func measureFilteredLists(t *testing.T, sides [2]side) [2]figures {
	store := harness.StartCluster(t, 1, "--enable-v2").Hosts[0]
	storeURL, err := url.Parse(store.ClientURL())
	harness.Must(t, err)
	var reads atomic.Int64
	counter := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		reads.Add(1)
		r.SetURL(storeURL)
	}})
	t.Cleanup(counter.Close)

	lists := [2]string{networkList(listLengths[sides[0]]), networkList(listLengths[sides[1]])}
	var current atomic.Pointer[string]
	netmaster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, *current.Load())
	}))
	t.Cleanup(netmaster.Close)

	proxy := harness.NewProxy(t, store)
	proxy.StoreURL, proxy.Netmaster = counter.URL, netmaster.Listener.Addr().String()
	proxy.Env = []string{"NO_NETMASTER_STARTUP_CHECK=1"}
	store.SeedProxyUser("alice", "alice-password")
	proxy.Start().Expect(http.StatusCreated, proxy.Login("admin", proxy.AdminPassword), http.MethodPost,
		harness.ProxyAPI+"/authorizations/", `{"principalName":"alice","local":true,"role":"ops","tenantName":"tenant0"}`)
	token := proxy.Login("alice", "alice-password")

	results := [2]figures{{}, {}}
	for range *runs * listsPerRun {
		for i, s := range sides {
			current.Store(&lists[i])
			reads.Store(0)
			var reply harness.ProxyReply
			took := milliseconds(func() { reply = proxy.Expect(http.StatusOK, token, http.MethodGet, "/api/v1/networks/", "") })
			if got := strings.Count(reply.Body, `"networkName"`); got != listLengths[s]/2 {
				t.Fatalf("%d of %s networks came through, not half", got, s)
			}
			results[i][listTime] = append(results[i][listTime], took*1000)
			results[i][storeReads] = append(results[i][storeReads], float64(reads.Load()))
		}
	}
	return results
}

func networkList(length int) string {
	const network = `{"key":"tenant%[1]d:net%05[2]d","encap":"vxlan","gateway":"10.1.0.254","networkName":"net%05[2]d","nwType":"data",` +
		`"subnet":"10.1.0.0/24","tenantName":"tenant%[1]d","link-sets":{},"links":{"Tenant":{"type":"tenant","key":"tenant%[1]d"}}}`
	networks := make([]string, length)
	for i := range networks {
		networks[i] = fmt.Sprintf(network, i%2, i)
	}
	return "[" + strings.Join(networks, ",") + "]\n"
}
