// Package agent observes this host and its peers, asks plan what to do, and does it.
//
// It touches the world only through Parts, so the simulator runs this same code.
// Step is the whole of one round, and starts no goroutine. Run repeats it, and
// calls the peers and the witnesses in the background.
package agent

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// Settings are what the command line says about this host.
type Settings struct {
	Cluster, Address, Version, DataDir string
	// Name is empty unless the operator has chosen one.
	Name                 string
	PeerURLs, ClientURLs []string
	// Advertised is empty if PeerURLs are only a guess.
	Advertised []string
	Roster     roster.Source
	Policy     plan.Policy
	// The rest go into the fields of model.Report that have these names.
	JoinOnly, KeepsHistory, KeepsAlarms, PeerCerts, RosterIsInitial bool
	Token, CalledAs, Proxy, Zone, LeaderZone, StatusURL             string
}

// Agent runs one host.
type Agent struct {
	host      *hostState
	peers     *peerTracker
	witnesses *witnesses
	requests  *requests
	journal   *journal
	executor  *executor

	// wakeups has a value when there is reason to decide again at once.
	wakeups chan struct{}
	// deciding is held while a decision is made and followed up.
	deciding sync.Mutex
	follow   func(plan.Observation, plan.Decision)
}

// New reads the disk. follow is handed each observation with its decision, one at a time.
func New(settings Settings, parts Parts, log *slog.Logger, follow func(plan.Observation, plan.Decision)) (*Agent, error) {
	a := &Agent{wakeups: make(chan struct{}, 1), follow: follow, requests: &requests{}}
	a.journal = &journal{log: log, clock: parts.Clock, address: settings.Address}
	a.witnesses = newWitnesses(parts, a.Wake)
	a.host = &hostState{Settings: settings, Parts: parts, nextID: model.MemberID(parts.Clock.NewID()), backups: a.witnesses.backups}
	a.peers = newPeerTracker(a.host, &a.journal.timeline, a.Wake)
	a.executor = &executor{a}
	if err := a.host.inspect(); err != nil {
		return a, err
	}
	stored, err := parts.Disk.Pauses()
	a.host.pauses = plan.LoadPauses(stored, parts.Clock.Now())
	return a, err
}

// Wake makes Run decide again at once.
func (a *Agent) Wake() {
	select {
	case a.wakeups <- struct{}{}:
	default:
	}
}

// Report returns what this host says of itself now.
func (a *Agent) Report() model.Report { return a.host.report() }

// Observe returns all that this host knows now. It calls nobody.
func (a *Agent) Observe() plan.Observation {
	// A request's outcome is read off the reports, so those must be no older than the request's state.
	var o plan.Observation
	o.Request, o.Proposed, o.Retiring = a.requests.state()
	peers, calledAll := a.peers.all()
	a.host.observe(&o, peers)
	o.CalledAll = calledAll
	o.Witnesses, o.AwaitsBackup = a.witnesses.latest()
	return o
}

// Decide asks plan what to do, and updates all that follows from that without acting.
func (a *Agent) Decide() plan.Decision {
	a.deciding.Lock()
	defer a.deciding.Unlock()
	o := a.Observe()
	if a.peers.follow(o.Self) {
		o = a.Observe()
	}
	decision := plan.Next(o)
	if a.host.note(o, decision, a.journal.failure(decision.Action)) {
		a.Wake()
	}
	if etcd := a.host.runningEtcd(); etcd != nil && decision.StepAside != o.Self.SteppedAside {
		a.journal.noteAside(decision.StepAside)
		etcd.StepAside(decision.StepAside)
	}
	a.peers.rest(plan.AtRest(o, decision))
	a.witnesses.need(plan.NeedsOfWitnesses(o))
	a.follow(o, decision)
	return decision
}

// Outcome is how one Step went.
type Outcome struct {
	plan.Decision
	// Tried is false if there was no action, if it was too soon to try a failed one again, or if the gate refused it.
	Tried bool
	// Failure is why the action failed, or why the gate refused it.
	Failure error
}

// Step reads the disk, decides, and takes at most one action. Its error is one that
// only a person can mend, such as a directory that cannot be read.
func (a *Agent) Step(ctx context.Context) (Outcome, error) {
	if err := a.host.inspect(); err != nil {
		return Outcome{}, err
	}
	a.StorePauses()
	outcome := Outcome{Decision: a.Decide()}
	if outcome.Tried = a.journal.isDue(outcome.Action); !outcome.Tried {
		return outcome, nil
	}
	outcome.Failure = a.executor.execute(ctx, outcome.Decision)
	if errors.Is(outcome.Failure, plan.ErrNoEvidence) {
		outcome.Tried = false
		a.journal.noteRefusal(outcome.Action, outcome.Failure)
	} else {
		a.journal.end(outcome.Action, outcome.Failure)
	}
	return outcome, a.host.inspect()
}

// Inspect reads the disk again, unless etcd is using it. It must not be called during a Step.
func (a *Agent) Inspect() error { return a.host.inspect() }

// NoteCrash looks for damage behind the end of the last process on this host.
func (a *Agent) NoteCrash(cause string) { a.host.noteCrash(cause) }

// Etcd returns the running etcd, or nil.
func (a *Agent) Etcd() Etcd { return a.host.runningEtcd() }

// DecidedAt is when the agent last decided, which shows that it is not stuck.
func (a *Agent) DecidedAt() time.Time { return a.host.lastDecided() }

// Decisions returns the latest of this host and of those that it has heard, oldest first.
func (a *Agent) Decisions() []model.Decision { return a.journal.timeline.all() }

// RestoreDecisions takes in those that an earlier process has saved.
func (a *Agent) RestoreDecisions(decisions []model.Decision) { a.journal.timeline.put(decisions...) }

// Progress says how far a long action has come; empty if there is none.
func (a *Agent) Progress() string { return a.journal.latestProgress() }
