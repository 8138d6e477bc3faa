package compat

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

// testdata/v1.tar.zst is as version 1 wrote it, and must never be written again: the data
// directory of one restored member, with v2 keys and proxy users, and a TLS key that guards nothing else.
func TestVersion1StillOpens(t *testing.T) {
	t.Parallel()
	sample := unpack(t, "testdata/v1.tar.zst")
	c := harness.NewCluster(t, 1, harness.EnableV2, "--name=sample")
	h := c.Hosts[0]
	h.Dir = filepath.Join(sample, "data")
	h.Start()

	if got := c.AwaitHealthy(); got.ClusterID != "71626467477f5f00" || got.Lineage != "7c8adaecaf6847d8" || got.Generation != 2 {
		t.Errorf("the record reads as %+v", got)
	}
	if s := h.Status(); len(s.SetAside) != 1 || s.SetAside[0].Reason != "newer data took its place" || !strings.HasPrefix(s.Decisions[0].Action, "promise to found") {
		t.Errorf("the side files read as %+v and %+v", s.SetAside, s.Decisions)
	}
	expectSampleV3(t, h)
	expectSampleV2(t, h)

	netmaster, proxy := newNetmaster(t), harness.NewProxy(t, h)
	blue := netmaster.add("networks", "blue:n", "")
	netmaster.add("networks", "red:n", "")
	proxy.Netmaster, proxy.CertFile, proxy.KeyFile = netmaster.Listener.Addr().String(), filepath.Join(sample, "proxy.crt"), filepath.Join(sample, "proxy.key")
	proxy.Start()
	users := proxy.Expect(http.StatusOK, proxy.Login("admin", passwordOf("admin")), http.MethodGet, usersRoute, "")
	harness.Mentions(t, users.Body, `"ann"`, `"_bob"`, `"ops"`)
	if got := proxy.Expect(http.StatusOK, proxy.Login("ann", passwordOf("ann")), http.MethodGet, networksRoute, ""); strings.TrimSpace(got.Body) != "["+blue+"]" {
		t.Errorf("the user with a grant of blue sees %s", got.Body)
	}
}

func expectSampleV3(t *testing.T, h *harness.Host) {
	if kv := h.Get("a").Kvs[0]; string(kv.Value) != "2" || kv.CreateRevision != 3 || kv.ModRevision != harness.RevisionLeap+5 || kv.Version != 2 {
		t.Errorf("the key reads as %v", kv)
	}
	if gone := h.Get("gone"); gone.Count != 0 {
		t.Errorf("the deleted key is back: %v", gone.Kvs)
	}
	h.Await("the lease and the user", func(ctx context.Context, client *clientv3.Client) error {
		_, leaseErr := client.KeepAliveOnce(ctx, clientv3.LeaseID(h.Get("leased").Kvs[0].Lease))
		_, userErr := client.UserGet(ctx, "ann")
		return errors.Join(leaseErr, userErr)
	})
}

func expectSampleV2(t *testing.T, h *harness.Host) {
	for key, want := range map[string]harness.V2Node{
		"/dir/key":                        {Value: "two\nlines", CreatedIndex: 1000000007},
		"/dir/_hidden":                    {Value: "h", CreatedIndex: 1000000008},
		"/dir/empty":                      {Dir: true, CreatedIndex: 1000000009},
		"/dir/queue/00000000001000000010": {Value: "first", CreatedIndex: 1000000010},
		"/dir/ttl":                        {Value: "t", CreatedIndex: 1000000011, TTL: 1},
	} {
		got := h.V2(http.MethodGet, key, "").Node
		if got.Value != want.Value || got.Dir != want.Dir || got.CreatedIndex != want.CreatedIndex || min(got.TTL, 1) != want.TTL {
			t.Errorf("%s reads as %+v", key, got)
		}
	}
}

func unpack(t *testing.T, path string) string {
	t.Helper()
	file, err := os.Open(path)
	harness.Must(t, err)
	defer file.Close()
	plain, err := zstd.NewReader(file)
	harness.Must(t, err)
	defer plain.Close()

	dir, archive := t.TempDir(), tar.NewReader(plain)
	for header, err := archive.Next(); !errors.Is(err, io.EOF); header, err = archive.Next() {
		harness.Must(t, err)
		target := filepath.Join(dir, header.Name)
		if header.Typeflag == tar.TypeDir {
			harness.Must(t, os.Mkdir(target, 0o700))
			continue
		}
		content, err := io.ReadAll(archive)
		harness.Must(t, errors.Join(err, os.WriteFile(target, content, 0o600)))
	}
	return dir
}
