package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// ErrUnderWay refuses a second request.
var ErrUnderWay = errors.New("another recovery or restore is under way; follow it with `autoetcd status --watch`")

// enterRecovery returns this host's next step into a recovery, if one is due.
func (o Observation) enterRecovery() (Decision, bool) {
	self := o.Self
	if o.Request != nil {
		if _, refused := o.failure(func(f model.Failure) bool { return f.RequestID == o.Request.ID }); !refused && !o.Proposed {
			return o.takeRequest(*o.Request), true
		}
	}
	proposals := filter(o.proposals(), o.mayFollow)
	if bootstrap, ok := first(proposals, func(a model.Bootstrap) bool { return a.RequestID() != 0 }); ok {
		return o.promiseTo(bootstrap, "an operator asked at "+bootstrap.Proposer()), true
	}

	// With no request, each host checks the evidence for itself.
	l, proven := o.provenLoss()
	if !proven || l.objection != "" {
		return Decision{}, false
	}
	if len(proposals) > 0 {
		return o.promiseTo(proposals[0], l.what), true
	}
	hosts := o.participants()
	free := all(hosts, func(r *model.Report) bool { return r.Promise == nil })
	if free && len(hosts) > 0 && hosts[0].Address == self.Address && o.waited(o.lossTimer()) >= o.Policy.RecoverAfter {
		decision := o.promiseTo(o.proposeRecovery(hosts, nil), fmt.Sprintf("%s; that has lasted %s", l.what, o.Policy.RecoverAfter))
		decision.Timer = o.lossTimer()
		return decision, true
	}
	return Decision{}, false
}

// takeRequest checks the terms of a request before anything stops, and proposes it.
func (o Observation) takeRequest(request model.Request) Decision {
	hosts := filter(o.participants(), func(r *model.Report) bool { return slices.Contains(request.Addresses(), r.Address) })
	why := cmp.Or(breachOf(request, o), shortfallOf(request, o, hosts), o.obstacleTo(request, hosts, 0))
	if len(hosts) != len(request.Shown) || !slices.Contains(hosts, o.Self) {
		why = fmt.Sprintf("it is for %s, of which only [%s] still answer to %s", list(request.Addresses()), addresses(hosts), o.Self.Address)
	}
	if why == "" {
		step := o.promiseTo(o.proposeRecovery(hosts, &request), "an operator asked")
		if step.Action != nil {
			return step
		}
		why = step.Reason + "; " + step.Advice
	}
	return do(Recovering, Refuse{Failure: model.Failure{RequestID: request.ID, Cause: why}}, "%s", why)
}

// obstacleTo says what keeps the hosts from carrying out a request; empty if nothing.
// upload is the room that this host needs beyond a copy of the data.
func (o Observation) obstacleTo(request model.Request, hosts []*model.Report, upload int64) string {
	for _, r := range hosts {
		if r.Promise != nil && o.inProgress(r.Promise.Bootstrap) && (r.Promise.Bootstrap.RequestID() != 0 || r == o.Self && !o.mayGiveUp(r.Promise.Bootstrap)) {
			return ErrUnderWay.Error()
		}
	}
	if why := o.runsWithoutAgent(hosts); why != "" {
		return why + ", and would serve on; run this release of autoetcd there, or stop that etcd"
	}
	return o.lackOfRoom(request, o.proposeRecovery(hosts, &request).Voters(), upload)
}

// SeesEtcdWithoutAgent reports whether a request would be refused for an etcd that no agent speaks for.
func SeesEtcdWithoutAgent(o Observation) bool { return o.runsWithoutAgent(o.participants()) != "" }

// runsWithoutAgent names an etcd that no request can stop: stock etcd, or an older release (rule 16).
func (o Observation) runsWithoutAgent(hosts []*model.Report) string {
	for _, r := range hosts {
		c := o.cluster(r)
		outOfReach := func(m model.Member) bool {
			host, ok := c.owner(m)
			return c.agentless(m) || ok && host.Running && !o.host(host.Address).Reachable
		}
		if voters := filter(r.Voters(), outOfReach); len(voters) > 0 {
			return memberAddresses(voters) + " runs etcd with no agent in reach"
		}
	}
	if o.RaftCaller != 0 && !slices.ContainsFunc(o.others(), func(r *model.Report) bool { return r.Generation.ClusterID == o.RaftCaller }) && !o.hearsOtherToken() {
		return fmt.Sprintf("a member of cluster ID %s runs etcd with no agent in reach", o.RaftCaller)
	}
	return ""
}

// mayFollow reports whether this host may promise itself to another host's recovery.
func (o Observation) mayFollow(bootstrap model.Bootstrap) bool {
	if bootstrap.Recovery == nil || o.leftOutOf(bootstrap) != nil {
		return false
	}
	if request := bootstrap.Recovery.Request; request != nil && changeAt(*request, o.Self) != "" {
		return false
	}
	own := o.Self.Promise
	return bootstrap.Recovery.SourceHost == "" && (own == nil || bootstrap.Supersedes(own) && o.mayGiveUp(own.Bootstrap))
}

// mayGiveUp is false while another host in sight may be committing the bootstrap.
func (o Observation) mayGiveUp(bootstrap model.Bootstrap) bool {
	return bootstrap.DecidedBy(o.Self) || !o.inProgress(bootstrap)
}

// leftOutOf returns a host that serves clients and takes no part, beside which a bootstrap must not succeed.
func (o Observation) leftOutOf(bootstrap model.Bootstrap) *model.Report {
	r, _ := first(o.participants(), func(r *model.Report) bool { return r.Serves() && !bootstrap.Includes(r) })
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
	} else if l.held {
		decision.HeldBack = "take part in rebuilding the quorum"
	}
	if decision.Action == nil && decision.State != StateDamaged {
		decision.Verdict = l.verdict(o)
	}
	return decision
}

// participants returns the hosts that can take part, sorted by address.
func (o Observation) participants() []*model.Report {
	hosts := filter(o.everyone(), func(r *model.Report) bool {
		return r.Disk != model.Retired && !r.ScaledAway() && o.host(r.Address).Reachable && o.admits(r)
	})
	slices.SortFunc(hosts, byAddress)
	return hosts
}

// promiseTo stops etcd first, so that this host's report tells where its log ends for good.
func (o Observation) promiseTo(bootstrap model.Bootstrap, why string) Decision {
	if o.Self.Running {
		return do(Recovering, Stop{KeepCopy: o.Self.Vanished}, "%s", why)
	}
	if step, ok := o.prepareStock(); ok {
		return step
	}
	return do(Recovering, SavePromise{Promise: model.Promise{Bootstrap: bootstrap, MemberID: o.Self.NextID}}, "%s", why)
}

func (o Observation) proposeRecovery(hosts []*model.Report, request *model.Request) model.Bootstrap {
	generation := model.Generation{ClusterID: o.Fresh.ClusterID, Lineage: o.lineageToContinue(request), Number: max(1, o.highestGeneration()) + 1}
	recovery := &model.Recovery{Proposer: o.Self.Address, Request: request}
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
	bootstrap := propose(generation, hosts, o.Policy.MaxVoters)
	slices.SortFunc(bootstrap.Participants, func(a, b model.Participant) int { return cmp.Compare(a.Address, b.Address) })
	bootstrap.Recovery = recovery
	return bootstrap
}
