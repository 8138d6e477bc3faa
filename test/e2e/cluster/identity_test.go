package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// bitnami/charts#15783
func TestAWipedMemberReturnsUnderANewID(t *testing.T) {
	t.Parallel()
	harness.WithAndWithoutAuth(t, func(t *testing.T, c *harness.Cluster) {
		before := c.AwaitHealthy()
		c.Hosts[0].Put("key", "value")
		wiped := c.Hosts[0].Stop().Wipe().Start()
		harness.ExpectRenewed(t, before, c.AwaitHealthy(), wiped)
		c.ExpectKey("key", "value")

		var logs string
		for _, h := range c.Hosts {
			logs += h.Process.Log()
		}
		harness.Mentions(t, logs, "remove "+wiped.Address(), "add "+wiped.Address()+" as learner", "promote "+wiped.Address())
	})
}

// etcd-io/etcd#10254
func TestAQuickWipeUnderLoadNeverReusesTheID(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	writer := c.StartWriter()
	for _, h := range c.Hosts {
		before := c.AwaitHealthy()
		oldID := h.Get("any").Header.GetMemberId()
		h.Kill().Wipe().Start()
		pid := h.MemberPID()
		if h.Get("any").Header.GetMemberId() == oldID {
			t.Fatalf("%s serves under its old ID %x", h, oldID)
		}
		harness.ExpectRenewed(t, before, c.AwaitHealthy(), h)
		// Raft panics when a member has forgotten its log, and the keeper would hide that.
		if h.MemberPID() != pid {
			t.Fatalf("%s crashed while it joined", h)
		}
		writer.AwaitProgress()
	}
	writer.Verify()
}

// Stock etcd forms an empty cluster here, under the old cluster ID.
func TestTwoWipedOfThreeNeverServe(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	before := c.AwaitHealthy()
	c.Hosts[0].Put("key", "value")
	c.Stop()
	wiped, survivor := c.Hosts[:2], c.Hosts[2]
	for _, h := range wiped {
		harness.Must(t, os.Rename(h.Dir, h.Dir+".unmounted"))
	}

	c.Start(wiped...)
	wiped[0].AwaitState("waiting", survivor)
	c.ExpectNoService()

	survivor.Start()
	for _, h := range c.Hosts {
		h.AwaitState("no-quorum", wiped...)
	}
	c.ExpectNoService()
	harness.ExpectNoData(t, wiped...)

	// The wait has cost nothing: the volumes turn up, and all is as it was.
	c.Stop(wiped...)
	for _, h := range wiped {
		harness.Must(t, os.RemoveAll(h.Dir))
		harness.Must(t, os.Rename(h.Dir+".unmounted", h.Dir))
	}
	c.Start(wiped...)
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	c.ExpectKey("key", "value")
}

func TestAWipedHostThatListsOnlyItselfJoins(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1)
	first := c.Hosts[0]
	first.Put("key", "value")
	c.Start(c.Add(first), c.Add(first))
	before := c.AwaitHealthy()

	first.Kill().Wipe().Start()
	harness.ExpectRenewed(t, before, c.AwaitHealthy(), first)
	c.ExpectKey("key", "value")
}

// bitnami/charts#12832
func TestAMemberRemovedWithEtcdctlRejoins(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	before := c.AwaitHealthy()
	c.Hosts[0].Put("key", "value")
	removed := c.Others(c.Leader())[0].Stop()
	// etcd refuses for as long as it thinks the member alive and its peers too new.
	harness.Eventually(t, "etcdctl to remove the member", func() error {
		result := harness.Run(t, "etcdctl", "--endpoints", c.Running()[0].ClientURL(), "member", "remove", before.Voters[removed])
		if result.Code != 0 {
			return errors.New(result.Output)
		}
		return nil
	})

	removed.Start()
	harness.ExpectRenewed(t, before, c.AwaitHealthy(), removed)
	c.ExpectKey("key", "value")
	aside := removed.Status().SetAside
	if len(aside) != 1 || aside[0].Reason == "" {
		t.Fatalf("want one copy set aside, with a reason; got %+v", aside)
	}
	_, err := os.Stat(aside[0].Path)
	harness.Must(t, err)
}

func TestLosingOurSideFilesLosesNothing(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	before := c.AwaitHealthy()
	c.Hosts[0].Put("key", "value")
	forget := func(hosts ...*harness.Host) {
		c.Stop(hosts...)
		for _, h := range hosts {
			harness.Must(t, os.Remove(filepath.Join(h.Dir, "member", "autoetcd.json")))
			harness.Must(t, os.RemoveAll(filepath.Join(h.Dir, "autoetcd")))
		}
		c.Start(hosts...)
	}

	forget(c.Hosts[0])
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())

	forget(c.Hosts...)
	after := c.AwaitHealthy()
	before.Lineage = after.Lineage // Nobody remembers it, so a new one is drawn.
	harness.ExpectSameMembers(t, before, after)
	c.ExpectKey("key", "value")
}

func TestADirectoryDeletedUnderARunningMember(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	before := c.AwaitHealthy()
	writer := c.StartWriter()
	victim := c.Leader()
	// Under another name, the member cannot add to it meanwhile.
	harness.Must(t, os.Rename(victim.Dir, victim.Dir+".deleted"))
	harness.Must(t, os.RemoveAll(victim.Dir+".deleted"))

	victim.AwaitStatus("take a new ID", func(s status.Status) bool {
		return slices.ContainsFunc(s.Members, func(m status.Member) bool {
			return m.Address == victim.Address() && m.Role == "voter" && m.ID != before.Voters[victim]
		})
	})
	after := c.AwaitHealthy()
	harness.ExpectRenewed(t, before, after, victim)

	victim.Kill().Start()
	harness.ExpectSameMembers(t, after, c.AwaitHealthy())
	writer.Verify()
}

func TestAStrayWithOtherDataStaysOut(t *testing.T) {
	t.Parallel()
	c, other := harness.NewCluster(t, 3), harness.NewCluster(t, 1)
	c.Start()
	other.Start()
	before := c.AwaitHealthy()
	other.Hosts[0].Put("key", "theirs")
	other.Stop()

	stray := c.Hosts[2].Stop()
	stray.Dir = other.Hosts[0].Dir
	expectUntouched := harness.Unchanged(t, filepath.Join(stray.Dir, "member"))
	if s := stray.Start().AwaitState("conflict", stray, c.Hosts[0]); s.Next == "" {
		t.Errorf("the conflict does not say what to do next: %+v", s)
	}
	c.ExpectNoService(stray)
	c.Hosts[0].Put("key", "ours")
	c.ExpectKey("key", "ours", c.Others(stray)...)
	stray.Stop()
	expectUntouched()

	stray.Wipe().Start()
	harness.ExpectRenewed(t, before, c.AwaitHealthy(), stray)
	c.ExpectKey("key", "ours")
}
