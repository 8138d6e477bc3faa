package cluster

import (
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// milvus-io/milvus#40575
func TestRestartingAllAtOnceKeepsTheMembers(t *testing.T) {
	t.Parallel()
	harness.WithAndWithoutAuth(t, func(t *testing.T, c *harness.Cluster) {
		before := c.AwaitHealthy()
		writer := c.StartWriter()
		for _, end := range []func(...*harness.Host){c.Stop, c.Kill} {
			end()
			c.Start()
			harness.ExpectSameMembers(t, before, c.AwaitHealthy())
			writer.AwaitProgress()
		}
		writer.Verify()
	})
}

// bitnami/charts#1125
func TestServiceResumesAtQuorumInAnyOrder(t *testing.T) {
	t.Parallel()
	harness.ForEachSeed(t, func(t *testing.T, random *rand.Rand) {
		c := harness.StartCluster(t, 3)
		before := c.AwaitHealthy()
		c.Hosts[0].Put("key", "value")
		c.Stop()
		order := random.Perm(3)
		first, second, third := c.Hosts[order[0]], c.Hosts[order[1]], c.Hosts[order[2]]

		first.Start().AwaitState("no-quorum", second, third)
		c.ExpectNoService()

		second.Start().AwaitState("degraded", third)
		c.ExpectKey("key", "value")

		third.Start()
		harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	})
}

func TestTheKeeperRestartsAKilledMember(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	before := c.AwaitHealthy()
	writer := c.StartWriter()
	h := c.Leader()
	pid := h.MemberPID()
	harness.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	harness.AwaitGone(t, pid)

	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	writer.AwaitProgress()
	writer.Verify()
}

func TestTheMemberDiesWithItsKeeper(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1)
	before := c.AwaitHealthy()
	h := c.Hosts[0]
	pid := h.MemberPID()
	h.Process.Signal(syscall.SIGKILL)
	h.Wait()
	harness.AwaitGone(t, pid)

	h.Start()
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
}
