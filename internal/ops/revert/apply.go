package revert

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// One transaction stays within etcd's default limits. Under lower ones it is split.
const (
	batchKeys  = 128
	batchBytes = 1 << 20
)

// Outcome is what has become of a plan's steps. After an error, some may be in none of these.
type Outcome struct {
	Done int
	// Changed are the keys that somebody has written since the preview, and Skipped those whose lease has ended since.
	Changed []string
	Skipped []Skip
}

type applier struct {
	kv clientv3.KV

	mu sync.Mutex
	Outcome
}

// Apply takes each step whose key is still as the preview found it.
func (p Plan) Apply(ctx context.Context, kv clientv3.KV) (Outcome, error) {
	a := &applier{kv: kv}
	group, going := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for rest := p.v3; len(rest) > 0 && going.Err() == nil; {
		batch := firstBatch(rest)
		rest = rest[len(batch):]
		group.Go(func() error { return a.commit(ctx, batch) })
	}
	err := group.Wait()
	for i := 0; i < len(p.v2) && err == nil; i++ {
		err = a.commit(ctx, p.v2[i:i+1])
	}
	slices.Sort(a.Changed)
	slices.SortFunc(a.Skipped, func(x, y Skip) int { return strings.Compare(x.Key, y.Key) })
	return a.Outcome, cmp.Or(ctx.Err(), err)
}

func firstBatch(steps []Step) []Step {
	size := 0
	for n, step := range steps {
		if size += 2*len(step.Key) + len(step.ops[0].ValueBytes()); n == batchKeys || n > 0 && size > batchBytes {
			return steps[:n]
		}
	}
	return steps
}

// commit halves a transaction that etcd refuses, until it has the keys that are to blame.
func (a *applier) commit(ctx context.Context, steps []Step) error {
	succeeded, err := a.send(ctx, steps)
	leaseEnded := errors.Is(err, rpctypes.ErrLeaseNotFound)
	tooLarge := errors.Is(err, rpctypes.ErrTooManyOps) || errors.Is(err, rpctypes.ErrRequestTooLarge) || status.Code(err) == codes.ResourceExhausted
	if half := len(steps) / 2; half > 0 && !succeeded && (err == nil || leaseEnded || tooLarge) {
		if err := a.commit(ctx, steps[:half]); err != nil {
			return err
		}
		return a.commit(ctx, steps[half:])
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case leaseEnded:
		a.Skipped = append(a.Skipped, Skip{steps[0].Key, leaseHasEnded})
	case err != nil:
		return err
	case succeeded:
		a.Done += len(steps)
	default:
		a.Changed = append(a.Changed, steps[0].Key)
	}
	return nil
}

func (a *applier) send(ctx context.Context, steps []Step) (succeeded bool, err error) {
	var guards []clientv3.Cmp
	var ops []clientv3.Op
	for _, step := range steps {
		guards, ops = append(guards, step.guards...), append(ops, step.ops...)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := a.kv.Txn(ctx).If(guards...).Then(ops...).Commit()
	return err == nil && response.Succeeded, err
}
