//go:build system && linux

package system

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// These are the steps of docs/migrating.md for Bitnami's chart, whose etcd has auth on.
func TestASnapshotOfAnOldEtcdIsRestoredFromStandardInput(t *testing.T) {
	t.Parallel()
	old := startOldCluster(t, "3.5", 1)
	old.EnableAuth()
	snapshot := filepath.Join(t.TempDir(), "old.db")
	save := harness.Command(harness.Binary(t), "etcdctl", "--endpoints", old.Hosts[0].ClientURL(), "snapshot", "save", snapshot)
	save.Env = append(save.Env, "ETCDCTL_USER="+old.User+":"+old.Password)
	harness.Spawn(t, "save", save).Wait().Expect(0)

	c := harness.StartCluster(t, 3)
	before, h := c.AwaitHealthy(), c.Hosts[0]
	h.Admin("restore", "--backup", "-").Expect(2, "--yes")
	h.Admin("restore", "--backup", "-", "--yes").Expect(1, "standard input", "cut short")

	in, err := os.Open(snapshot)
	harness.Must(t, err)
	defer in.Close()
	restore := harness.Command(harness.Binary(t), "restore", "--backup", "-", "--yes", "--member", h.Address(), "--insecure")
	restore.Stdin = in
	harness.Spawn(t, "restore", restore).Wait().Expect(0)
	c.AwaitSuccessor(before)
	if h.Try(harness.Patience, harness.Read) == nil {
		t.Error("a read needs no password")
	}
	c.User, c.Password = old.User, old.Password
	c.ExpectKey("key", "value")
}
