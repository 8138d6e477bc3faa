package plan

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// OutcomeOf says how the request stands. It is Unknown until there is evidence.
func OutcomeOf(request model.Request, o Observation) model.Outcome {
	if r, ok := first(o.everyone(), func(r *model.Report) bool { return request.Began(r) && r.Serves() }); ok {
		return model.Outcome{Result: model.Done, Generation: r.Generation.Number}
	}
	if failure, ok := o.failure(func(f model.Failure) bool { return f.RequestID == request.ID }); ok {
		return model.Outcome{Result: model.Refused, Why: failure.Cause}
	}
	return model.Outcome{Result: model.Unknown, Why: Next(o).Reason}
}

// Settled reports whether the hosts that answer are all through with the request,
// so that the operator's next command finds the new data on each of them.
func Settled(request model.Request, o Observation) bool {
	switch OutcomeOf(request, o).Result {
	case model.Refused:
		return true
	case model.Unknown:
		return false
	default:
		return all(o.everyone(), func(r *model.Report) bool {
			return !slices.Contains(request.Addresses(), r.Address) || r.Promise == nil && request.Began(r) == r.Ready
		})
	}
}

// UnderWay reports whether the request is making progress, so that it is worth waiting for.
func UnderWay(request model.Request, o Observation) bool {
	if request.Binds(o.Self) && o.Self.Promise.Bootstrap.DecidedBy(o.Self) {
		return true
	}
	troubled := slices.ContainsFunc(o.everyone(), func(r *model.Report) bool { return r.Trouble != "" })
	return len(o.unreachable(request.Addresses())) == 0 && !troubled && slices.ContainsFunc(o.everyone(), request.Binds)
}

func (o Observation) failure(match func(model.Failure) bool) (*model.Failure, bool) {
	r, ok := first(o.everyone(), func(r *model.Report) bool { return r.Failure != nil && match(*r.Failure) })
	if !ok {
		return nil, false
	}
	return r.Failure, true
}
