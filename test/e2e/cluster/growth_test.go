package cluster

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

func writeRoster(t *testing.T, path string, hosts ...*harness.Host) string {
	t.Helper()
	return harness.WriteFile(t, path, strings.ReplaceAll(harness.List(hosts...), ",", "\n")+"\n")
}

func TestAHostIsAddedByNamingOneMember(t *testing.T) {
	t.Parallel()
	harness.WithAndWithoutAuth(t, func(t *testing.T, c *harness.Cluster) {
		before := c.AwaitHealthy()
		writer := c.StartWriter()
		follower := c.Others(c.Leader())[0]
		pid := follower.MemberPID()

		fourth, fifth := c.Add(follower), c.Add(follower)
		c.Start(fourth, fifth)
		if c.User != "" {
			// Without peer certificates, anyone could ask to join, so a member has to list them.
			harness.Mentions(t, fourth.AwaitState("joining").Next+fifth.AwaitState("joining").Next, "roster")
			lister := c.Others(c.Leader(), follower, fourth, fifth)[0].Stop()
			lister.Peers = harness.List(c.Hosts...)
			lister.Start()
		}
		harness.ExpectRenewed(t, before, c.AwaitHealthy(), fourth, fifth)
		writer.Verify()
		if follower.MemberPID() != pid {
			t.Errorf("%s was restarted", follower)
		}
	})
}

func TestARosterFileIsReadAgain(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	present, mistake := c.Hosts[:2], c.Hosts[2]
	file := writeRoster(t, filepath.Join(t.TempDir(), "peers"), c.Hosts...)
	for _, h := range present {
		h.Peers = "@" + file
	}
	c.Start(present...)
	present[0].AwaitState("waiting", mistake)

	harness.WriteFile(t, file, fmt.Sprintf("\ufeff# masters\r\n  %s \r\n\r\n%s\r\n", present[1].Address(), present[0].Address()))
	before := c.AwaitHealthy()

	// A list only ever adds. The warning shows that this one has been read.
	writeRoster(t, file, present[0], mistake)
	for _, h := range present {
		h.AwaitStatus("warn of the absent host", func(s status.Status) bool {
			return strings.Contains(strings.Join(s.Warnings, "\n"), mistake.Address())
		})
	}
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
}

// coreos/etcd-operator#2109
func TestASlowJoinIsLiveButNotReady(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2)
	c.Hosts[0].Put("key", "value")
	stalled := c.Hosts[1].Freeze()
	joiner := c.Add(c.Hosts[0]).Start()
	c.ExpectNoService(joiner)
	harness.ExpectProbe(t, joiner, "/livez", http.StatusOK)

	stalled.Thaw()
	c.AwaitHealthy()
	c.ExpectKey("key", "value")
	if members := joiner.Members().Members; len(members) != 3 {
		t.Errorf("the join left members behind: %v", members)
	}
}

func TestASpareForwardsAndTakesADeadVotersSeat(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 4, "--max-voters=3", "--replace-after=4s")
	c.Start()
	before := c.AwaitVoters(3)
	spare := c.Others(slices.Collect(maps.Keys(before.Voters))...)[0]
	if m := harness.MemberAt(t, spare.Status(), spare); m.Role != "spare" {
		t.Fatalf("want a spare, got %+v", m)
	}
	harness.ExpectNoData(t, spare)
	spare.Put("through", "the spare")
	c.ExpectKey("through", "the spare")

	writer := c.StartWriter()
	dead := c.Leader().Kill()
	joined := c.AwaitHealthy()
	harness.ExpectRenewed(t, before, joined, spare)

	dead.Start()
	harness.ExpectSameMembers(t, joined, c.AwaitVoters(3))
	writer.Verify()
}

func TestASilentVoterKeepsItsSeatWithoutASpare(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--replace-after=1s")
	before := c.AwaitHealthy()
	silent := c.Others(c.Leader())[0].Freeze()
	witness := c.Running()[0]
	witness.AwaitState("degraded", silent)
	harness.Throughout(t, 3*time.Second, "three members", func() error {
		if members := witness.Status().Members; len(members) != 3 {
			return fmt.Errorf("the members are %+v", members)
		}
		return nil
	})
	silent.Thaw()
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
}
