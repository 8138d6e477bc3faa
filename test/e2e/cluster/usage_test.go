package cluster

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestUsageNamesWhatFillsTheStore(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, "--bcrypt-cost=4", "--max-txn-ops=1000")
	h, client := c.Hosts[0], c.Client()
	// One revision with more changes than a page holds.
	var puts []clientv3.Op
	for i := range 300 {
		puts = append(puts, clientv3.OpPut(fmt.Sprintf("/app/gone/%03d", i), "1234567"))
	}
	_, err := client.Txn(t.Context()).Then(puts...).Commit()
	harness.Must(t, err)
	_, err = client.Delete(t.Context(), "/app/gone/", clientv3.WithPrefix())
	harness.Must(t, err)
	for range 3 {
		h.Put("/app/big/x", strings.Repeat("v", 9990))
	}
	h.Put("/odd\n\xff/key", "")

	type row struct {
		Prefix  string
		Keys    int
		Live    int `json:"live_bytes"`
		History int `json:"history_bytes"`
		Writes  int `json:"recent_writes"`
	}
	expect := func(want string, flags ...string) {
		t.Helper()
		var usage struct{ Largest, Hottest []row }
		harness.Must(t, json.Unmarshal([]byte(h.Admin(append([]string{"usage", "-o", "json"}, flags...)...).Expect(0).Stdout), &usage))
		if got := fmt.Sprint(usage.Largest, usage.Hottest[0].Prefix); got != want {
			t.Errorf("%q gives\n%s, want\n%s", flags, got, want)
		}
	}
	expect(`[{/app/big/ 1 10000 20000 3} {/app/gone/ 0 0 9900 600} {"/odd\n\xff/" 1 10 0 1}]/app/gone/`)
	expect(`[{/app/ 1 10000 29900 603}]/app/`, "--depth", "0", "--prefix", "/app/")
	h.Admin("usage").Expect(0, "HOTTEST", "9.8 KiB", "total of 3")

	_, err = client.Compact(t.Context(), h.Get("/app/big/x").Header.Revision, clientv3.WithCompactPhysical())
	harness.Must(t, err)
	expect(`[{/app/big/ 1 10000 0 1}]/app/big/`, "--prefix", "/app/")
	h.Admin("usage", "-o", "json").Expect(0, `"recent_compacted": true`, `"compacting": false`)

	c.EnableAuth()
	h.Admin("usage").Expect(1, "auth is on")
	h.Admin("pause").Expect(1, "auth is on")
	h.Admin("usage", "--user", c.User+":"+c.Password).Expect(0, "/app/big/")
	for _, path := range []string{"/status", "/metrics", "/usage"} {
		if _, body, err := harness.Fetch(h.StatusURL() + path); err != nil || strings.Contains(body, "/app/") {
			t.Errorf("%s names a key, or fails: %v", path, err)
		}
	}
}
