//go:build system && linux

package system

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// npm's etcd3 stands for the clients that do not retry as clientv3 does.
func TestAnotherGRPCClientKeepsWhatItHoldsThroughUpkeep(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.SmallQuota, harness.Unhurried)
	hold := func() (verify func()) {
		cmd := harness.Command(append([]string{"node", filepath.Join(harness.Root(t), "test/system/testdata/etcd3-client.js")}, c.ClientAddresses()...)...)
		cmd.Env = append(cmd.Env, "NODE_PATH="+filepath.Join(cmp.Or(os.Getenv("AUTOETCD_TOOLS"), "/var/tmp/autoetcd-tools"), "npm", "node_modules"))
		input, err := cmd.StdinPipe()
		harness.Must(t, err)
		client := harness.Spawn(t, "etcd3", cmd)
		client.AwaitLog("holding")
		return func() {
			t.Helper()
			_ = input.Close() // the exit status says more
			client.Wait().Expect(0, "event: no more; leased: yes; locks: 1")
		}
	}

	verify := hold()
	c.MakeWaste()
	c.AwaitDefrag()
	verify()

	verify = hold()
	for _, h := range c.Hosts {
		h.Stop().Start()
		c.AwaitHealthy()
	}
	verify()
}
