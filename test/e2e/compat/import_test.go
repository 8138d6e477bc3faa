package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/compat/v2api"
	"github.com/autoetcd/autoetcd/test/harness"
)

func savedKey(path, value string, index uint64) *v2api.Node {
	return &v2api.Node{Key: path, Value: &value, CreatedIndex: index, ModifiedIndex: index}
}

func savedDir(path string, index uint64, nodes ...*v2api.Node) *v2api.Node {
	return &v2api.Node{Key: path, Dir: true, Nodes: nodes, CreatedIndex: index, ModifiedIndex: index}
}

func saveTree(t *testing.T, root *v2api.Node) string {
	t.Helper()
	text, err := json.Marshal(v2api.Event{Action: "get", Node: root})
	harness.Must(t, err)
	return harness.WriteFile(t, filepath.Join(t.TempDir(), "tree.json"), string(text))
}

func importV2(t *testing.T, from string, to *harness.Host, flags ...string) harness.Result {
	t.Helper()
	return harness.Run(t, append([]string{"import-v2", "--from", from, "--to", to.ClientURL()}, flags...)...)
}

// nodeAfter returns the node in the reply to a v2 request, which is nil for an error.
func nodeAfter(t *testing.T, h *harness.Host, method, pathAndQuery string) *v2api.Node {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	reply, err := h.TryV2(ctx, method, pathAndQuery, "")
	if err != nil || reply.Status >= http.StatusInternalServerError {
		t.Fatalf("%s %s gives %v, %v", method, pathAndQuery, reply, err)
	}
	var event v2api.Event
	harness.Must(t, json.Unmarshal([]byte(reply.Body), &event))
	return event.Node
}

func TestImportTwiceUndoesNothing(t *testing.T) {
	t.Parallel()
	h := harness.StartCluster(t, 1, "--enable-v2").Hosts[0]
	many := savedDir("/many", 10)
	for i := range 500 {
		many.Nodes = append(many.Nodes, savedKey(fmt.Sprintf("/many/%03d", i), "", uint64(1000+i)))
	}
	large := strings.Repeat("v", 1<<20)
	root := savedDir("", 0, savedDir("/a", 4, savedKey("/a/x", "1", 4), savedKey("/a/y", large, 5), savedKey("/a/z", large, 6)),
		savedDir("/b", 7, savedKey("/b/x", "1", 7)), savedDir("/empty", 8), many)
	file := saveTree(t, root)
	importV2(t, file, h).Expect(0, "504 keys and 4 directories", "hidden keys", "no X-Etcd-Index")
	if !reflect.DeepEqual(nodeAfter(t, h, http.MethodGet, "/?recursive=true&quorum=true"), root) {
		t.Fatal("the tree reads back differently")
	}
	revision := h.Get("any").Header.GetRevision()
	importV2(t, file, h).Expect(0, "imported 0 keys", "508 were there")
	if again := h.Get("any").Header.GetRevision(); again != revision {
		t.Errorf("the second import wrote revisions %d to %d", revision+1, again)
	}

	if index := nodeAfter(t, h, http.MethodPut, "/a/x?value=2&prevIndex=4").ModifiedIndex; index < 1500 {
		t.Errorf("the index went back to %d", index)
	}
	nodeAfter(t, h, http.MethodDelete, "/a/y")
	nodeAfter(t, h, http.MethodDelete, "/b?recursive=true")
	nodeAfter(t, h, http.MethodPut, "/b/new?value=1")
	before := nodeAfter(t, h, http.MethodGet, "/?recursive=true")
	importV2(t, file, h, "--index", "90000").Expect(0, "they keep:\n  \"/a/x\"", "stay so:\n  \"/a/y\"\n  \"/b/x\"")
	if !reflect.DeepEqual(nodeAfter(t, h, http.MethodGet, "/?recursive=true&quorum=true"), before) {
		t.Error("the third import changed the tree")
	}

	// The removal of its sibling says nothing about a hidden key that comes later.
	importV2(t, saveTree(t, savedKey("/a/_late", "1", 3)), h).Expect(0, "imported 1 keys")
	h.Kill().Start().Get("any")
	if index := nodeAfter(t, h, http.MethodPut, "/a/_late?value=2&prevValue=1").ModifiedIndex; index <= 90000 {
		t.Errorf("the index went back to %d", index)
	}
	importV2(t, saveTree(t, savedDir("/a/x", 2, savedKey("/a/x/below", "", 2))), h).Expect(1, "clash", `"/a/x/below"`)
}

func TestImportKeepsTTLs(t *testing.T) {
	t.Parallel()
	source, target := harness.StartCluster(t, 1, "--enable-v2").Hosts[0], harness.StartCluster(t, 1, "--enable-v2").Hosts[0]
	long, short, over := savedKey("/long", "", 1), savedKey("/short", "", 2), savedDir("/over", 3, savedKey("/over/x", "", 3))
	past := time.Now().Add(-24 * time.Hour)
	long.TTL, long.Expiration, short.TTL, short.Expiration, over.Expiration = 3600, &past, 1, &past, &past
	importV2(t, saveTree(t, savedDir("", 0, long, over, short)), source).Expect(0, "2 keys", "2 had expired")
	harness.Eventually(t, "the short TTL to run out", func() error {
		if n := nodeAfter(t, source, http.MethodGet, "/short"); n != nil {
			return fmt.Errorf("it is %+v", n)
		}
		return nil
	})
	want := nodeAfter(t, source, http.MethodGet, "/long")
	if want.TTL < 3000 || want.TTL > 3600 {
		t.Errorf("a saved TTL of 3600 became %d", want.TTL)
	}

	nodeAfter(t, source, http.MethodPut, "/dir/_a%20%3F/x?value=1")
	importV2(t, source.ClientURL(), target, "--hidden", "/_typo").Expect(1, "nothing was imported", "Key not found")
	importV2(t, source.ClientURL()+"/v2/keys/", target, "--hidden", "dir/_a ?/").Expect(0, `"/": imported 1 keys`, `"/dir/_a ?": imported 1 keys`)
	if got := nodeAfter(t, target, http.MethodGet, "/long?quorum=true"); !got.Expiration.Equal(*want.Expiration) {
		t.Errorf("a live key expires at %v, not %v", got.Expiration, want.Expiration)
	}
}

// meddler makes a client's write just before an import's second transaction.
type meddler struct {
	clientv3.KV
	transactions int
	write        func()
}

func (m *meddler) Txn(ctx context.Context) clientv3.Txn {
	if m.transactions++; m.transactions == 2 {
		m.write()
	}
	return m.KV.Txn(ctx)
}

func TestImportYieldsToAClient(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, "--enable-v2")
	h, root := c.Hosts[0], savedDir("", 0)
	for i := range 300 {
		root.Nodes = append(root.Nodes, savedKey(fmt.Sprint("/", i), "old", uint64(1000+i)))
	}
	kv := &meddler{KV: c.Client(), write: func() { nodeAfter(t, h, http.MethodPut, "/150?value=new") }}
	imported, err := v2api.Import(t.Context(), kv, root, 0)
	harness.Must(t, err)
	if imported.Keys != 299 || !reflect.DeepEqual(imported.Differ, []string{"/150"}) {
		t.Errorf("imported %+v", imported)
	}
	if n := nodeAfter(t, h, http.MethodGet, "/150?quorum=true"); *n.Value != "new" || n.ModifiedIndex < 1300 {
		t.Errorf("the client's key is %q at %d", *n.Value, n.ModifiedIndex)
	}
}

func TestImportOverTLS(t *testing.T) {
	t.Parallel()
	c, caDir := harness.NewTLSCluster(t, 1, "--enable-v2")
	c.Start()
	c.AwaitHealthy()
	url, out := "https://"+harness.Loopback(c.Hosts[0].ClientPort), t.TempDir()
	harness.Run(t, "import-v2", "--from", saveTree(t, savedKey("/a", "1", 5)), "--to", url, "--ca-dir", caDir).Expect(0, "imported 1 keys")

	harness.Run(t, "pki", "issue", "--ca-dir", caDir, "--name", "app", "--out", out).Expect(0)
	args := []string{"import-v2"}
	for _, side := range []string{"--from", "--to"} {
		args = append(args, side, url, side+"-cacert", out+"/ca.crt", side+"-cert", out+"/tls.crt", side+"-key", out+"/tls.key")
	}
	harness.Run(t, args...).Expect(0, "1 were there already")
}

func TestImportExplainsMistakes(t *testing.T) {
	t.Parallel()
	h := harness.StartCluster(t, 1).Hosts[0]
	file := saveTree(t, savedDir("", 0, savedDir("/a", 1)))
	importV2(t, file, h).Expect(0, "does not show it", "--enable-v2", "recursive=true")
	importV2(t, h.ClientURL(), h).Expect(1, "--enable-v2")
	importV2(t, "127.0.0.1:2379", h).Expect(1, "http://")
	importV2(t, file, h, "--hidden", "/_a").Expect(2, "--hidden needs a URL")
	importV2(t, h.ClientURL()+"/v2/keys/a", h).Expect(2, "takes no path")
	harness.Run(t, "import-v2", "--from", file).Expect(2, "--to is missing")

	closed := harness.Loopback(harness.Ports(t, 1))
	harness.Run(t, "import-v2", "--from", file, "--to", "http://"+closed, "--timeout", "1s").Expect(1, "nothing was imported", closed)
	for from, code := range map[string]int{"http://root:hunter2@" + closed: 1, "ftp://root:hunter2@" + closed: 2} {
		if output := importV2(t, from, h).Expect(code).Output; strings.Contains(output, "hunter2") {
			t.Errorf("the password is in %q", output)
		}
	}
}
