//go:build system && linux

package system

import (
	"os"
	"slices"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestAnUpgradeFromTheReleaseLosesNoWrite(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	c := startReleasedCluster(t, "--backup", "file://"+store)
	before := c.AwaitHealthy()
	c.Hosts[0].PutBatch("/old/")
	oldV2 := c.startV2Writer("/old")
	oldV2.verify()
	c.AwaitBackup()
	var oldBackup string
	harness.Eventually(t, "a copy of the backup", func() error { // A temporary file may go while it is copied.
		oldBackup = t.TempDir()
		return os.CopyFS(oldBackup, os.DirFS(store))
	})

	expectOneCluster := harness.WatchClusterIDs(t, c.Cluster)
	writer, v2Writer := c.StartWriter(), c.startV2Writer("/load")
	// The leader goes second, so that each version leads the other.
	leader := c.Leader()
	order := slices.Insert(c.Others(leader), 1, leader)
	for i, h := range order {
		c.upgrade(h)
		writer.AwaitProgress()
		v2Writer.awaitProgress()
		if old := order[i+1:]; len(old) > 0 {
			c.expectRequestsRefused(h, old[0], "file://"+oldBackup)
		}
	}
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	expectOneCluster()

	t.Log("a wiped member heals")
	wiped := c.Hosts[0].Kill().Wipe().Start()
	harness.ExpectRenewed(t, before, c.AwaitHealthy(), wiped)
	writer.Verify()
	v2Writer.verify()

	t.Log("the backup that both versions wrote has every write")
	c.AwaitBackup()
	c.Kill()
	c.Wipe()
	c.Start()
	c.AwaitSuccessor(before)
	writer.Verify()
	v2Writer.verify()

	t.Log("the backup that the release wrote restores")
	c.AwaitRequest(wiped.Admin("restore", "--yes", "--backup", "file://"+oldBackup).Expect(harness.Done))
	c.ExpectBatch("/old/")
	oldV2.verify()
	if later := wiped.Get(writer.Prefix(), clientv3.WithPrefix()).Count; later > 0 {
		t.Fatalf("%d keys that were written after the backup are there", later)
	}
}

// expectRequestsRefused tries recover and restore wherever the new binary has a say. It has none
// when the released command asks a released member, which takes upgraded hosts for stopped ones.
func (c releasedCluster) expectRequestsRefused(upgraded, old *harness.Host, backup string) {
	c.t.Helper()
	restore := []string{"restore", "--yes", "--backup", backup}
	upgraded.Admin(restore...).Expect(harness.Refused, "nothing was changed", "no agent", old.Address())
	upgraded.Admin("recover", "--yes").Expect(harness.Refused, "nothing was changed")
	for _, request := range [][]string{restore, {"recover", "--yes"}} {
		old.Admin(request...).Expect(harness.Refused, "nothing was changed", "upgrade")
		c.releasedAdmin(upgraded, request...).Expect(1)
	}
}

func TestHostsWipedDuringAnUpgradeCreateNoSecondCluster(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		wiped              int
		listsItself, store bool
	}{
		"one":                        {wiped: 1},
		"one that lists only itself": {wiped: 1, listsItself: true},
		"a majority with a backup":   {wiped: 2, store: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var flags []string
			if test.store {
				flags = []string{"--backup", "file://" + t.TempDir()}
			}
			c := startReleasedCluster(t, flags...)
			before := c.AwaitHealthy()
			writer := c.StartWriter()
			wiped, old := c.Hosts[:test.wiped], c.Hosts[test.wiped:]
			for _, h := range wiped {
				c.upgrade(h)
				if test.listsItself {
					h.Peers = harness.List(h)
				}
			}
			writer.Verify()

			c.Kill(wiped...)
			c.Wipe(wiped...)
			c.Start(wiped...)
			for _, h := range wiped {
				h.AwaitState("waiting")
			}
			c.ExpectNoService(wiped...)
			harness.ExpectNoData(t, wiped...)
			wiped[0].Admin("recover", "--yes").Expect(harness.Refused, "nothing was changed")
			harness.ExpectNoData(t, wiped...)

			// With a member missing each restart costs the quorum, so nothing waits for readiness.
			for _, h := range old {
				h.Argv = nil
				h.Stop().Start()
			}
			if len(wiped) > len(old) {
				c.AwaitSuccessor(before)
			} else {
				harness.ExpectRenewed(t, before, c.AwaitHealthy(), wiped...)
			}
			writer.Verify()
		})
	}
}
