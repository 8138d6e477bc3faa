package cluster

import (
	"fmt"
	"slices"
	"testing"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

func placeIn(zone string, hosts ...*harness.Host) {
	for _, h := range hosts {
		h.Flags = append(slices.Clip(h.Flags), "--zone", zone)
	}
}

// spreadOver matches a healthy cluster whose voters are in these zones.
func spreadOver(zones ...string) func(status.Status) bool {
	return func(s status.Status) bool {
		var got []string
		for _, m := range s.Members {
			if m.Role != status.Spare {
				got = append(got, m.Zone)
			}
		}
		return s.State == status.Healthy && slices.Equal(slices.Sorted(slices.Values(got)), zones)
	}
}

func TestSixHostsInThreeZonesServeThroughTheLossOfAny(t *testing.T) {
	t.Parallel()
	// By address alone, the three voters would be in two zones.
	c := harness.NewCluster(t, 6, "--max-voters=3")
	zones := slices.Collect(slices.Chunk(c.Hosts, 2))
	for i, hosts := range zones {
		placeIn(fmt.Sprint("Rack-", i), hosts...)
	}
	c.Start()
	before := c.AwaitVoters(3)
	if s := c.Hosts[0].AwaitStatus("a voter in each zone", spreadOver("rack-0", "rack-1", "rack-2")); len(s.Warnings) > 0 {
		t.Errorf("it warns: %q", s.Warnings)
	}
	for i, hosts := range zones {
		c.Kill(hosts...)
		for _, survivor := range c.Running() {
			survivor.Put(fmt.Sprint("without-", i), "served")
		}
		c.Start(hosts...)
		harness.ExpectSameMembers(t, before, c.AwaitVoters(3))
		c.ExpectKey(fmt.Sprint("without-", i), "served")
	}
}

func TestVotersSwapIntoNewZonesAndTheLeaderFollows(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, "--max-voters=3", "--leader-zone=west")
	placeIn("east", c.Hosts...)
	c.Start()
	c.AwaitHealthy()
	c.Hosts[0].AwaitWarning("the loss of zone east would cost quorum")
	writer := c.StartWriter()

	north, west := c.Add(c.Hosts[0]), c.Add(c.Hosts[0])
	placeIn("north", north)
	placeIn("west", west)
	c.Start(north, west)
	west.AwaitStatus("a voter in each zone", spreadOver("east", "north", "west"))
	west.AwaitStatus("the leader in the west", func(s status.Status) bool { return harness.MemberAt(t, s, west).Role == status.Leader })
	c.AwaitVoters(3)
	writer.Verify()
	harness.Mentions(t, west.Admin("status").Expect(0).Stdout, "ZONE", "north")
}
