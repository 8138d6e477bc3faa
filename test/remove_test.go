package test

import (
	"net/http"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func remove(through *harness.Host, target string) harness.Result {
	return through.Admin("member", "remove", target, "--yes")
}

func TestARemovedHostStaysOutUntilWiped(t *testing.T) {
	t.Parallel()
	withAndWithoutAuth(t, func(t *testing.T, c *harness.Cluster) {
		before := c.AwaitHealthy()
		writer := c.StartWriter()
		leader := c.Leader()
		if c.User != "" {
			c.AdminFlags = append(c.AdminFlags, "--user", c.User+":"+c.Password)
		}
		retiree := c.Others(leader)[0]
		remove(leader, memberAt(t, leader.Status(), retiree).Name).Expect(0)
		retiree.AwaitState("retired")
		two := c.AwaitHealthy(c.Others(retiree)...)
		expectRenewed(t, before, two)

		retiree.Stop().Start().AwaitState("retired")
		expectProbe(t, retiree, "/readyz", http.StatusServiceUnavailable)
		expectSameMembers(t, two, c.AwaitHealthy(c.Others(retiree)...))

		retiree.Stop().Wipe().Start()
		expectRenewed(t, before, c.AwaitHealthy(), retiree)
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
	remove(rest[0], leader.Address()).Expect(0)

	leader.AwaitState("retired")
	expectRenewed(t, before, c.AwaitHealthy(rest...))
	writer.AwaitProgress()
	writer.Verify(rest...)
}

func TestAHostRemovedWhileStoppedRetiresOnItsReturn(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	absent := c.Hosts[2].Stop()
	c.Hosts[0].AwaitState("degraded", absent)
	remove(c.Hosts[0], absent.Address()).Expect(0)
	two := c.AwaitHealthy()

	// The others must remember it across their own restarts.
	c.Kill()
	c.Start()
	absent.AwaitState("retired")
	expectSameMembers(t, two, c.AwaitHealthy(c.Others(absent)...))
}

func TestRemovalsThatAreRefused(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	before := c.AwaitHealthy()
	leader := c.Leader()
	needed, absent := c.Others(leader)[0], c.Others(leader)[1]
	remove(leader, "nobody").Expect(1, "nobody", needed.Address())

	absent.Stop()
	leader.AwaitState("degraded", absent)
	remove(leader, needed.Address()).Expect(1, "quorum", absent.Address())

	absent.Start()
	expectSameMembers(t, before, c.AwaitHealthy())
}
