package recovery

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

func snapshotFileOf(t *testing.T, h *harness.Host) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "snapshot.db")
	harness.Run(t, "etcdctl", "--endpoints", h.ClientURL(), "snapshot", "save", path).Expect(0)
	return path
}

func putUnderNewLease(t *testing.T, client *clientv3.Client, key, value string) clientv3.LeaseID {
	t.Helper()
	lease, err := client.Grant(t.Context(), 600)
	harness.Must(t, err)
	_, err = client.Put(t.Context(), key, value, clientv3.WithLease(lease.ID))
	harness.Must(t, err)
	return lease.ID
}

func TestARestoreThatTurnsAuthOffTakesAFlag(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, "--bcrypt-cost=4")
	h := c.Hosts[0]
	h.Put("key", "before auth")
	_, err := c.Client().UserAdd(t.Context(), "dismissed", "password")
	harness.Must(t, err)
	path := snapshotFileOf(t, h)
	_, err = c.Client().UserDelete(t.Context(), "dismissed")
	harness.Must(t, err)
	c.AddLeaseAndUser()
	h.Put("key", "with auth")

	restore := func(flags ...string) harness.Result {
		return h.Admin(append([]string{"restore", "--backup", path, "--user", c.User + ":" + c.Password}, flags...)...)
	}
	effects := []string{"auth is turned OFF", `users that appear: "dismissed"`, `users that go: "reader", "root"`, `roles that go: "reads-public"`}
	restore("--dry-run", "--allow-auth-off").Expect(0, effects...)
	restore("--yes").Expect(1, "--allow-auth-off")
	c.ExpectKey("key", "with auth")
	h.Await("still have auth on", func(ctx context.Context, client *clientv3.Client) error {
		status, err := client.AuthStatus(ctx)
		if err == nil && !status.Enabled {
			t.Fatal("a refused restore turned auth off")
		}
		return err
	})

	restore("--yes", "--allow-auth-off").Expect(0, effects...)
	c.User, c.Password = "", ""
	c.ExpectKey("key", "before auth")
}

func TestARestoreNamesPasswordsAndPermissionsThatChange(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1, "--bcrypt-cost=4")
	h := c.Hosts[0]
	c.AwaitBackup()
	c.AddLeaseAndUser()
	h.Put("key", "value")
	c.AwaitBackup()
	result, path := restoreToFile(t, url)
	result.Expect(0)
	_, err := c.Client().RoleRevokePermission(t.Context(), "reads-public", "/public/", "/public0")
	harness.Must(t, err)
	_, err = c.Client().UserChangePassword(t.Context(), "reader", "since the old one leaked")
	harness.Must(t, err)

	result = h.Admin("restore", "--backup", path, "--user", c.User+":"+c.Password, "--dry-run")
	result.Expect(0, `users whose password changes: "reader"`, `roles whose permissions change: "reads-public"`)
	if strings.Contains(result.Output, "auth is turned") || strings.Contains(result.Output, "leased keys") {
		t.Errorf("auth stays on, and the leased key keeps its holder, but:\n%s", result.Output)
	}
}

// Patroni's primary holds /leader. If the old one gets it back, there are two primaries.
func TestARestoreRevivesNoOverdueV2Lock(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 3, harness.EnableV2)
	h := c.Hosts[0]
	c.AwaitBackup()
	taken, _ := harness.TakeShortLock(h)
	harness.AwaitV2Gone(t, h, "/leader")
	h.V2(http.MethodPut, "/leader?prevExist=false", "ttl=600&value=new")
	c.AwaitBackup()

	stop := harness.ClingToLock(t, c.Hosts...)
	h.Admin("restore", "--backup", url, "--to-revision", fmt.Sprint(taken.Node.ModifiedIndex), "--yes").Expect(0)
	for _, h := range c.Hosts {
		harness.AwaitV2Gone(t, h, "/leader")
	}
	stop()
	h.V2(http.MethodPut, "/leader?prevExist=false", "ttl=600&value=new")
}

func TestARestoreCountsLeasedKeysAndCanDropThem(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, harness.EnableV2)
	h, client := c.Hosts[0], c.Client()
	h.Put("/plain", "kept")
	h.V2(http.MethodPut, "/plain", "value=kept")
	putUnderNewLease(t, client, "/steady", "same holder")
	old := putUnderNewLease(t, client, "/leader", "old")
	_, err := client.Put(t.Context(), "/members/old", "up", clientv3.WithLease(old))
	harness.Must(t, err)
	h.V2(http.MethodPut, "/leader", "ttl=600&value=old")
	path := snapshotFileOf(t, h)

	_, err = client.Revoke(t.Context(), old)
	harness.Must(t, err)
	putUnderNewLease(t, client, "/leader", "new")
	h.V2(http.MethodPut, "/leader", "ttl=600&value=new")
	h.Admin("restore", "--backup", path, "--dry-run").Expect(0, "1 returns and 2 change hands", "--drop-leased-keys")
	c.ExpectKey("/leader", "new")

	h.Admin("restore", "--backup", path, "--yes", "--drop-leased-keys").Expect(0)
	c.ExpectKey("/plain", "kept")
	for _, key := range []string{"/leader", "/members/old", "/steady"} {
		if kvs := h.Get(key).Kvs; len(kvs) > 0 {
			t.Errorf("%s is back: %v", key, kvs)
		}
	}
	leases, err := c.Client().Leases(t.Context())
	if harness.Must(t, err); len(leases.Leases) > 0 {
		t.Errorf("these leases are back: %v", leases.Leases)
	}
	h.ExpectV2(100, http.MethodGet, "/leader", "")
	h.V2(http.MethodGet, "/plain", "")

	// Without the flag they return, as with etcdutl.
	h.Admin("restore", "--backup", path, "--yes").Expect(0, "4 return and 0 change hands")
	c.ExpectKey("/leader", "old")
	if reply := h.V2(http.MethodGet, "/leader", ""); reply.Node.Value != "old" {
		t.Errorf("the v2 lock is %s", reply)
	}
}
