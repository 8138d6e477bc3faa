package engine

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/raft/v3"
)

const (
	linkPoll = 5 * time.Millisecond
	// campaignStagger keeps members that start together from splitting the vote.
	campaignStagger = 30 * time.Millisecond
)

// campaignOnceLinked saves a starting cluster the second or two of an election
// timeout. It asks by pre-vote, which a cluster that has a leader ignores.
func (e *Engine) campaignOnceLinked() {
	rank := slices.IndexFunc(e.voters(), func(m *membership.Member) bool { return m.ID == e.server.MemberID() })
	if rank < 0 || !e.server.Cfg.PreVote {
		return
	}
	term := e.node.Status().GetTerm()
	// Raft refuses to campaign until it has replayed its log.
	replayed := func() bool {
		status := e.node.Status()
		return status.Applied >= status.GetCommit()
	}
	for wait := linkPoll; !e.linkedToQuorum() || !replayed(); wait = min(wait+time.Millisecond, campaignStagger*3) {
		if !e.pause(wait) || e.server.Lead() != 0 {
			return
		}
	}
	if e.pause(time.Duration(rank)*campaignStagger) && e.undisturbedSince(term) {
		_ = e.node.Campaign(context.Background()) // fails only once stopped
	}
}

// undisturbedSince reports whether this member has seen neither a leader nor an election.
func (e *Engine) undisturbedSince(term uint64) bool {
	status := e.node.Status()
	return status.Lead == raft.None && status.GetTerm() == term
}

// linkedToQuorum counts this member too.
func (e *Engine) linkedToQuorum() bool {
	voters, present := e.voters(), 0
	for _, m := range voters {
		if m.ID == e.server.MemberID() || e.linked(m.ID) {
			present++
		}
	}
	return present > len(voters)/2
}

func (e *Engine) voters() []*membership.Member {
	return slices.DeleteFunc(e.server.Cluster().Members(), func(m *membership.Member) bool { return m.IsLearner })
}

// inTouch fails as soon as the links say that a read would, which is long before it times out.
func (e *Engine) inTouch() bool {
	if leader := e.server.Leader(); leader != e.server.MemberID() {
		return e.linked(leader)
	}
	return e.linkedToQuorum()
}
