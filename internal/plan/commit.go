package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// A recovery has one commit point: the moment at which its decider installs the
// first copy. Until then the decider, and nobody else, may abort it. The proposer
// decides at first. If another host turns out to have the best copy, the proposer
// names it as the builder, everyone promises again, and that host decides.

// promisePatience is how long hosts stay stopped for one that has not promised.
const promisePatience = 30 * time.Second

// deciderOf finds the decider wherever it is. If it has left the attempt, it returns the host at its address.
func (o Observation) deciderOf(attempt model.Bootstrap) model.Peer {
	if r, ok := first(o.everyone(), attempt.DecidedBy); ok {
		return o.host(r.Address)
	}
	return o.host(attempt.Decider())
}

// inProgress reports whether a recovery has a decider in sight, which will commit or abort it.
func (o Observation) inProgress(attempt model.Bootstrap) bool {
	decider := o.deciderOf(attempt)
	return attempt.Recovery != nil && decider.Answers() && attempt.DecidedBy(decider.Report) && attempt.PromisedBy(decider.Report)
}

// completeRecovery continues an attempt that no host in sight has built.
func completeRecovery(o Observation, attempt model.Bootstrap) Decision {
	if failure, ok := o.failure(func(f model.Failure) bool { return f.Bootstrap == attempt.Generation.ClusterID }); ok {
		return do(Recovering, Abort{Failure: failure}, "%s", failure.Cause)
	}
	if attempt.DecidedBy(o.Self) {
		return o.decide(attempt)
	}
	decider := o.deciderOf(attempt)
	if decider.Report != nil && attempt.DecidedBy(decider.Report) && attempt.Binds(decider.Report) {
		// Having seen the builder's promise, this host cannot take an older report of it for its leaving.
		later := decider.Report.Promise.Bootstrap
		if builder := o.deciderOf(later); attempt.Recovery.SourceHost == "" && later.Recovery.SourceHost != "" && builder.Answers() && later.Binds(builder.Report) {
			return o.pledge(later, builder.Address+" has the best copy")
		}
		return wait(Recovering, "", "promised to %s; waiting for %s to write the first copy", attempt, decider.Address)
	}
	if why := o.abandoned(attempt); why != "" {
		return do(Recovering, Abort{}, "%s", why)
	}
	return wait(Recovering, "if this lasts, start those hosts; if they are gone, run `autoetcd recover`",
		"promised to %s; waiting for %s", attempt, list(o.undecided(attempt)))
}

// abandoned says why nobody can have built an attempt whose decider is not seen to stand by it.
func (o Observation) abandoned(attempt model.Bootstrap) string {
	// Had it built the attempt, that would be the data that it holds.
	if decider := o.host(attempt.Decider()); decider.Answers() && decider.Report.Disk == model.Intact && !attempt.Binds(decider.Report) {
		return decider.Address + " has left the attempt"
	}
	if why := o.deserted(attempt); why != "" {
		return why
	}
	// A host that serves has not promised.
	if r, ok := first(o.participants(), (*model.Report).Serves); ok && attempt.Recovery.SourceHost == "" {
		return fmt.Sprintf("%s still serves, and %s no longer proposes it", r.Address, attempt.Proposer())
	}
	return ""
}

// decide commits the attempt, aborts it, or passes it to the host with the best copy.
func (o Observation) decide(attempt model.Bootstrap) Decision {
	abort := func(why string) Decision {
		failure := &model.Failure{Bootstrap: attempt.Generation.ClusterID, RequestID: attempt.RequestID(), Cause: why}
		return do(Recovering, Abort{Failure: failure}, "%s", why)
	}
	if why := o.reasonToAbort(attempt); why != "" {
		return abort(why)
	}
	if undecided := o.undecided(attempt); len(undecided) > 0 {
		timer := "promises to " + attempt.Generation.ClusterID.String()
		if o.waited(timer) >= promisePatience {
			return abort(fmt.Sprintf("%s did not promise within %s", list(undecided), promisePatience))
		}
		decision := wait(Recovering, "", "promised to %s; waiting for %s", attempt, list(undecided))
		decision.Timer = timer
		return decision
	}

	// Every etcd has stopped, so the reports are final.
	hosts := each(attempt.Participants, func(s model.Participant) *model.Report { return o.host(s.Address).Report })
	if why := o.doubtAtCommit(attempt, hosts); why != "" {
		return abort(why)
	}
	source := o.sourceOf(attempt.Recovery, hosts)
	switch {
	case source.address == o.Self.Address:
		build := o.buildFrom(source, attempt, hosts)
		return do(Recovering, build, "%s", build.reason())
	case attempt.Recovery.SourceHost != "":
		return abort("the best copy is no longer on " + o.Self.Address)
	}
	passed := *attempt.Recovery
	passed.SourceHost, attempt.Recovery = source.address, &passed
	return o.pledge(attempt, source.address+" has the best copy")
}

func (o Observation) reasonToAbort(attempt model.Bootstrap) string {
	if o.SeedError != "" {
		return fmt.Sprintf("%s could not write the first copy: %s", o.Self.Address, o.SeedError)
	}
	if order := attempt.Recovery.Request; order != nil {
		// Otherwise an order could wait out a crash, and roll back the writes of days.
		if attempt.Recovery.SourceHost == "" && (o.Request == nil || o.Request.ID != order.ID) {
			return "the operator's command is no longer waiting"
		}
		if why := breachOf(*order, o); why != "" {
			return why
		}
	}
	if r := o.leftOutOf(attempt); r != nil {
		return r.Address + " serves clients, and takes no part"
	}
	for _, seat := range attempt.Participants {
		switch r := o.host(seat.Address).Report; {
		case o.moved(seat):
			return "the host that promised at " + seat.Address + " has moved"
		case r == nil:
		case !attempt.Includes(r):
			return seat.Address + " has left the attempt"
		case r.Promise != nil && !attempt.Binds(r) && !attempt.Supersedes(r.Promise):
			return "another recovery or restore has begun at " + r.Promise.Bootstrap.Proposer()
		}
	}
	return ""
}

// doubtAtCommit checks once more the terms of the order, or the evidence for going ahead without one.
func (o Observation) doubtAtCommit(attempt model.Bootstrap, hosts []*model.Report) string {
	if order := attempt.Recovery.Request; order != nil {
		return cmp.Or(shortfallOf(*order, o, hosts), o.lackOfRoom(*order, attempt.Voters(), 0))
	}
	l, proven := o.provenLoss()
	if !proven {
		return "it is no longer certain that quorum is lost"
	}
	return l.objection
}
