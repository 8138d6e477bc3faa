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
func (o Observation) deciderOf(attempt model.Attempt) model.Peer {
	if r, ok := first(o.everyone(), attempt.DecidedBy); ok {
		return o.host(r.Address)
	}
	return o.host(attempt.Decider())
}

// inProgress reports whether a recovery has a decider in sight, which will commit or abort it.
func (o Observation) inProgress(attempt model.Attempt) bool {
	decider := o.deciderOf(attempt)
	return attempt.Recovery != nil && decider.Answers() && attempt.DecidedBy(decider.Report) && attempt.PromisedBy(decider.Report)
}

// completeRecovery continues an attempt that no host in sight has built.
func completeRecovery(o Observation, attempt model.Attempt) Decision {
	if failure, ok := o.failure(func(f model.Failure) bool { return f.Attempt == attempt.Generation.ClusterID }); ok {
		return do(Recovering, Withdraw{Failure: failure}, "%s", failure.Cause)
	}
	if attempt.DecidedBy(o.Self) {
		return o.decide(attempt)
	}
	decider := o.deciderOf(attempt)
	if decider.Report != nil && attempt.DecidedBy(decider.Report) && attempt.Binds(decider.Report) {
		// Having seen the builder's promise, this host cannot take an older report of it for its leaving.
		later := decider.Report.Promise.Attempt
		if builder := o.deciderOf(later); attempt.Recovery.Builder == "" && later.Recovery.Builder != "" && builder.Answers() && later.Binds(builder.Report) {
			return o.pledge(later, builder.Address+" has the best copy")
		}
		return wait(Recovering, "", "promised to %s; waiting for %s to write the first copy", attempt, decider.Address)
	}
	if why := o.abandoned(attempt); why != "" {
		return do(Recovering, Withdraw{}, "%s", why)
	}
	return wait(Recovering, "if this lasts, start those hosts; if they are gone, run `autoetcd recover`",
		"promised to %s; waiting for %s", attempt, list(o.undecided(attempt)))
}

// abandoned says why nobody can have built an attempt whose decider is not seen to stand by it.
func (o Observation) abandoned(attempt model.Attempt) string {
	// Had it built the attempt, that would be the data that it holds.
	if decider := o.host(attempt.Decider()); decider.Answers() && decider.Report.Disk == model.Intact && !attempt.Binds(decider.Report) {
		return decider.Address + " has left the attempt"
	}
	if why := o.deserted(attempt); why != "" {
		return why
	}
	// A host that serves has not promised.
	if r, ok := first(o.participants(), (*model.Report).Serves); ok && attempt.Recovery.Builder == "" {
		return fmt.Sprintf("%s still serves, and %s no longer proposes it", r.Address, attempt.Proposer())
	}
	return ""
}

// decide commits the attempt, aborts it, or passes it to the host with the best copy.
func (o Observation) decide(attempt model.Attempt) Decision {
	abort := func(why string) Decision {
		failure := &model.Failure{Attempt: attempt.Generation.ClusterID, Order: attempt.OrderID(), Cause: why}
		return do(Recovering, Withdraw{Failure: failure}, "%s", why)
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
	hosts := each(attempt.Seats, func(s model.Seat) *model.Report { return o.host(s.Address).Report })
	if why := o.doubtAtCommit(attempt, hosts); why != "" {
		return abort(why)
	}
	source := o.sourceOf(attempt.Recovery, hosts)
	switch {
	case source.address == o.Self.Address:
		build := o.buildFrom(source, attempt, hosts)
		return do(Recovering, build, "%s", build.reason())
	case attempt.Recovery.Builder != "":
		return abort("the best copy is no longer on " + o.Self.Address)
	}
	passed := *attempt.Recovery
	passed.Builder, attempt.Recovery = source.address, &passed
	return o.pledge(attempt, source.address+" has the best copy")
}

func (o Observation) reasonToAbort(attempt model.Attempt) string {
	if o.BuildError != "" {
		return fmt.Sprintf("%s could not write the first copy: %s", o.Self.Address, o.BuildError)
	}
	if order := attempt.Recovery.Order; order != nil {
		// Otherwise an order could wait out a crash, and roll back the writes of days.
		if attempt.Recovery.Builder == "" && (o.Order == nil || o.Order.ID != order.ID) {
			return "the operator's command is no longer waiting"
		}
		if why := breachOf(*order, o); why != "" {
			return why
		}
	}
	if r := o.leftOutOf(attempt); r != nil {
		return r.Address + " serves clients, and takes no part"
	}
	for _, seat := range attempt.Seats {
		switch r := o.host(seat.Address).Report; {
		case o.moved(seat):
			return "the host that promised at " + seat.Address + " has moved"
		case r == nil:
		case !attempt.Includes(r):
			return seat.Address + " has left the attempt"
		case r.Promise != nil && !attempt.Binds(r) && !attempt.Supersedes(r.Promise):
			return "another recovery or restore has begun at " + r.Promise.Attempt.Proposer()
		}
	}
	return ""
}

// doubtAtCommit checks once more the terms of the order, or the evidence for going ahead without one.
func (o Observation) doubtAtCommit(attempt model.Attempt, hosts []*model.Report) string {
	if order := attempt.Recovery.Order; order != nil {
		return cmp.Or(shortfallOf(*order, o, hosts), o.lackOfRoom(*order, attempt.Voters(), 0))
	}
	l, proven := o.provenLoss()
	if !proven {
		return "it is no longer certain that quorum is lost"
	}
	return l.objection
}
