package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	// commandTimeout is how long an operator's command waits without seeing progress.
	commandTimeout = 20 * time.Second
	awaitInterval  = 20 * time.Millisecond
	// linkLifetime outlasts a call that times out, and the memory of a Raft caller.
	linkLifetime = 4 * time.Second
)

// requests are what operators have asked of this host.
type requests struct {
	mu sync.Mutex
	// recovery is the request of the one operator who is waiting, and proposed whether this host has promised to it.
	recovery *model.Request
	proposed bool
	// retiring is replaced, never changed.
	retiring []model.ID
}

func (r *requests) state() (recovery *model.Request, proposed bool, retiring []model.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.recovery, r.proposed, r.retiring
}

func (r *requests) noteProposed(id model.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.proposed = r.proposed || r.recovery != nil && r.recovery.ID == id
}

// Preview says what a recover or a restore would do now.
func (a *Agent) Preview(ctx context.Context, command model.Command) (model.Preview, error) {
	a.AskWitnesses(ctx)
	a.Refresh(ctx)
	return plan.PrepareRequest(a.Observe(), command)
}

// AwaitLinksToExpire comes before a request is judged. For a moment, a host that has just
// gone looks like an etcd without an agent, and the request would be refused for it.
func (a *Agent) AwaitLinksToExpire(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, linkLifetime)
	defer cancel()
	a.Refresh(ctx)
	_ = a.Await(ctx, func(o plan.Observation) bool { return !plan.SeesEtcdWithoutAgent(o) }) // the refusal names that etcd
}

// Take makes a recovery request this host's, until release is called. The question may have
// been open for long, so it first calls the peers: a change must be seen before anything stops.
func (a *Agent) Take(ctx context.Context, request model.Request) (release func(), err error) {
	if request.Snapshot == nil {
		a.AskWitnesses(ctx)
	}
	a.Refresh(ctx)
	r := a.requests
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recovery != nil {
		return nil, plan.ErrUnderWay
	}
	r.recovery, r.proposed = &request, false
	a.Wake()
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.recovery = nil
	}, nil
}

// CarryOut holds a recovery request for as long as its operator waits. An error means that it was never taken.
func (a *Agent) CarryOut(ctx context.Context, request model.Request) (outcome model.Outcome, _ error) {
	a.AwaitLinksToExpire(ctx)
	release, err := a.Take(ctx, request)
	if err != nil {
		return outcome, err
	}
	defer release()
	// Writing or copying the data may take as long as it needs; a wait for anything else may not.
	for underWay := true; underWay; {
		underWay = false
		err := a.Await(ctx, func(o plan.Observation) bool {
			outcome, underWay = plan.OutcomeOf(request, o), underWay || plan.UnderWay(request, o)
			return plan.Settled(request, o)
		})
		underWay = underWay && err != nil && ctx.Err() == nil
	}
	return outcome, nil
}

// FindRetiree returns the host that target names, if the cluster can do without it.
func (a *Agent) FindRetiree(ctx context.Context, target string) (model.Member, error) {
	a.Refresh(ctx)
	return plan.Retirement(a.Observe(), target)
}

// BeginRetiring has the cluster remove a host that FindRetiree has returned.
func (a *Agent) BeginRetiring(m model.Member) {
	r := a.requests
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retiring = append(slices.Clip(r.retiring), m.ID)
	a.Wake()
}

// Retire is BeginRetiring, and waits until the host has left.
func (a *Agent) Retire(ctx context.Context, m model.Member) error {
	a.BeginRetiring(m)
	if err := a.Await(ctx, func(o plan.Observation) bool { return plan.HasLeft(o, m) }); err != nil {
		return fmt.Errorf("the request stands but has not taken effect yet: %w; follow it with `autoetcd status --watch`", err)
	}
	return nil
}

// Await waits for Run to bring something about. Its error is the reason why it has not.
func (a *Agent) Await(ctx context.Context, done func(plan.Observation) bool) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	for !done(a.Observe()) {
		select {
		case <-time.After(awaitInterval):
		case <-ctx.Done():
			return errors.New(plan.Next(a.Observe()).Reason)
		}
	}
	return nil
}
