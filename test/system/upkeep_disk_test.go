//go:build system && linux

package system

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// startWithOneSmallDisk starts three members. The last to join has a disk that can be filled.
func startWithOneSmallDisk(t *testing.T) (c *harness.Cluster, h *harness.Host, disk string) {
	t.Helper()
	disk = smallDisk(t, "300m")
	c = harness.NewCluster(t, 3, harness.SmallQuota, harness.Unhurried)
	h = c.Hosts[2]
	h.Dir = filepath.Join(disk, "data")
	c.Start()
	c.AwaitHealthy()
	return c, h, disk
}

// etcd-io/etcd#18810
func TestDefragWaitsForRoomOnTheDisk(t *testing.T) {
	t.Parallel()
	c, h, disk := startWithOneSmallDisk(t)
	writer := c.StartPatientWriter()
	free := fillDisk(t, disk, 40<<20)
	c.MakeWaste()
	c.AwaitDefrag(c.Others(h)...)
	if decision, ok := harness.Decided(h.AwaitWarning("defrag of "+h.Address(), "free space"), "defragment"); ok {
		t.Fatalf("%s decided %+v", h, decision)
	}

	free()
	c.AwaitDefrag(h)
	writer.VerifyNoneFailed()
}

func TestAFullDiskCostsNoData(t *testing.T) {
	t.Parallel()
	c, h, disk := startWithOneSmallDisk(t)
	before := c.AwaitHealthy()
	writer := c.StartWriter()
	free := fillDisk(t, disk, 0)
	putMegabytes(c.Hosts[0], 8)
	h.Process.AwaitLog("no space left")
	for _, asked := range []*harness.Host{h, c.Hosts[0]} {
		awaitCause(t, asked, h, "disk-full")
		asked.AwaitStatus("name the disk", func(s status.Status) bool {
			return strings.Contains(s.Reason, h.Address()) && strings.Contains(s.Reason, "full") && strings.Contains(s.Next, "make room")
		})
	}
	writer.AwaitProgress()
	harness.Throughout(t, 5*time.Second, "the member to stay", func() error {
		for _, m := range c.Hosts[0].Members().Members {
			if fmt.Sprintf("%x", m.ID) == before.Voters[h] {
				return nil
			}
		}
		return fmt.Errorf("member %s is gone", before.Voters[h])
	})

	free()
	if after := c.AwaitHealthy(); !after.Equal(before) {
		t.Fatalf("a full disk changed %+v to %+v", before, after)
	}
	c.ExpectNothingSetAside()
	writer.Verify()
}
