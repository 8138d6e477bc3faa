package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// promisePatience is how long hosts stay stopped for one that has not promised.
const promisePatience = 30 * time.Second

// Recovery makes an attempt continue earlier data, rather than found a cluster.
type Recovery struct {
	Proposer string `json:"proposer"`
	// Order is nil if nobody asked.
	Order *Order `json:"order,omitempty"`
	// Supersedes are the cluster IDs of attempts that were given up for this one.
	Supersedes []ID `json:"supersedes,omitempty"`
}

// Failure is a build that did not work. The old data is still in place.
type Failure struct {
	Attempt ID     `json:"attempt"`
	Order   ID     `json:"order,omitempty"`
	Cause   string `json:"cause"`
}

// OrderID is zero unless an operator asked for the attempt.
func (a Attempt) OrderID() ID {
	if a.Recovery == nil || a.Recovery.Order == nil {
		return 0
	}
	return a.Recovery.Order.ID
}

// enterRecovery returns this host's next step into a recovery, if one is due.
func (o Observation) enterRecovery() (Decision, bool) {
	self := o.Self
	if order := o.Order; order != nil && order.pending(o) && !order.binds(self) {
		hosts := filter(o.participants(), func(r *Report) bool { return slices.Contains(order.Hosts, r.Address) })
		leaving := slices.ContainsFunc(hosts, order.binds)
		if len(hosts) == len(order.Hosts) && !leaving {
			if attempt := o.proposeRecovery(hosts, order); o.leftOutOf(attempt) == nil {
				return o.pledge(attempt, "an operator asked"), true
			}
		}
	}
	proposals := filter(o.proposals(), func(a Attempt) bool { return a.Recovery != nil && a.outranks(self.Promise) && o.leftOutOf(a) == nil })
	if attempt, ok := first(proposals, func(a Attempt) bool { return a.OrderID() != 0 }); ok {
		return o.pledge(attempt, "an operator asked at "+attempt.proposer()), true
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
	free := all(hosts, func(r *Report) bool { return r.Promise == nil })
	if free && len(hosts) > 0 && hosts[0].Address == self.Address && o.waited(o.lossTimer()) >= o.Policy.RecoverAfter {
		decision := o.pledge(o.proposeRecovery(hosts, nil), fmt.Sprintf("%s; that has lasted %s", l.what, o.Policy.RecoverAfter))
		decision.Timer = o.lossTimer()
		return decision, true
	}
	return Decision{}, false
}

// leftOutOf returns a host that serves clients and has no seat, beside which an attempt must not succeed.
func (o Observation) leftOutOf(attempt Attempt) *Report {
	r, _ := first(o.participants(), func(r *Report) bool { return r.Serves() && !attempt.seats(r) })
	return r
}

// outranks orders attempts totally, so that of two proposed at once, all hosts follow the same.
func (a Attempt) outranks(p *Promise) bool {
	rank := func(a Attempt) []uint64 {
		return []uint64{a.Generation.Number, bit(a.OrderID() != 0), uint64(a.Generation.ClusterID)}
	}
	return p == nil || slices.Compare(rank(a), rank(p.Attempt)) > 0
}

// lossTimer starts again whenever the backup grows, for then a cluster is alive somewhere.
func (o Observation) lossTimer() string {
	backup, _ := o.newestBackup()
	return fmt.Sprint("loss at ", backup.Generation.ClusterID, backup.Position)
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
func (o Observation) participants() []*Report {
	hosts := filter(o.everyone(), func(r *Report) bool { return r.Disk != Retired && !r.scaledAway() && o.host(r.Address).Reachable })
	slices.SortFunc(hosts, byAddress)
	return hosts
}

// pledge stops etcd first, so that the promise tells where the log ends for good.
func (o Observation) pledge(attempt Attempt, why string) Decision {
	if o.Self.Running {
		return do(Recovering, Stop{}, "%s", why)
	}
	if step, ok := o.prepareStock(); ok {
		return step
	}
	promise := Promise{Attempt: attempt, Offer: o.Self.Offer}
	promise.Disk, promise.Backup = o.holdings(o.Self, attempt.Generation.Lineage)
	if o.Self.Disk == Damaged {
		promise.Damaged = &Head{Generation: o.identify(o.Self.Generation), Position: o.Self.Position}
	}
	return do(Recovering, Pledge{Promise: promise}, "%s", why)
}

func (o Observation) proposeRecovery(hosts []*Report, order *Order) Attempt {
	generation := Generation{ClusterID: o.Fresh.ClusterID, Lineage: o.lineageToContinue(order), Number: max(1, o.highestGeneration()) + 1}
	// Whoever may turn out to be the source needs a voter's seat.
	rank := func(r *Report) []uint64 {
		disk, backup := o.holdings(r, generation.Lineage)
		chosen := order != nil && order.source(o.Self.Address) == r.Address
		return append([]uint64{bit(chosen), bit(disk != nil)}, best(disk, backup).rank()...)
	}
	slices.SortStableFunc(hosts, func(a, b *Report) int { return slices.Compare(rank(b), rank(a)) })
	attempt := propose(generation, hosts, o.Policy.MaxVoters)
	slices.SortFunc(attempt.Seats, func(a, b Seat) int { return cmp.Compare(a.Address, b.Address) })

	attempt.Recovery = &Recovery{Proposer: o.Self.Address, Order: order}
	for _, r := range hosts {
		if r.Promise != nil && !slices.Contains(attempt.Recovery.Supersedes, r.Promise.Attempt.Generation.ClusterID) {
			attempt.Recovery.Supersedes = append(attempt.Recovery.Supersedes, r.Promise.Attempt.Generation.ClusterID)
		}
	}
	return attempt
}

// completeRecovery continues an attempt that no host has built yet.
func completeRecovery(o Observation, attempt Attempt) Decision {
	self := o.Self
	if self.Failure != nil && self.Failure.Attempt == attempt.Generation.ClusterID {
		return do(Recovering, Withdraw{}, "it could not write the first copy: %s", self.Failure.Cause)
	}
	chosen := ""
	if order := attempt.Recovery.Order; order != nil {
		chosen = order.source(attempt.proposer())
	}
	// Only the chosen host can have built, so its word ends the attempt whoever is silent.
	source := o.host(chosen)
	if source.answers() && source.Report.Disk == Intact && !attempt.seats(source.Report) {
		return do(Recovering, Withdraw{}, "%s has left the attempt", chosen)
	}
	// While it is bound, nobody else's word does: whoever has left may have seen the first copy.
	bound := chosen != self.Address && source.answers() && attempt.promisedBy(source.Report)
	if why := o.deserted(attempt); why != "" && !bound {
		return do(Recovering, Withdraw{}, "%s", why)
	}
	if r := o.leftOutOf(attempt); r != nil {
		return do(Recovering, Withdraw{}, "%s serves clients, and takes no part", r.Address)
	}
	// A host that serves has not promised, and never will unless the proposer stands by the attempt.
	proposer := o.host(attempt.proposer())
	if r, ok := first(o.participants(), (*Report).Serves); ok && (proposer.Report == nil || !attempt.promisedBy(proposer.Report)) {
		return do(Recovering, Withdraw{}, "%s still serves, and %s no longer proposes it", r.Address, proposer.Address)
	}
	if undecided := o.undecided(attempt); len(undecided) > 0 {
		timer := "promises to " + attempt.Generation.ClusterID.String()
		if chosen == self.Address && o.waited(timer) >= promisePatience {
			return do(Recovering, Withdraw{}, "%s did not promise within %s", list(undecided), promisePatience)
		}
		decision := wait(Recovering, "if this lasts, start those hosts; if they are gone, run `autoetcd recover`",
			"promised to %s; waiting for %s", attempt, list(undecided))
		decision.Timer = timer
		return decision
	}
	builder, build := o.chooseSource(attempt, chosen)
	if builder != self.Address {
		return wait(Recovering, "", "waiting for %s to write the first copy, from %s", builder, build.Origin)
	}
	return do(Recovering, build, "%s", build.reason())
}
