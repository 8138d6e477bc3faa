package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// enterRecovery returns this host's next step into a recovery, if one is due.
func (o Observation) enterRecovery() (Decision, bool) {
	self := o.Self
	if o.Request != nil {
		if _, refused := o.failure(func(f model.Failure) bool { return f.RequestID == o.Request.ID }); !refused && !o.Proposed {
			return o.takeOrder(*o.Request), true
		}
	}
	proposals := filter(o.proposals(), o.mayFollow)
	if attempt, ok := first(proposals, func(a model.Bootstrap) bool { return a.RequestID() != 0 }); ok {
		return o.pledge(attempt, "an operator asked at "+attempt.Proposer()), true
	}

	// Unasked, each host sees the proof for itself.
	l, proven := o.provenLoss()
	if !proven || l.objection != "" {
		return Decision{}, false
	}
	if len(proposals) > 0 {
		return o.pledge(proposals[0], l.what), true
	}
	hosts := o.participants()
	free := all(hosts, func(r *model.Report) bool { return r.Promise == nil })
	if free && len(hosts) > 0 && hosts[0].Address == self.Address && o.waited(o.lossTimer()) >= o.Policy.RecoverAfter {
		decision := o.pledge(o.proposeRecovery(hosts, nil), fmt.Sprintf("%s; that has lasted %s", l.what, o.Policy.RecoverAfter))
		decision.Timer = o.lossTimer()
		return decision, true
	}
	return Decision{}, false
}

// takeOrder checks the terms of an order before anything stops, and proposes it.
func (o Observation) takeOrder(order model.Request) Decision {
	hosts := filter(o.participants(), func(r *model.Report) bool { return slices.Contains(order.Addresses(), r.Address) })
	why := cmp.Or(breachOf(order, o), shortfallOf(order, o, hosts), o.obstacleTo(order, hosts, 0))
	if len(hosts) != len(order.Shown) || !slices.Contains(hosts, o.Self) {
		why = fmt.Sprintf("it is for %s, of which only [%s] still answer to %s", list(order.Addresses()), addresses(hosts), o.Self.Address)
	}
	if why == "" {
		step := o.pledge(o.proposeRecovery(hosts, &order), "an operator asked")
		if step.Action != nil {
			return step
		}
		why = step.Reason + "; " + step.Advice
	}
	return do(Recovering, Refuse{Failure: model.Failure{RequestID: order.ID, Cause: why}}, "%s", why)
}

// obstacleTo says what keeps the hosts from carrying out an order; empty if nothing.
// upload is the room that this host needs beyond a copy of the data.
func (o Observation) obstacleTo(order model.Request, hosts []*model.Report, upload int64) string {
	for _, r := range hosts {
		if r.Promise != nil && o.inProgress(r.Promise.Bootstrap) && (r.Promise.Bootstrap.RequestID() != 0 || r == o.Self && !o.mayGiveUp(r.Promise.Bootstrap)) {
			return "another recovery or restore is under way; follow it with `autoetcd status --watch`"
		}
	}
	if why := olderRelease(hosts); why != "" {
		return why + "; finish the upgrade first"
	}
	return o.lackOfRoom(order, o.proposeRecovery(hosts, &order).Voters(), upload)
}

// olderRelease names a host that would choose a builder by itself, so that there could be two.
func olderRelease(hosts []*model.Report) string {
	if r, ok := first(hosts, func(r *model.Report) bool { return r.CalledAs == "" }); ok {
		return r.Address + " runs an older release of autoetcd"
	}
	return ""
}

// mayFollow reports whether this host may promise itself to another host's recovery.
func (o Observation) mayFollow(attempt model.Bootstrap) bool {
	if attempt.Recovery == nil || o.leftOutOf(attempt) != nil || olderRelease([]*model.Report{o.host(attempt.Proposer()).Report}) != "" {
		return false
	}
	if order := attempt.Recovery.Request; order != nil && changeAt(*order, o.Self) != "" {
		return false
	}
	own := o.Self.Promise
	return attempt.Recovery.SourceHost == "" && (own == nil || attempt.Supersedes(own) && o.mayGiveUp(own.Bootstrap))
}

// mayGiveUp is false while another host in sight may be committing the attempt.
func (o Observation) mayGiveUp(attempt model.Bootstrap) bool {
	return attempt.DecidedBy(o.Self) || !o.inProgress(attempt)
}

// leftOutOf returns a host that serves clients and has no seat, beside which an attempt must not succeed.
func (o Observation) leftOutOf(attempt model.Bootstrap) *model.Report {
	r, _ := first(o.participants(), func(r *model.Report) bool { return r.Serves() && !attempt.Includes(r) })
	return r
}

// lossTimer starts again whenever the backup grows, for then a cluster is alive somewhere.
func (o Observation) lossTimer() string {
	return fmt.Sprint("loss at ", each(o.backups(), func(h model.Head) model.Position { return h.Position }))
}

// awaitRecovery adds the wait of rule 6 to what a host does anyway. It keeps
// running meanwhile, so that a volume that mounts late is all it takes.
func (o Observation) awaitRecovery(decision Decision) Decision {
	l, proven := o.provenLoss()
	if !proven || decision.State == Conflict {
		return decision
	}
	if l.objection == "" {
		decision.Timer = o.lossTimer()
	}
	if decision.Action == nil && decision.State != StateDamaged {
		decision.Verdict = l.verdict(o)
	}
	return decision
}

// participants returns the hosts that can take part, sorted by address.
func (o Observation) participants() []*model.Report {
	hosts := filter(o.everyone(), func(r *model.Report) bool {
		return r.Disk != model.Retired && !r.ScaledAway() && o.host(r.Address).Reachable && o.mayHaveData(r)
	})
	slices.SortFunc(hosts, byAddress)
	return hosts
}

// pledge stops etcd first, so that this host's report tells where its log ends for good.
func (o Observation) pledge(attempt model.Bootstrap, why string) Decision {
	if o.Self.Running {
		return do(Recovering, Stop{KeepCopy: o.Self.Vanished}, "%s", why)
	}
	if step, ok := o.prepareStock(); ok {
		return step
	}
	return do(Recovering, SavePromise{Promise: model.Promise{Bootstrap: attempt, MemberID: o.Self.NextID}}, "%s", why)
}

func (o Observation) proposeRecovery(hosts []*model.Report, order *model.Request) model.Bootstrap {
	generation := model.Generation{ClusterID: o.Fresh.ClusterID, Lineage: o.lineageToContinue(order), Number: max(1, o.highestGeneration()) + 1}
	recovery := &model.Recovery{Proposer: o.Self.Address, Request: order}
	for _, r := range hosts {
		if r.Promise != nil && !slices.Contains(recovery.Supersedes, r.Promise.Bootstrap.Generation.ClusterID) {
			recovery.Supersedes = append(recovery.Supersedes, r.Promise.Bootstrap.Generation.ClusterID)
		}
	}

	// The likely source comes first, and then the hosts that have had data.
	source := o.sourceOf(recovery, hosts)
	rank := func(r *model.Report) []uint64 {
		return []uint64{bit(r.Address == source.address), bit(r.Disk == model.Intact)}
	}
	hosts = slices.SortedStableFunc(slices.Values(hosts), func(a, b *model.Report) int { return slices.Compare(rank(b), rank(a)) })
	attempt := propose(generation, hosts, o.Policy.MaxVoters)
	slices.SortFunc(attempt.Participants, func(a, b model.Participant) int { return cmp.Compare(a.Address, b.Address) })
	attempt.Recovery = recovery
	return attempt
}
