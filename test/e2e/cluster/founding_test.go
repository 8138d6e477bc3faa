package cluster

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/test/harness"
)

// projectcalico/calico#1902
func TestThreeHostsFormOneCluster(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	for _, h := range c.Hosts {
		h.Put("from", h.Name)
		c.ExpectKey("from", h.Name)
	}
	if s := c.Hosts[0].Status(); s.Cluster != "default" || s.Generation != 1 || s.CanLose != 1 || len(s.Warnings) > 0 {
		t.Errorf("unexpected status of a new cluster: %+v", s)
	}
}

// Stock etcd derives the ID from its flags, so old and new data can be mistaken for each other.
func TestFoundingAgainDrawsANewIdentity(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1)
	alone := c.Hosts[0]
	alone.Peers = ""
	alone.Start()
	first := c.AwaitHealthy()

	alone.Stop().Wipe().Start()
	if second := c.AwaitHealthy(); second.ClusterID == first.ClusterID || second.Lineage == first.Lineage {
		t.Fatalf("two foundings share an identity: %+v and %+v", first, second)
	}
}

func TestTwoHostsWarnThatTheyTolerateNoLoss(t *testing.T) {
	t.Parallel()
	s := harness.StartCluster(t, 2).Hosts[0].Status()
	harness.Mentions(t, strings.Join(s.Warnings, "\n"), "no loss")
	if s.CanLose != 0 {
		t.Errorf("can_lose is %d, want 0", s.CanLose)
	}
}

func TestFoundingWaitsForEveryHost(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	early, late := c.Hosts[:2], c.Hosts[2]
	c.Start(early...)
	for _, h := range early {
		if s := h.AwaitState("waiting", late); s.Next == "" {
			t.Errorf("%s does not say what to do next: %+v", h, s)
		}
	}
	c.ExpectNoService()
	harness.ExpectNoData(t, early...)

	late.Start()
	c.AwaitHealthy()
}

func TestHostsThatOnlyJoinNeverFound(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1, "--initial-cluster-state=existing")
	existing := c.Hosts[0]
	unlisted := c.Add(existing)
	unlisted.Flags = nil
	c.Start()
	c.ExpectNoService()
	harness.ExpectNoData(t, c.Hosts...)
	harness.Mentions(t, existing.AwaitState("waiting").Reason, "existing")
	harness.Mentions(t, unlisted.AwaitState("waiting").Reason, "only joins")
}

func TestAWaitNamesTheHostThatDisagrees(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	odd := c.Hosts[2]
	odd.Peers = harness.List(c.Hosts[1], odd)
	c.Start()
	c.Hosts[0].AwaitStatus("name the other list", func(s status.Status) bool {
		return s.State == "waiting" && strings.Contains(s.Reason, odd.Address()+" lists")
	})
	c.ExpectNoService()
}

// bitnami/charts#5771
func TestListsThatDifferNeverGiveTwoClusters(t *testing.T) {
	t.Parallel()
	harness.ForEachSeed(t, func(t *testing.T, random *rand.Rand) {
		c := harness.NewCluster(t, 3)
		expectOneCluster := harness.WatchClusterIDs(t, c)
		for _, i := range random.Perm(3) {
			// Each list has the host itself and at least one other.
			h, omitted := c.Hosts[i], harness.Pick(random, c.Hosts)
			listed := slices.DeleteFunc(slices.Clone(c.Hosts), func(o *harness.Host) bool { return o == omitted && o != h })
			h.Peers = "@" + writeRoster(t, h.Dir+".peers", listed...)
			harness.Pause(random, 500*time.Millisecond)
			h.Start()
		}
		time.Sleep(2 * time.Second) // Long enough for those that agree to found.

		for _, h := range c.Hosts {
			writeRoster(t, h.Dir+".peers", c.Hosts...)
		}
		c.AwaitHealthy()
		expectOneCluster()
	})
}

func TestKillsDuringFoundingEndInOneCluster(t *testing.T) {
	t.Parallel()
	harness.ForEachSeed(t, func(t *testing.T, random *rand.Rand) {
		c := harness.NewCluster(t, 3)
		expectOneCluster := harness.WatchClusterIDs(t, c)
		c.Start()
		for range 4 {
			killMidStep(random, harness.Pick(random, c.Hosts)).Start()
		}
		c.AwaitHealthy()
		expectOneCluster()
	})
}

func TestKillsDuringAJoinEndInOneCluster(t *testing.T) {
	t.Parallel()
	harness.ForEachSeed(t, func(t *testing.T, random *rand.Rand) {
		c := harness.StartCluster(t, 3)
		before := c.AwaitHealthy()
		writer := c.StartWriter()
		joiner := harness.Pick(random, c.Hosts).Kill().Wipe().Start()
		for range 2 {
			killMidStep(random, joiner).Start()
			harness.Pause(random, 200*time.Millisecond)
			harness.Pick(random, c.Others(joiner)).Kill().Start()
		}
		harness.ExpectRenewed(t, before, c.AwaitHealthy(), joiner)
		writer.AwaitProgress()
		writer.Verify()
	})
}

// killMidStep kills a host soon after it first acts. Most of its time goes in
// listening, which is where a kill at a uniformly random moment would land.
func killMidStep(random *rand.Rand, h *harness.Host) *harness.Host {
	h.AwaitStatus("take a step", func(s status.Status) bool {
		return slices.ContainsFunc(s.Decisions, func(d model.Decision) bool { return d.Address == s.Address && d.Time.After(h.Process.Started) })
	})
	harness.Pause(random, 60*time.Millisecond)
	return h.Kill()
}
