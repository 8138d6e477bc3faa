package recovery

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// These tests give the backup store more than one story to tell.

func TestAVolumeThatMountsLateDoesNotHideWritesThatTheStoreHas(t *testing.T) {
	t.Parallel()
	c, _ := startWithBackup(t, 1)
	before, h := c.AwaitHealthy(), c.Hosts[0]
	h.PutBatch("/early/")
	c.AwaitBackup()
	mount := takeAway(t, h.Stop().Dir)
	c.AwaitSuccessor(before, h.Start())
	h.PutBatch("/late/")
	c.AwaitBackup()
	h.Stop()
	mount()

	s := h.Start().AwaitStatus("decide", func(s status.Status) bool { return s.State == status.Conflict || s.State == status.Healthy })
	if s.State == status.Conflict {
		c.ExpectNoService()
		c.AwaitRequest(h.Admin("recover", "--yes").Expect(harness.Done))
	}
	c.ExpectBatch("/early/")
	c.ExpectBatch("/late/")
}

func TestABackupWithWritesPastAForkIsNotRestoredUnasked(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 3)
	alone, pair, store := c.Hosts[0], c.Hosts[1:], directoryOf(url)
	c.AwaitBackup()
	c.Stop()
	// The pair must not see the fork in the store, or it would not start.
	unforked, forked := filepath.Join(t.TempDir(), "unforked"), filepath.Join(t.TempDir(), "forked")
	harness.Exec(t, "cp", "-Rp", store, unforked).Expect(0)
	alone.Start().AwaitState(status.NoQuorum, pair...)
	alone.Admin("recover", "--yes").Expect(harness.Done)
	c.AwaitBackup()
	alone.Stop()
	harness.Must(t, os.Rename(store, forked))
	harness.Must(t, os.Rename(unforked, store))
	c.Start(pair...)
	pair[0].PutBatch("/kept/")
	c.AwaitBackup()
	c.Kill()
	second, _ := filepath.Glob(filepath.Join(forked, "*", "000002-*"))
	if len(second) != 1 {
		t.Fatalf("the backups of the second generation are %q", second)
	}
	harness.Must(t, os.Rename(second[0], filepath.Join(store, second[0][len(forked):])))

	c.Wipe()
	c.Start()
	c.ExpectWaitForAPerson()
	harness.ExpectNoData(t, c.Hosts...)
}

// startStaging starts a blank host that was given the --backup of a live cluster.
func startStaging(t *testing.T) (production, staging *harness.Cluster) {
	t.Helper()
	production, url := startWithBackup(t, 1)
	production.Hosts[0].PutBatch("/production/")
	production.AwaitBackup()
	staging = harness.NewCluster(t, 1, "--backup", url, recoverSoon)
	staging.Start()
	return production, staging
}

func TestHostsAtOtherAddressesNeverRestoreUnasked(t *testing.T) {
	t.Parallel()
	production, staging := startStaging(t)
	staging.ExpectWaitForAPerson()
	harness.ExpectNoData(t, staging.Hosts...)
	staging.Stop()

	before := production.AwaitHealthy()
	production.Hosts[0].Kill().Wipe().Start()
	production.AwaitSuccessor(before)
	production.ExpectBatch("/production/")
}

func TestAnotherWriterInTheStoreIsNamedAndItsDataIsNotRestored(t *testing.T) {
	t.Parallel()
	production, staging := startStaging(t)
	h := staging.Hosts[0]
	h.AwaitState(status.NoQuorum)
	h.Admin("recover", "--yes").Expect(harness.Done)
	h.Put("key", "staging's")
	staging.AwaitBackup()

	h = production.Hosts[0]
	h.Put("key", "production's")
	h.AwaitWarning("another cluster")
	staging.Stop()
	production.ExpectWaitForAPerson(h.Kill().Wipe().Start())
	harness.ExpectNoData(t, h)
}
