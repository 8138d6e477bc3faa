package plan

import (
	"errors"
	"fmt"
	"slices"
)

// Order is an operator's word to begin a new generation with the hosts that answer.
type Order struct {
	ID ID `json:"id"`
	// Keep is the address of the host whose data wins; empty for the best.
	Keep string `json:"keep,omitempty"`
	// Snapshot, if set, is the source. It lies on the host that took the order.
	Snapshot *Snapshot `json:"snapshot,omitempty"`
	// Hosts are those that the operator was shown.
	Hosts []string `json:"hosts"`
	// Above is the highest generation at that time. Any higher one ends the order.
	Above uint64 `json:"above"`
}

// Snapshot describes a database that an operator has supplied.
type Snapshot struct {
	Revision int64 `json:"revision"`
	// Highest is the highest revision that its backup has seen.
	Highest int64 `json:"highest"`
}

// Preview is what an order would do, for the operator to agree to.
type Preview struct {
	Order Order `json:"order"`
	// Holdings say who holds what, and Effects what will happen and what may be lost.
	Holdings []string `json:"holdings"`
	Effects  []string `json:"effects"`
}

// source returns the host that must write the first copy; empty for the best.
func (order Order) source(proposer string) string {
	if order.Snapshot != nil {
		return proposer
	}
	return order.Keep
}

func (order Order) pending(o Observation) bool {
	begun := slices.ContainsFunc(o.everyone(), func(r *Report) bool { return r.Generation.Number > order.Above })
	return !begun && order.failure(o) == nil
}

func (order Order) failure(o Observation) error {
	if r, ok := first(o.everyone(), func(r *Report) bool { return r.Failure != nil && r.Failure.Order == order.ID }); ok {
		return fmt.Errorf("%s could not write the first copy: %s; the old data is still in place", r.Address, r.Failure.Cause)
	}
	var own *Promise
	if order.binds(o.Self) {
		own = o.Self.Promise
	}
	for _, r := range filter(o.everyone(), func(r *Report) bool { return r.Promise != nil && !order.binds(r) }) {
		if rival := r.Promise.Attempt; rival.OrderID() != 0 && rival.Generation.Number > order.Above && rival.outranks(own) {
			return fmt.Errorf("another recovery or restore, asked at %s, has taken its place; follow that with `autoetcd status --watch`", rival.proposer())
		}
	}
	return nil
}

func (order Order) binds(r *Report) bool {
	return r.Promise != nil && r.Promise.Attempt.OrderID() == order.ID
}

// Outcome reports whether the order has ended, and if so whether it failed.
func (order Order) Outcome(o Observation) (ended bool, err error) {
	if err := order.failure(o); err != nil {
		return true, err
	}
	// No host that answers may still serve the old data, or still be fetching the new.
	serving := slices.ContainsFunc(o.everyone(), func(r *Report) bool { return r.Serves() && r.Generation.Number > order.Above })
	return serving && all(o.everyone(), func(r *Report) bool {
		fresh := r.Generation.Number > order.Above
		return !slices.Contains(order.Hosts, r.Address) || r.Promise == nil && fresh == r.Ready
	}), nil
}

// UnderWay reports whether every host is either bound to the order or done with it.
func (order Order) UnderWay(o Observation) bool {
	return len(o.silent(order.Hosts)) == 0 && slices.ContainsFunc(o.everyone(), order.binds)
}

// PrepareOrder checks an operator's request, and says what it would do. keep is
// a name or an address, or empty.
func PrepareOrder(o Observation, keep string, snapshot *Snapshot) (Preview, error) {
	hosts := o.participants()
	if !slices.ContainsFunc(hosts, func(r *Report) bool { return r.Address == o.Self.Address }) {
		return Preview{}, fmt.Errorf("%s is out of the cluster; ask another host with --member", o.Self.Address)
	}
	order := Order{ID: o.Fresh.ClusterID, Snapshot: snapshot, Above: o.highestGeneration(), Hosts: each(hosts, func(r *Report) string { return r.Address })}
	holdings := each(hosts, describeHolding)
	if keep != "" {
		kept := filter(hosts, func(r *Report) bool { return Member{Name: r.Name, Address: r.Address, ID: r.ID}.goesBy(keep) })
		if exact, ok := first(kept, func(r *Report) bool { return r.Address == keep }); ok {
			kept = []*Report{exact}
		}
		if len(kept) != 1 || kept[0].Disk != Intact {
			return Preview{}, fmt.Errorf("--keep %q must name exactly one host that answers and has intact data: %s", keep, list(holdings))
		}
		order.Keep = kept[0].Address
	}
	if snapshot == nil {
		if err := o.refuseRecovery(order, holdings); err != nil {
			return Preview{}, err
		}
	}
	if backup, ok := o.newestBackup(); ok {
		holdings = append(holdings, fmt.Sprintf("the backup holds %s, up to revision %d", backup.Generation, backup.Position.Revision))
	}
	return Preview{Order: order, Holdings: holdings, Effects: o.effects(order, hosts)}, nil
}

func (o Observation) refuseRecovery(order Order, holdings []string) error {
	survivors := o.survivors()
	switch {
	case slices.ContainsFunc(survivors, func(r *Report) bool { return len(o.rivals(r)) > 0 || o.outlivedItsFork(r) }):
		if order.Keep == "" {
			return fmt.Errorf("the hosts hold different histories, so say which to keep with --keep ADDRESS: %s", list(holdings))
		}
	case slices.ContainsFunc(survivors, (*Report).Serves):
		return errors.New("the cluster has quorum, so there is nothing to recover; to drop a dead voter, use `autoetcd member remove`")
	case o.highestGeneration() == 0 && !slices.ContainsFunc(o.everyone(), (*Report).HoldsData):
		return errors.New("no host, backup or witness in reach knows of a cluster, so there is nothing to recover; `autoetcd status` says what it waits for")
	}
	return nil
}

func describeHolding(r *Report) string {
	if r.Disk != Intact {
		return fmt.Sprintf("%s is %s", r.Address, r.Disk)
	}
	return fmt.Sprintf("%s holds %s, up to revision %d (term %d, log index %d)", r.Address, r.Generation, r.Position.Revision, r.Position.Term, r.Position.Index)
}

func (o Observation) effects(order Order, hosts []*Report) []string {
	effects := []string{fmt.Sprintf("generation %d begins on %s, with a new cluster ID and a revision 10^9 higher; the present data is set aside", max(1, order.Above)+1, addresses(hosts))}
	_, backedUp := o.newestBackup()
	switch {
	case order.Snapshot != nil:
		effects = append(effects, fmt.Sprintf("the data is rolled back to revision %d: every later write is lost", order.Snapshot.Revision))
	case order.Keep != "":
		effects = append(effects, fmt.Sprintf("the data of %s is kept: every write that it lacks is lost", order.Keep))
	case backedUp || slices.ContainsFunc(hosts, func(r *Report) bool { return r.Disk == Intact }):
		effects = append(effects, "the newest of these copies is kept: writes that only lost or silent disks had are lost")
	default:
		effects = append(effects, "no copy of the data is in reach: the cluster begins EMPTY, and all its keys are lost")
	}

	absent := slices.Clone(o.Self.Roster)
	for _, r := range hosts {
		absent = append(absent, each(r.Members, func(m Member) string { return m.Address })...)
	}
	slices.Sort(absent)
	if silent := o.silent(slices.Compact(absent)); len(silent) > 0 {
		effects = append(effects, fmt.Sprintf("there is no answer from %s: they may hold newer writes, and if they are running out of sight, two clusters will serve; make sure that they are stopped", list(silent)))
	}
	for _, w := range filter(o.Witnesses, Witness.silent) {
		effects = append(effects, fmt.Sprintf("%s does not answer (%s), so nothing in it is used", w.Name, w.Problem))
	}
	return effects
}
