package plan

import "slices"

// Result is how an order ends (rule 13).
type Result string

// The results.
const (
	// Done means that a generation which records the order's ID serves.
	Done Result = "done"
	// Refused means that the order has changed nothing, and never will.
	Refused Result = "refused"
	// Unknown means that the order may have been carried out, or may yet be.
	Unknown Result = "unknown"
)

// Outcome is what the operator is told.
type Outcome struct {
	Result Result `json:"result"`
	// Generation is the number of the one that serves, if the order is done.
	Generation uint64 `json:"generation,omitempty"`
	// Why is empty if the order is done.
	Why string `json:"why,omitempty"`
}

// Outcome says how the order stands. It is Unknown until there is evidence.
func (order Order) Outcome(o Observation) Outcome {
	if r, ok := first(o.everyone(), func(r *Report) bool { return order.began(r) && r.Serves() }); ok {
		return Outcome{Result: Done, Generation: r.Generation.Number}
	}
	if failure, ok := o.failure(func(f Failure) bool { return f.Order == order.ID }); ok {
		return Outcome{Result: Refused, Why: failure.Cause}
	}
	return Outcome{Result: Unknown, Why: Next(o).Reason}
}

func (order Order) began(r *Report) bool { return r.HoldsData() && r.Generation.Order == order.ID }

// Settled reports whether the hosts that answer are all through with the order,
// so that the operator's next command finds the new data on each of them.
func (order Order) Settled(o Observation) bool {
	switch order.Outcome(o).Result {
	case Refused:
		return true
	case Unknown:
		return false
	default:
		return all(o.everyone(), func(r *Report) bool {
			return !slices.Contains(order.addresses(), r.Address) || r.Promise == nil && order.began(r) == r.Ready
		})
	}
}

// UnderWay reports whether the order is making progress, so that it is worth waiting for.
func (order Order) UnderWay(o Observation) bool {
	if order.binds(o.Self) && o.Self.Promise.Attempt.decidedBy(o.Self) {
		return true
	}
	troubled := slices.ContainsFunc(o.everyone(), func(r *Report) bool { return r.Trouble != "" })
	return len(o.silent(order.addresses())) == 0 && !troubled && slices.ContainsFunc(o.everyone(), order.binds)
}

// Failure says that an attempt or an order is over, and has changed nothing.
// It starts only at the host that could have carried it out; the others pass it on.
type Failure struct {
	// Attempt is the cluster ID that the attempt would have had.
	Attempt ID     `json:"attempt,omitempty"`
	Order   ID     `json:"order,omitempty"`
	Cause   string `json:"cause"`
}

func (o Observation) failure(match func(Failure) bool) (*Failure, bool) {
	r, ok := first(o.everyone(), func(r *Report) bool { return r.Failure != nil && match(*r.Failure) })
	if !ok {
		return nil, false
	}
	return r.Failure, true
}
