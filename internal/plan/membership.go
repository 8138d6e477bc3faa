package plan

import (
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// learnerTimeout is how long an unreachable learner may keep others from joining.
// It has no vote, so removing it risks nothing.
const learnerTimeout = 10 * time.Second

// nextChange returns the one membership change that is due, or else why the first
// has to wait, or nil. Only the leader acts on it; the others use it to explain.
func (c cluster) nextChange() (waiting *Decision) {
	if waiting = c.removeRetired(); waiting != nil && waiting.Action != nil {
		return waiting
	}
	for _, change := range []func() *Decision{
		c.followMoves, c.removeLost, c.promoteLearner, c.replaceUnreachable, c.admitCandidate, c.removeVanished, c.removeScaledAway,
		c.endSwap, c.beginSwap,
	} {
		step := change()
		if step != nil {
			*step = c.unlessPaused(*step)
		}
		// A change that waits must not hold up the one that it waits for.
		if step != nil && step.Action != nil {
			return c.unlessUnsure(step)
		} else if waiting == nil || step != nil && step.Replacing.Member != 0 && waiting.Replacing.Member == 0 {
			waiting = step
		}
	}
	return waiting
}

// unlessUnsure holds a change back while part of the cluster is out of sight (rules 7 and 8).
func (c cluster) unlessUnsure(step *Decision) *Decision {
	if conflicting := c.runningConflicting(c.view); len(conflicting) > 0 {
		return &Decision{Verdict: conflict(c.view, conflicting)}
	}
	if stock := filter(c.view.Voters(), c.agentless); len(stock) > 0 {
		return new(wait(Degraded, "run this release of autoetcd there",
			"will not %s while no agent answers for %s", step.Action, memberAddresses(stock)))
	}
	return step
}

// remove takes a member out unless that would cost quorum.
func (c cluster) remove(m model.Member, format string, args ...any) *Decision {
	step := do(Degraded, Remove{Member: m}, format, args...)
	if !m.Learner && len(c.view.Voters()) == 1 {
		return new(wait(Degraded, "add another host", "cannot %s (%s): it is the only voter", step.Action, step.Why))
	}
	if !c.canSpare(m) {
		return new(wait(Degraded, "bring the other voters back",
			"cannot %s (%s): too few of the other voters are ready", step.Action, step.Why))
	}
	if step.asked = c.retired(m) || c.scaledAway(m); c.holdsBack(step) {
		return &step
	}
	if waiting := c.awaitRecordOfRemoval(m); waiting != nil {
		return waiting
	}
	if m.ID == c.view.Leader {
		if transferee, ok := c.transferee(); ok {
			transfer := do(Degraded, TransferLeadership{To: transferee}, "the leader is about to be removed")
			transfer.asked = step.asked
			return &transfer
		}
	}
	return &step
}

// retired takes the others' word for a view on deleted files, which can record nothing.
func (c cluster) retired(m model.Member) bool {
	return c.view.HasRetired(m.ID) || c.view.Vanished && slices.ContainsFunc(c.related(c.view, sameCluster), func(r *model.Report) bool { return r.HasRetired(m.ID) })
}

func (c cluster) removeRetired() *Decision {
	m, ok := first(c.view.Members, c.retired)
	if !ok {
		return nil
	}
	// Whoever leads next must know too, or it would let the host back in.
	unaware := filter(c.related(c.view, sameCluster), func(r *model.Report) bool { return r.Ready && !r.Vanished && !r.HasRetired(m.ID) })
	if len(unaware) > 0 {
		return new(wait(Degraded, "if this lasts, check that their disks are writable",
			"waiting for %s to record that %s is retired", addresses(unaware), m.Address))
	}
	return c.remove(m, "an operator asked")
}

func (c cluster) removeLost() *Decision {
	for _, m := range c.managed() {
		if disk, lost := c.lost(m); lost {
			return c.remove(m, "its disk is %s", disk)
		}
	}
	return nil
}

func (c cluster) promoteLearner() *Decision {
	for _, m := range c.managed() {
		switch {
		case !m.Learner:
		case c.ready(m) && !c.vanished(m):
			return new(do(Degraded, Promote{Member: m}, "it has caught up"))
		case c.unreachableFor(m, learnerTimeout) && len(c.candidates()) > 0:
			return c.remove(m, "the learner is unreachable, and another host is waiting")
		case c.overdue(m):
			return c.remove(m, "the learner has been unreachable for %s", c.Policy.ReplaceAfter)
		}
	}
	return nil
}

func (c cluster) overdue(m model.Member) bool {
	return c.Policy.ReplaceAfter > 0 && c.unreachableFor(m, c.Policy.ReplaceAfter)
}

func (c cluster) replaceUnreachable() *Decision {
	spares := c.candidates()
	for _, m := range filter(c.view.Voters(), c.overdue) {
		lapse := "it has been unreachable"
		if c.hasStalled(m) {
			lapse = "its disk has been stalled"
		}
		switch {
		case c.view.Excludes(model.Nodes, m.Address):
			return c.remove(m, "%s for %s, and its Node is gone", lapse, c.Policy.ReplaceAfter)
		case len(spares) > 0:
			return c.remove(m, "%s for %s, and %s can take its place", lapse, c.Policy.ReplaceAfter, spares[0].Address)
		}
	}
	return nil
}

// admitCandidate adds one learner at a time (rule 2).
func (c cluster) admitCandidate() *Decision {
	candidates, members, voters := c.candidates(), len(c.managed()), len(c.view.Voters())
	if len(candidates) == 0 || members > voters || members >= c.Policy.MaxVoters {
		return nil
	}
	m := newMember(candidates[0], c.view.Members)
	m.PeerURLs = c.unclaimedSpelling(m, m.PeerURLs)
	switch m.Learner = len(c.view.Members)-voters < max(1, c.Policy.MaxLearners); {
	case m.Learner:
		return new(do(Degraded, AddMember{Member: m}, "it is blank, and the cluster has room for a member"))
	case c.readyVotersBut(0) >= quorum(voters+1):
		return new(do(Degraded, AddMember{Member: m}, "it is blank, a person's learners fill --max-learners, and the others are a quorum without it"))
	}
	return new(wait(Degraded, "promote or remove one of them, or raise --max-learners on every member",
		"cannot add %s: a person's learners fill --max-learners, and as a voter it would cost quorum", m.Address))
}
