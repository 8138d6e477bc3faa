//go:build system && linux

package system

import (
	"testing"
)

// gardener/etcd-backup-restore#864
func TestABlankHostThatIsCutOffNeverRestoresAlone(t *testing.T) {
	t.Parallel()
	n, url := newNetwork(t, 3), "file://"+t.TempDir()
	for _, h := range n.Hosts {
		h.Argv = append(h.Argv, "--backup", url, "--recover-after=1s")
	}
	n.Start()
	before := n.AwaitHealthy()
	n.Hosts[0].Put("key", "value")
	n.AwaitBackup()
	blank := n.Hosts[0].Kill().Wipe()
	heal := n.cutOff(blank)

	blank.Start().AwaitState("waiting", n.Hosts[1:]...)
	n.ExpectNoService(blank)
	heal()
	if after := n.AwaitHealthy(); !after.SameCluster(before) {
		t.Fatalf("%+v became %+v", before, after)
	}
	n.ExpectKey("key", "value")
}
