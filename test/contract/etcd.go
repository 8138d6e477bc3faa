package contract

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/agent"
	"github.com/autoetcd/autoetcd/internal/model"
)

func memberIn(etcd agent.Etcd, id model.ID) (model.Member, bool) {
	return (&model.Report{Members: etcd.View().Members}).Member(id)
}

// addLearner returns once the leader has applied the change.
func (c *check) addLearner(leader agent.Etcd, h Host, id model.ID) {
	c.Helper()
	learner := h.member(id)
	learner.Learner = true
	c.must(leader.AddMember(c.Context(), learner))
	c.await("the learner to be listed", func() bool { m, ok := memberIn(leader, id); return ok && m.Learner })
}

func (c *check) copyFrom(source agent.Etcd, h Host, id model.ID) error {
	c.inspect(h)
	snapshot := source.Snapshot()
	defer snapshot.Close()
	return h.Disk.Copy(id, snapshot, recordOf(first))
}

// pair returns two voters, the leader first.
func (c *check) pair() (leader, follower agent.Etcd) {
	c.Helper()
	leader, b := c.start(c.create()), c.Add("b")
	c.addLearner(leader, b, 2)
	c.must(c.copyFrom(leader, b, 2))
	c.inspect(b)
	follower = c.start(b)
	c.must(leader.Promote(c.Context(), 2))
	c.await("the follower to see its promotion", func() bool { m, _ := memberIn(follower, 2); return !m.Learner })
	return leader, follower
}

func joining(c *check) {
	leader, b := c.start(c.create()), c.Add("b")
	c.expect(c.copyFrom(leader, b, 2) != nil, "no copy for a member that is not listed", nil)
	c.expect(c.inspect(b).Disk == model.Blank, "a disk that is still blank", nil)

	c.addLearner(leader, b, 2)
	m, _ := memberIn(leader, 2)
	c.expect(!m.Linked && m.Address == b.Address, "a learner at that address, with no link yet", m)
	c.must(c.copyFrom(leader, b, 2))
	got := c.inspect(b)
	c.expect(got.Disk == model.Intact && got.ID == 2 && len(got.Members) == 2, "member 2 of two", got)

	learner := c.start(b)
	c.expect(learner.View().Leader == 1, "that member 1 leads", learner.View())
	c.await("a link", func() bool { m, _ := memberIn(leader, 2); return m.Linked })
	c.must(leader.Promote(c.Context(), 2))
	c.await("a second voter", func() bool { m, _ := memberIn(learner, 2); return !m.Learner })
}

func removal(c *check) {
	a, b := c.create(), c.Add("b")
	leader := c.start(a)
	c.addLearner(leader, b, 2)
	c.must(leader.Remove(c.Context(), 2))
	c.await("the removal", func() bool { return slices.Contains(leader.View().Removed, 2) && len(leader.View().Members) == 1 })
	c.expect(leader.AddMember(c.Context(), b.member(2)) != nil, "a refusal of the removed ID", nil)

	leader.Stop()
	got := c.inspect(a)
	c.expect(slices.Equal(got.Removed, []model.ID{2}) && len(got.Members) == 1, "the removal on the disk", got)
}

func minority(c *check) {
	leader, follower := c.pair()
	follower.Stop()
	select {
	case <-follower.Stopped():
	default:
		c.Fatal("Stopped is still open after Stop")
	}
	c.expect(len(follower.View().Members) == 2, "a view after the stop", follower.View())
	c.await("the other to be unready, and unlinked", func() bool { m, _ := memberIn(leader, 2); return !leader.View().Ready && !m.Linked })
}

func transfer(c *check) {
	leader, follower := c.pair()
	c.must(leader.TransferLeadership(c.Context(), 2, true))
	c.await("the new leader", func() bool { return leader.View().Leader == 2 && follower.View().Leader == 2 })
	leader.StepAside(true)
	c.expect(leader.View().SteppedAside, "a member that has stepped aside", leader.View())
	leader.StepAside(false)
	c.expect(!leader.View().SteppedAside, "a member that is back", leader.View())
	follower.Leave(c.Context())
	c.expect(!follower.View().Ready, "a member that is unready once it leaves", follower.View())
}

func deletedFiles(c *check) {
	a, b := c.create(), c.Add("b")
	etcd := c.start(a)
	c.expect(!a.Disk.Vanished(), "files in place", nil)
	a.DeleteFiles()
	c.expect(a.Disk.Vanished() && etcd.View().Ready, "a ready etcd on deleted files", etcd.View())

	c.addLearner(etcd, b, 2)
	c.must(c.copyFrom(etcd, b, 2))
	etcd.Stop()
	got := c.inspect(a)
	c.expect(got.Disk == model.Blank, "a blank disk after the stop", got)
}
