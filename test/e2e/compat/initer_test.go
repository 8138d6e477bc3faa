package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestIniterWritesArgumentsThatStartAMember(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1)
	h, dir := c.Hosts[0], t.TempDir()
	file := filepath.Join(dir, "args")
	initer := func(env ...string) harness.Result {
		cmd := harness.Command(harness.Binary(t), "initer")
		cmd.Env = append(cmd.Env, "ETCD_INIT_ARGSFILE="+file, "ETCD_INIT_DATA_DIR="+h.Dir,
			fmt.Sprint("ETCD_INIT_LISTEN_PORT=", h.ClientPort), fmt.Sprint("ETCD_INIT_PEER_PORT=", h.PeerPort))
		cmd.Env = append(cmd.Env, env...)
		return harness.Spawn(t, "initer", cmd).Wait()
	}
	listed := "ETCD_INIT_CLUSTER=contiv_etcd1=" + h.PeerURL()

	nothingWritten := harness.Unchanged(t, dir)
	initer().Expect(2, "ETCD_INIT_CLUSTER")
	initer(listed, "ETCD_INIT_PEER_PORT=").Expect(2, "ETCD_INIT_PEER_PORT")
	initer("ETCD_INIT_CLUSTER=").Expect(1, "Could not find any of my IPs")
	initer("ETCD_INIT_CLUSTER=a=http://127.0.0.9:1").Expect(1, "Error: Could not find any of my IPs in ETCD_INIT_CLUSTER=a=http://127.0.0.9:1")
	initer(listed, "ETCD_INIT_ARGSFILE="+filepath.Join(dir, "missing", "args")).Expect(1, "ETCD_INIT_ARGSFILE")
	nothingWritten()

	if got, want := initer(listed).Expect(0).Stdout, "Using IP=127.0.0.1, NAME=contiv_etcd1.\n"; got != want {
		t.Errorf("printed %q, want %q", got, want)
	}
	line, err := os.ReadFile(file)
	harness.Must(t, err)
	h.Argv = append([]string{harness.Link(t, "etcd")}, strings.Fields(string(line))...)
	h.Start().Put("key", "value")
	if name := h.Status().Name; name != "contiv_etcd1" {
		t.Errorf("the member is called %q", name)
	}
}
