//go:build system && linux

package system

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/compat/v2api"
	"github.com/autoetcd/autoetcd/test/harness"
)

// takeTTLs clears what changes with time, and returns the timed nodes as they were.
func takeTTLs(n *v2api.Node) (timed []v2api.Node) {
	if n.Expiration != nil {
		timed, n.TTL, n.Expiration = append(timed, *n), 0, nil
	}
	for _, child := range n.Nodes {
		timed = append(timed, takeTTLs(child)...)
	}
	return timed
}

func treeIn(t *testing.T, text string) *v2api.Node {
	t.Helper()
	var event v2api.Event
	if err := json.Unmarshal([]byte(text), &event); err != nil || event.Node == nil {
		t.Fatalf("no tree in %.200q: %v", text, err)
	}
	return event.Node
}

func treeAt(t *testing.T, h *harness.Host, path string) *v2api.Node {
	t.Helper()
	_, body, err := harness.Fetch(h.ClientURL() + "/v2/keys" + path + "?recursive=true&sorted=true&quorum=true")
	harness.Must(t, err)
	return treeIn(t, body)
}

func TestImportOfContivsDump(t *testing.T) {
	t.Parallel()
	file := harness.Shared(t, "contiv", "v2-dump.json")
	text, err := os.ReadFile(file)
	harness.Must(t, err)
	c := harness.StartCluster(t, 3, "--enable-v2")
	before := time.Now()
	harness.Run(t, "import-v2", "--from", file, "--to", c.Hosts[0].ClientURL()).Expect(0, "0 had expired")
	got, want, after := treeAt(t, c.Hosts[1], "/"), treeIn(t, string(text)), time.Now()
	gotTimed, wantTimed := takeTTLs(got), takeTTLs(want)
	if !reflect.DeepEqual(got, want) || len(gotTimed) != len(wantTimed) || len(wantTimed) == 0 {
		t.Fatalf("the tree reads back differently, with %d of %d timed keys", len(gotTimed), len(wantTimed))
	}
	for i, n := range wantTimed {
		if start := gotTimed[i].Expiration.Add(-time.Duration(n.TTL) * time.Second); start.Before(before) || start.After(after) {
			t.Errorf("the TTL of %s counts from %v", n.Key, start)
		}
	}
}

// Both ways from an old etcd: live into another cluster, and in place by the steps that the refusal gives.
func TestImportFromOldEtcd(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"3.3", "3.4"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			c := startOldCluster(t, version, 1)
			old, fresh := c.Hosts[0], harness.StartCluster(t, 1, "--enable-v2").Hosts[0]
			for _, put := range []string{"/app/a?value=1", "/app/a?value=%C3%A9%0A&prevValue=1", "/app/blank?value=", "/app/dir?dir=true&ttl=900", "/_lock/x?value=1"} {
				c.v2(http.MethodPut, put)
			}
			for range 100 {
				c.v2(http.MethodPut, "/churn?value=1")
			}
			c.v2(http.MethodDelete, "/churn")
			want, hidden := treeAt(t, old, "/"), treeAt(t, old, "/_lock")
			expiration := *takeTTLs(want)[0].Expiration
			file, index := saveWithHeaders(t, old.ClientURL()+"/v2/keys/?recursive=true&quorum=true")
			expectImported := func(h *harness.Host) time.Time {
				got := treeAt(t, h, "/")
				timed := takeTTLs(got)
				if !reflect.DeepEqual(got, want) || len(timed) != 1 {
					t.Fatalf("%s has another tree", h)
				}
				// A client that was watching the old etcd sees the first write.
				h.V2(http.MethodPut, "/app/next", "value=1")
				_, body, err := harness.Fetch(fmt.Sprintf("%s/v2/keys/app?wait=true&recursive=true&waitIndex=%d", h.ClientURL(), index+1))
				harness.Must(t, err)
				if n := treeIn(t, body); n.Key != "/app/next" || n.ModifiedIndex <= index {
					t.Errorf("a watch from %d gives %s", index+1, body)
				}
				return *timed[0].Expiration
			}

			harness.Run(t, "import-v2", "--from", old.ClientURL(), "--to", fresh.ClientURL(), "--hidden", "/_lock").Expect(0)
			if got := expectImported(fresh); !got.Equal(expiration) || !reflect.DeepEqual(treeAt(t, fresh, "/_lock"), hidden) {
				t.Errorf("the hidden tree differs, or the expiration %v is not %v", got, expiration)
			}

			c.end(syscall.SIGTERM, old)
			old.Flags = append(old.Flags, "--enable-v2")
			awaitReason(old.Start(), "holds v2 keys")
			_, status, err := harness.Fetch(old.StatusURL() + "/status")
			harness.Must(t, err)
			harness.Mentions(t, status, "autoetcd import-v2 --from FILE")
			old.Stop()
			c.startOld(old)
			c.v2(http.MethodDelete, "/app?recursive=true")
			c.v2(http.MethodDelete, "/_lock?recursive=true")
			old.Put("after", "deletes")
			c.end(syscall.SIGTERM, old)
			old.Start()
			c.AwaitHealthy()
			harness.Run(t, "import-v2", "--from", file, "--to", old.ClientURL()).Expect(0)
			expectImported(old)
			c.ExpectKey("key", "value")
		})
	}
}

// saveWithHeaders does as `curl -i`, and also returns the store's index.
func saveWithHeaders(t *testing.T, url string) (file string, index uint64) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	harness.Must(t, err)
	response, err := http.DefaultClient.Do(request)
	harness.Must(t, err)
	defer response.Body.Close()
	response.TransferEncoding = nil
	text, err := httputil.DumpResponse(response, true)
	harness.Must(t, err)
	index, err = strconv.ParseUint(response.Header.Get("X-Etcd-Index"), 10, 64)
	harness.Must(t, err)
	return harness.WriteFile(t, filepath.Join(t.TempDir(), "reply"), string(text)), index
}
