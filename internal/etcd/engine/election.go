package engine

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/raft/v3"
)

const (
	firstLinkPoll = 5 * time.Millisecond
	lastLinkPoll  = 100 * time.Millisecond
	// startingSlots lengthens the turns of members that are still busy starting.
	startingSlots = 3
)

// campaignOnceLinked saves a starting cluster the second or two of an election
// timeout. It asks by pre-vote, which a cluster that has a leader ignores.
func (e *Engine) campaignOnceLinked() {
	if !e.server.Cfg.PreVote {
		return
	}
	term := e.node.Status().GetTerm()
	// Raft refuses to campaign until it has replayed its log.
	replayed := func() bool {
		status := e.node.Status()
		return status.Applied >= status.GetCommit()
	}
	for wait := firstLinkPoll; !e.linkedToQuorum() || !replayed(); wait = min(wait+time.Millisecond, lastLinkPoll) {
		if !e.pause(wait) || e.server.Lead() != 0 {
			return
		}
	}
	e.campaignInTurns(e.voters(), term, startingSlots)
}

// campaignInTurns returns the leader once there is one, or zero after an election
// timeout. Candidates take turns, since only one with the longest log can win.
// The turns lengthen, so that votes on a slow network or disk get to be counted.
func (e *Engine) campaignInTurns(candidates []*membership.Member, term uint64, slots uint) types.ID {
	rank := slices.IndexFunc(candidates, func(m *membership.Member) bool { return m.ID == e.server.MemberID() })
	slot := time.Duration(slots*e.server.Cfg.TickMs) * time.Millisecond / 10
	deadline := time.Now().Add(e.electionTimeout())
	for wait := slot/5 + time.Duration(rank)*slot; rank >= 0 && e.pause(wait) && time.Now().Before(deadline); wait = time.Duration(len(candidates)+rank) * slot {
		status := e.node.Status()
		if status.Lead != raft.None {
			return types.ID(status.Lead)
		}
		// A new term means that a vote is under way, which gets one more turn to end.
		if status.GetTerm() == term {
			_ = e.node.Campaign(context.Background()) // fails only once stopped
		}
		term, slot = status.GetTerm(), slot*3/2
	}
	return 0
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
