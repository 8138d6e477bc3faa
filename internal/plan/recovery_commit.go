package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// A recovery has one commit point: the moment at which its decider installs the
// seed member. Until then the decider, and nobody else, may abort it. The proposer
// decides at first. If another host turns out to have the best copy, the proposer
// names it as the source host, everyone promises again, and that host decides.

// PromiseTimeout is how long hosts stay stopped for one that has not promised.
const PromiseTimeout = 30 * time.Second

// deciderOf finds the decider wherever it is. If it has left the bootstrap, it returns the host at its address.
func (o Observation) deciderOf(bootstrap model.Bootstrap) model.Peer {
	if r, ok := first(o.everyone(), bootstrap.DecidedBy); ok {
		return o.host(r.Address)
	}
	return o.host(bootstrap.Decider())
}

// inProgress reports whether a recovery has a decider in sight, which will commit or abort it.
func (o Observation) inProgress(bootstrap model.Bootstrap) bool {
	decider := o.deciderOf(bootstrap)
	return bootstrap.Recovery != nil && decider.Answers() && bootstrap.DecidedBy(decider.Report) && bootstrap.PromisedBy(decider.Report)
}

// completeRecovery continues a bootstrap whose seed member is not in sight.
func completeRecovery(o Observation, bootstrap model.Bootstrap) Decision {
	if failure, ok := o.failure(func(f model.Failure) bool { return f.Bootstrap == bootstrap.Generation.ClusterID }); ok {
		return do(Recovering, Abort{Failure: failure}, "%s", failure.Cause)
	}
	if bootstrap.DecidedBy(o.Self) {
		return o.decide(bootstrap)
	}
	decider := o.deciderOf(bootstrap)
	if decider.Report != nil && bootstrap.DecidedBy(decider.Report) && bootstrap.Binds(decider.Report) {
		// Having seen the source host's promise, this host cannot take an older report of it for its leaving.
		later := decider.Report.Promise.Bootstrap
		if chosen := o.deciderOf(later); bootstrap.Recovery.SourceHost == "" && later.Recovery.SourceHost != "" && chosen.Answers() && later.Binds(chosen.Report) {
			return o.promiseTo(later, chosen.Address+" has the best copy")
		}
		return wait(Recovering, "", "promised to %s; waiting for %s to write the seed member", bootstrap, decider.Address)
	}
	if why := o.abandoned(bootstrap); why != "" {
		return do(Recovering, Abort{}, "%s", why)
	}
	return wait(Recovering, "if this lasts, start those hosts; if they are gone, run `autoetcd recover`",
		"promised to %s; waiting for %s", bootstrap, list(o.undecided(bootstrap)))
}

// abandoned says why to leave a bootstrap whose decider is not seen to stand by it.
func (o Observation) abandoned(bootstrap model.Bootstrap) string {
	// Had it committed the bootstrap, that would be the data that it holds.
	if decider := o.host(bootstrap.Decider()); decider.Answers() && decider.Report.Disk == model.Intact && !bootstrap.Binds(decider.Report) {
		return decider.Address + " has left the bootstrap"
	}
	if why := o.deserted(bootstrap); why != "" {
		return why
	}
	// A host that serves has not promised.
	if r, ok := first(o.participants(), (*model.Report).Serves); ok && bootstrap.Recovery.SourceHost == "" {
		return fmt.Sprintf("%s still serves, and %s no longer proposes it", r.Address, bootstrap.Proposer())
	}
	// Whatever the source host did before it went, this host's vote could now only make a second cluster.
	replaced := o.related(o.Self, sameCluster)
	if o.Self.Disk == model.Blank {
		replaced = filter(o.others(), func(r *model.Report) bool { return r.Generation.Number < bootstrap.Generation.Number })
	}
	if r, ok := first(replaced, (*model.Report).Serves); ok && !o.host(bootstrap.Decider()).Answers() {
		return fmt.Sprintf("%s serves the old generation again, and %s does not answer", r.Address, bootstrap.Decider())
	}
	return ""
}

// decide commits the bootstrap, aborts it, or passes it to the host with the best copy.
func (o Observation) decide(bootstrap model.Bootstrap) Decision {
	abort := func(why string) Decision {
		failure := &model.Failure{Bootstrap: bootstrap.Generation.ClusterID, RequestID: bootstrap.RequestID(), Cause: why}
		return do(Recovering, Abort{Failure: failure}, "%s", why)
	}
	if why := o.reasonToAbort(bootstrap); why != "" {
		return abort(why)
	}
	if undecided := o.undecided(bootstrap); len(undecided) > 0 {
		timer := "promises to " + bootstrap.Generation.ClusterID.String()
		decision := wait(Recovering, "", "promised to %s; waiting for %s", bootstrap, list(undecided))
		if o.waited(timer) >= PromiseTimeout {
			decision = abort(fmt.Sprintf("%s did not promise within %s", list(undecided), PromiseTimeout))
		}
		decision.Timer = timer
		return decision
	}

	// Every etcd has stopped, so the reports are final.
	hosts := o.reportsOf(bootstrap)
	if why := o.doubtAtCommit(bootstrap, hosts); why != "" {
		return abort(why)
	}
	source := o.sourceOf(bootstrap.Recovery, hosts)
	switch {
	case source.address == o.Self.Address:
		seed := o.seedFrom(source, bootstrap, hosts)
		return do(Recovering, seed, "%s", seed.reason())
	case bootstrap.Recovery.SourceHost != "":
		return abort("the best copy is no longer on " + o.Self.Address)
	}
	passed := *bootstrap.Recovery
	passed.SourceHost, bootstrap.Recovery = source.address, &passed
	return o.promiseTo(bootstrap, source.address+" has the best copy")
}

func (o Observation) reportsOf(b model.Bootstrap) []*model.Report {
	return each(b.Participants, func(p model.Participant) *model.Report { return o.host(p.Address).Report })
}

func (o Observation) reasonToAbort(bootstrap model.Bootstrap) string {
	if o.SeedError != "" {
		return fmt.Sprintf("%s could not write the seed member: %s", o.Self.Address, o.SeedError)
	}
	if request := bootstrap.Recovery.Request; request != nil {
		// Otherwise a request could wait out a crash, and roll back the writes of days.
		if bootstrap.Recovery.SourceHost == "" && (o.Request == nil || o.Request.ID != request.ID) {
			return "the operator's command is no longer waiting"
		}
		if why := breachOf(*request, o); why != "" {
			return why
		}
	}
	if r := o.leftOutOf(bootstrap); r != nil {
		return r.Address + " serves clients, and takes no part"
	}
	for _, participant := range bootstrap.Participants {
		switch r := o.host(participant.Address).Report; {
		case o.moved(participant):
			return "the host that promised at " + participant.Address + " has moved"
		case r == nil:
		case !bootstrap.Includes(r):
			return participant.Address + " has left the bootstrap"
		case r.Promise != nil && !bootstrap.Binds(r) && !bootstrap.Supersedes(r.Promise):
			return "another recovery or restore has begun at " + r.Promise.Bootstrap.Proposer()
		}
	}
	return ""
}

// doubtAtCommit checks once more the terms of the request, or the evidence for going ahead without one.
func (o Observation) doubtAtCommit(bootstrap model.Bootstrap, hosts []*model.Report) string {
	if request := bootstrap.Recovery.Request; request != nil {
		return cmp.Or(shortfallOf(*request, o, hosts), o.lackOfRoom(*request, bootstrap.Voters(), 0))
	}
	l, proven := o.provenLoss()
	if !proven {
		return "it is no longer certain that quorum is lost"
	}
	return l.objection
}
