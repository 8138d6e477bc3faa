package cluster

import (
	"net/http"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestARemovedHostStaysOutUntilWiped(t *testing.T) {
	t.Parallel()
	harness.WithAndWithoutAuth(t, func(t *testing.T, c *harness.Cluster) {
		before := c.AwaitHealthy()
		writer := c.StartWriter()
		leader := c.Leader()
		if c.User != "" {
			c.AdminFlags = append(c.AdminFlags, "--user", c.User+":"+c.Password)
		}
		retiree := c.Others(leader)[0]
		harness.RemoveMember(leader, harness.MemberAt(t, leader.Status(), retiree).Name).Expect(0)
		retiree.AwaitState("retired")
		two := c.AwaitHealthy(c.Others(retiree)...)
		harness.ExpectRenewed(t, before, two)

		retiree.Stop().Start().AwaitState("retired")
		harness.ExpectProbe(t, retiree, "/readyz", http.StatusServiceUnavailable)
		harness.ExpectSameMembers(t, two, c.AwaitHealthy(c.Others(retiree)...))

		retiree.Stop().Wipe().Start()
		harness.ExpectRenewed(t, before, c.AwaitHealthy(), retiree)
		writer.Verify()
	})
}

func TestTheLeaderIsRemovedByAddress(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	before := c.AwaitHealthy()
	writer := c.StartWriter()
	leader := c.Leader()
	rest := c.Others(leader)
	harness.RemoveMember(rest[0], leader.Address()).Expect(0)

	leader.AwaitState("retired")
	harness.ExpectRenewed(t, before, c.AwaitHealthy(rest...))
	writer.AwaitProgress()
	writer.Verify(rest...)
}

func TestAHostRemovedWhileStoppedRetiresOnItsReturn(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	absent := c.Hosts[2].Stop()
	c.Hosts[0].AwaitState("degraded", absent)
	harness.RemoveMember(c.Hosts[0], absent.Address()).Expect(0)
	two := c.AwaitHealthy()

	// The others must remember it across their own restarts.
	c.Kill()
	c.Start()
	absent.AwaitState("retired")
	harness.ExpectSameMembers(t, two, c.AwaitHealthy(c.Others(absent)...))
}

func TestRemovalsThatAreRefused(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	before := c.AwaitHealthy()
	leader := c.Leader()
	needed, absent := c.Others(leader)[0], c.Others(leader)[1]
	harness.RemoveMember(leader, "nobody").Expect(1, "nobody", needed.Address())

	absent.Stop()
	leader.AwaitState("degraded", absent)
	harness.RemoveMember(leader, needed.Address()).Expect(1, "quorum", absent.Address())

	absent.Start()
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
}
