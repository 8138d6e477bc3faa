package recovery

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// These tests hold `recover` to what the operator was shown.

const recoverNever = "--recover-after=0"

// startStrangers returns the members of two unrelated clusters, each with a batch of keys
// under its own name. They list each other, so a serves and b, which came later, stays out.
func startStrangers(t *testing.T) (c *harness.Cluster, a, b *harness.Host) {
	t.Helper()
	c = harness.NewCluster(t, 2, recoverNever)
	for _, h := range c.Hosts {
		h.Peers = harness.List(h)
	}
	for _, h := range c.Hosts {
		h.Start().PutBatch(h.Name)
	}
	c.Stop()
	c.SetPeers(c.Hosts...)
	a, b = c.Hosts[0], c.Hosts[1]
	a.Start().Get("any")
	b.Start().AwaitState(status.Conflict, a)
	a.AwaitStatus("hear of the other", hearsOfAStranger)
	return c, a, b
}

func hearsOfAStranger(s status.Status) bool { return s.State == status.Conflict || len(s.Warnings) > 0 }

// takeAway moves a file or directory out of sight, as an unmounted volume is.
func takeAway(t *testing.T, path string) (putBack func()) {
	t.Helper()
	away := filepath.Join(t.TempDir(), "away")
	harness.Must(t, os.Rename(path, away))
	return func() {
		t.Helper()
		harness.Must(t, os.RemoveAll(path))
		harness.Must(t, os.Rename(away, path))
	}
}

// startBlankWithBackup returns a blank host that waits for an operator, and whose backup has a batch of keys.
func startBlankWithBackup(t *testing.T) (c *harness.Cluster, url string) {
	t.Helper()
	c, url = startWithBackup(t, 1)
	h := c.Hosts[0]
	h.PutBatch("/kept/")
	c.AwaitBackup()
	h.Flags = append(h.Flags, recoverNever)
	h.Kill().Wipe().Start().AwaitState(status.NoQuorum)
	return c, url
}

func TestRecoverLeavesTheLastCopyRunningOnDeletedFiles(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, recoverNever)
	last, lost := c.Hosts[0], c.Hosts[1:]
	last.PutBatch("/kept/")
	c.Kill(lost...)
	c.Wipe()
	c.Start(lost...)
	last.AwaitState(status.NoQuorum, lost...)

	result := last.Admin("recover", "--yes")
	c.ExpectBatchKept("/kept/", last)
	result.Expect(harness.Refused, last.Address())
	lost[0].Admin("recover", "--yes", "--allow-empty").Expect(harness.Refused, last.Address())
	harness.ExpectNoData(t, lost...)
}

func TestRecoverRefusesIfTheKeptDiskIsDamagedAtThePrompt(t *testing.T) {
	t.Parallel()
	c, a, b := startStrangers(t)
	question := a.Ask("recover", "--keep", b.Address())
	mend := takeAway(t, filepath.Join(b.Dir, "member", dbFile))

	question.Confirm().Wait().Expect(harness.Refused)
	c.ExpectNothingSetAside()

	b.Stop()
	mend()
	b.Start().AwaitState(status.Conflict, a)
	c.AwaitRequest(a.Admin("recover", "--keep", b.Address(), "--yes").Expect(harness.Done))
	c.ExpectBatch(b.Name)
}

func TestRecoverRefusesIfTheKeptHostHasJoinedTheOtherHistory(t *testing.T) {
	t.Parallel()
	c, a, b := startStrangers(t)
	question := a.Ask("recover", "--keep", b.Address())
	takeAway(t, filepath.Join(b.Dir, "member"))
	before := c.AwaitHealthy()

	question.Confirm().Wait().Expect(harness.Refused)
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	c.ExpectBatch(a.Name)
}

func TestRecoverRefusesIfTheStoreFailsAtThePrompt(t *testing.T) {
	t.Parallel()
	c, url := startBlankWithBackup(t)
	h := c.Hosts[0]
	question := h.Ask("recover")
	mend := breakStore(t, url)
	h.Admin("recover").Expect(harness.Refused) // This look makes the member ask the store at once.

	question.Confirm().Wait().Expect(harness.Refused)
	h.Admin("recover", "--yes").Expect(harness.Refused)
	harness.ExpectNoData(t, h)

	mend()
	c.AwaitRequest(h.Admin("recover", "--yes").Expect(harness.Done))
	c.ExpectBatch("/kept/")
}

func TestRecoverBeginsEmptyInDoubtOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 3)
	h, silent, lineage := c.Hosts[0], c.Hosts[2], c.AwaitHealthy().Lineage
	c.AwaitBackup()
	c.Kill()
	// The store still records that a cluster existed, and the silent host still has its data.
	takeAway(t, filepath.Join(directoryOf(url), lineage))
	c.Wipe(c.Hosts[:2]...)
	c.Start(c.Hosts[:2]...)
	h.AwaitStatus("miss one host", func(s status.Status) bool { return strings.Contains(s.Reason, silent.Address()) })
	h.Admin("recover", "--yes").Expect(harness.Refused, "--allow-empty")
	harness.ExpectNoData(t, h)

	result := h.Admin("recover", "--yes", "--allow-empty").Expect(harness.Done)
	if keys := readLive(h).keys; len(keys) > 0 || h.Status().RequestID != result.RequestID() {
		t.Fatalf("after the request %s it has the keys %v, and the status %+v", result.RequestID(), keys, h.Status())
	}
}

func TestKeepingAFollowerKeepsEveryWriteOfItsCluster(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	leader := c.Leader()
	members, kept := c.Running(), c.Others(leader)[0]
	stray := c.Add()
	stray.Peers = harness.List(stray)
	stray.Start().Put("stray", "value")
	stray.Peers = harness.List(c.Hosts...)
	stray.Stop().Start().AwaitState(status.Conflict)
	kept.AwaitStatus("hear the stray", hearsOfAStranger)
	writers := make([]*harness.Writer, 4)
	for i := range writers {
		writers[i] = c.StartWriter(members...)
	}

	result := kept.Admin("recover", "--keep", kept.Address(), "--yes").Expect(harness.Done)
	for _, w := range writers {
		w.Verify()
	}
	c.AwaitRequest(result)
}

func TestADryRunOfRecoverChangesNothing(t *testing.T) {
	t.Parallel()
	c, a, b := startStrangers(t)
	expectUntouched := harness.Unchanged(t, filepath.Join(b.Dir, "member"))
	a.Admin("recover", "--keep", b.Address(), "--dry-run").Expect(0, a.Address(), b.Address())
	a.Admin("recover", "--keep", b.Address(), "--dry-run", "--yes").Expect(0)
	a.Admin("recover", "--dry-run").Expect(harness.Refused, "--keep")
	c.ExpectNoService(b)
	c.ExpectBatch(a.Name, a)
	expectUntouched()
}
