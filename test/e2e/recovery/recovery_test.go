package recovery

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

const recoverSoon = "--recover-after=1s"

// expectLeap checks that a client which cached an old revision has to list again.
func expectLeap(t *testing.T, c *harness.Cluster, old int64) {
	t.Helper()
	for _, h := range c.Running() {
		if revision := h.Get("any").Header.GetRevision(); revision < old+harness.RevisionLeap/2 {
			t.Fatalf("%s is at revision %d, too close to the old %d", h, revision, old)
		}
		err := h.Try(harness.Patience, func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Get(ctx, "any", clientv3.WithRev(old))
			return err
		})
		if !errors.Is(err, rpctypes.ErrCompacted) {
			t.Fatalf("a read of revision %d on %s gives %v, want a compaction error", old, h, err)
		}
	}
}

func expectSetAside(t *testing.T, hosts ...*harness.Host) {
	t.Helper()
	for _, h := range hosts {
		aside := h.AwaitStatus("list its old data", func(s status.Status) bool { return len(s.SetAside) > 0 }).SetAside
		_, err := os.Stat(filepath.Join(aside[len(aside)-1].Path, "member", "snap", "db"))
		harness.Must(t, err)
	}
}

// killUnderLoad kills every host while several clients write through the leader.
// The function that it returns checks for every acknowledged write.
func killUnderLoad(c *harness.Cluster) (leader *harness.Host, followers []*harness.Host, verify func()) {
	leader = c.Leader()
	followers = c.Others(leader)
	writers := make([]*harness.Writer, 8)
	for i := range writers {
		writers[i] = c.StartWriter(leader)
	}
	c.Kill()
	for _, w := range writers {
		w.Stop()
	}
	return leader, followers, func() {
		for _, w := range writers {
			w.Verify()
		}
	}
}

func TestOneSurvivorRebuildsQuorumUnasked(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, recoverSoon, "--bcrypt-cost=4")
	before := c.AwaitHealthy()
	expectLeaseAndUser := c.AddLeaseAndUser()
	old := c.Hosts[0].Get("any").Header.GetRevision()
	leader, followers, verify := killUnderLoad(c)
	c.Wipe(followers...)

	c.Start()
	after := c.AwaitSuccessor(before)
	if after.Generation != before.Generation+1 {
		t.Errorf("generation %d follows %d", after.Generation, before.Generation)
	}
	harness.Mentions(t, followers[0].Status().MayHaveLost, leader.Address(), "revision", "lost")
	verify()
	expectLeaseAndUser()
	expectLeap(t, c, old)
	expectSetAside(t, leader)

	c.Kill()
	c.Start()
	harness.ExpectSameMembers(t, after, c.AwaitHealthy())
	verify()
}

func TestASurvivorThatIsAheadBeatsTheBackup(t *testing.T) {
	t.Parallel()
	c, _ := startWithBackup(t, 3)
	before := c.AwaitHealthy()
	c.AwaitBackup()
	_, followers, verify := killUnderLoad(c)
	c.Wipe(followers...)

	c.Start()
	c.AwaitSuccessor(before)
	verify()
}

func TestABackupThatIsAheadBeatsTheSurvivor(t *testing.T) {
	t.Parallel()
	c, _ := startWithBackup(t, 3)
	before := c.AwaitHealthy()
	stale := c.Others(c.Leader())[0].Stop()
	rest := c.Running()
	rest[0].Put("key", "written while it was off")
	c.AwaitBackup()
	c.Kill()
	c.Wipe(rest...)

	c.Start()
	c.AwaitSuccessor(before)
	c.ExpectKey("key", "written while it was off")
	expectSetAside(t, stale)
}

func TestASilentVoterIsWaitedForUntilRecover(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, recoverSoon)
	before := c.AwaitHealthy()
	leader, followers, verify := killUnderLoad(c)
	wiped, silent := followers[0].Wipe(), followers[1]

	c.Start(leader, wiped)
	harness.Mentions(t, leader.AwaitState("no-quorum", silent).Next, "autoetcd recover")
	wiped.Admin("recover").Expect(1, leader.Address(), wiped.Address(), silent.Address(), "nothing was changed")
	c.ExpectNoService()
	harness.ExpectNoData(t, wiped)

	wiped.Admin("recover", "--yes").Expect(0)
	harness.Must(t, wiped.Try(harness.Patience, harness.Read))
	verify()

	silent.Start()
	c.AwaitSuccessor(before)
	verify()
	expectSetAside(t, leader, silent)
}

func TestRecoverAfterZeroLeavesItToTheOperator(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--recover-after=0")
	before := c.AwaitHealthy()
	c.Hosts[0].Put("key", "value")
	c.Hosts[0].Admin("recover", "--yes").Expect(1, "quorum")
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	leader, followers, verify := killUnderLoad(c)
	c.Wipe(followers...)

	c.Start()
	leader.AwaitState("no-quorum", followers...)
	c.ExpectNoService()
	leader.Admin("recover", "--yes").Expect(0)
	c.AwaitSuccessor(before)
	verify()
}

func TestVotersThatServedOnConflictWithARecovery(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, recoverSoon)
	c.Hosts[0].Put("key", "shared")
	c.ExpectKey("key", "shared")
	c.Stop()
	alone, pair := c.Hosts[0], c.Hosts[1:]
	alone.Start().AwaitState("no-quorum", pair...)
	alone.Admin("recover", "--yes").Expect(0)
	alone.Put("key", "the recovered host's")
	alone.Stop()
	c.Start(pair...)
	pair[0].Put("key", "the pair's")

	alone.Start().AwaitState("conflict", pair[0])
	c.ExpectKey("key", "the pair's", pair...)
	pair[0].Admin("recover", "--keep", pair[0].Address(), "--yes").Expect(0)
	c.AwaitHealthy()
	c.ExpectKey("key", "the pair's")
	expectSetAside(t, alone)
}

// projectcalico/calico#1902: one spec on three masters gives three clusters with equal IDs.
func TestKeepSettlesThreeUnrelatedDirectories(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, recoverSoon)
	peerURL := "http://" + harness.Loopback(harness.Ports(t, 1)) // All advertise it, and none listens there.
	for _, h := range c.Hosts {
		h.Argv = []string{
			harness.StockEtcd(t), "--name=calico", "--data-dir=" + h.Dir, "--listen-peer-urls=" + h.PeerURL(),
			"--listen-client-urls=" + h.ClientURL(), "--advertise-client-urls=" + h.ClientURL(),
			"--initial-advertise-peer-urls=" + peerURL, "--initial-cluster=calico=" + peerURL,
		}
		h.Start()
	}
	for _, h := range c.Hosts {
		h.Put("owner", h.Name)
		h.Argv = nil
	}
	c.Kill()

	c.Start()
	for _, h := range c.Hosts {
		harness.Mentions(t, h.AwaitState("conflict", c.Hosts...).Next, "recover --keep")
	}
	asked, kept := c.Hosts[0], c.Hosts[1]
	asked.Admin("recover", "--yes").Expect(1, "--keep", kept.Address())
	asked.Admin("recover", "--keep", "nobody", "--yes").Expect(1, "nobody", kept.Address())
	asked.Admin("recover", "--keep", kept.Address(), "--yes").Expect(0)
	c.AwaitHealthy()
	c.ExpectKey("owner", kept.Name)
	expectSetAside(t, c.Hosts...)
}
