package contract

import "github.com/autoetcd/autoetcd/internal/model"

func exchanges(c *check) {
	a, b, off := c.Add("a"), c.Add("b"), c.Add("c")
	off.SwitchOff()
	ours := model.Message{Instance: 1, Report: model.Report{Address: a.Address, Name: a.Name, PeerURLs: a.PeerURLs, Disk: model.Blank}}
	answers := a.Transport.Exchange(c.Context(), ours, off.Address, b.Address)
	c.expect(len(answers) == 2 && answers[0].Err != nil && answers[1].Err == nil, "an error and an answer, in order", answers)
	c.expect(answers[0].Off && !answers[1].Off, "that only the first is off", answers)
	theirs := answers[1].Message
	c.expect(theirs.Report.Address == b.Address && theirs.Report.Disk == model.Blank && theirs.Report.NextID != 0, "the report of a blank host", theirs)

	for _, h := range []Host{b, off} {
		_, err := a.Transport.FetchSnapshot(c.Context(), h.Address, first.ClusterID)
		c.expect(err != nil, "no snapshot from a host that does not run the cluster", h.Name)
	}
}

func raftCallers(c *check) {
	leader, b := c.start(c.create()), c.Add("b")
	c.expect(b.Transport.RaftCaller() == 0, "no caller at a host that is no member", b.Transport.RaftCaller())
	c.addLearner(leader, b, 2)
	c.await("a caller", func() bool { return b.Transport.RaftCaller() == first.ClusterID })
	leader.Stop()
	c.await("no caller", func() bool { return b.Transport.RaftCaller() == 0 })
}
