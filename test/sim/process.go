package sim

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/agent"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// process is what a host loses when autoetcd ends.
type process struct {
	up, frozen bool
	agent      *agent.Agent
	engine
	calls

	// request is that of the operator who waits at this host, until release.
	request *model.Request
	release func()

	// decision is the latest. decidedAt and idleAt are versions of the world at which it was made, and found nothing to do.
	decision          plan.Decision
	decidedAt, idleAt int
	step              step
	outcome           agent.Outcome
	seedFailed        string
	// slow makes the next step pause just before it takes effect.
	slow, failing bool
}

// step is one agent.Step that is under way.
type step struct {
	keptSnapshot bool
	begun        bool
	// decision is the one that it carries out, once it has been made.
	decision *plan.Decision
	// roster is the host's at that moment.
	roster []string
	// paused means that the host had confirmed a pause at that moment.
	paused bool
	// misled means that the host would have decided otherwise, had it known how things stand now.
	misled bool
	// yield pauses a slow step. resume goes on with it, and kill ends it.
	yield  func(struct{}) bool
	resume func() (struct{}, bool)
	kill   func()
}

// action is nil until the step has decided on one.
func (s step) action() plan.Action {
	if s.decision == nil {
		return nil
	}
	return s.decision.Action
}

var (
	background = context.Background()
	discard    = slog.New(slog.DiscardHandler)
)

func (h *host) awake() bool { return h.up && !h.frozen }

// boot starts autoetcd afresh, unless another host has the address.
func (w *World) boot(h *host) {
	if h.halt(); w.at(h.address) != nil {
		return
	}
	settings := agent.Settings{
		Address: h.address, Name: h.name, PeerURLs: urlsOf(h.address), Advertised: urlsOf(h.address), Roster: h, Policy: w.policy,
		JoinOnly: h.joinOnly, Token: h.token, CalledAs: "run", Zone: h.zone, LeaderZone: h.leaderZone,
	}
	if h.calledAsEtcd {
		settings.CalledAs, settings.Policy.RecoverAfter, settings.KeepsHistory = "etcd", 0, true
		settings.RosterIsInitial = true
	}
	h.up = true
	h.agent = must(agent.New(settings, h.parts(), discard, h.follow))
	h.agent.Decide() // so that it knows whom to call
	w.quietAt = w.now.Add(time.Second)
	w.rewire()
}

func (h *host) parts() agent.Parts {
	parts := agent.Parts{Clock: clock{h}, Transport: transport{h}, Disk: fakeDisk{h}, Engine: fakeEngine{h}, Certificates: certificates{h}}
	switch s := h.store(); {
	case s == nil:
	case s.backsUp:
		parts.Backup = fakeBackup{fakeWitness{h, s}}
		parts.Witnesses = []agent.Witness{parts.Backup}
	default:
		parts.Witnesses = []agent.Witness{fakeWitness{h, s}}
	}
	return parts
}

// halt ends the process at once, as SIGKILL does.
func (h *host) halt() {
	if h.step.kill != nil {
		h.step.kill()
	}
	h.stopEtcd()
	h.process = process{}
}

var rosterKinds = map[model.RosterKind]roster.Kind{model.Ordinals: roster.Ordinals, model.Nodes: roster.Nodes}

// Roster makes a host its own roster.Source.
func (h *host) Roster() (roster.Roster, error) {
	listed := roster.Roster{Kind: rosterKinds[h.world.rosterKind], Hosts: make([]roster.Host, len(h.roster))}
	for i, address := range h.roster {
		listed.Hosts[i].Address = address
	}
	if problem := h.world.rosterProblem; problem != "" {
		return listed, errors.New(problem)
	}
	return listed, nil
}

// follow is handed each of the agent's observations, as the daemon is.
func (h *host) follow(o plan.Observation, decision plan.Decision) {
	w := h.world
	if decision.State == "" || decision.Reason == "" {
		violated("12", "%s decided without a state or a reason: %+v", h.name, decision)
	}
	w.checkStepAside(h, decision.StepAside)
	reported := func(d plan.Decision) plan.Decision {
		return plan.Decision{LockHolder: d.LockHolder, Replacing: d.Replacing, Joins: d.Joins, HeldBack: d.HeldBack}
	}
	if h.decidedAt = w.version; reported(decision) != reported(h.decision) || !o.CalledAll && !h.stale() {
		h.hasNews = true
		w.changed()
	}
	if !o.Listened {
		w.quietAt = w.now.Add(time.Second)
	}
	h.decision = decision
	if h.step.begun && h.step.decision == nil {
		h.step.decision, h.step.roster, h.step.paused = &decision, o.Self.Roster, w.now.Before(h.pausedUntil) && o.Self.Promise == nil
		// A gated action is decided again on fresh answers, so stale ones are no excuse for it.
		h.step.misled = h.stale() && decision.Action != nil && !plan.IsGated(o.Self, decision.Action) && h.wouldNotDo(o, decision.Action)
	}
	w.followRequest(h, o, false)
}

// decide has the agent decide without acting, as it does during a long action.
func (w *World) decide(h *host) *plan.Decision {
	for w.catchUp(); h.decidedAt != w.version; w.catchUp() {
		h.agent.Decide()
	}
	return &h.decision
}

// wouldNotDo reports whether true answers from the peers and the store lead to another action.
func (h *host) wouldNotDo(o plan.Observation, action plan.Action) bool {
	self := *o.Self
	o.Self, o.Peers = &self, slices.Clone(o.Peers)
	for i, p := range o.Peers {
		o.Peers[i] = model.Peer{Address: p.Address, HeldData: p.HeldData}
		other := h.world.at(p.Address)
		if o.Peers[i].Off = other == nil || !h.dials(other); other != nil && h.hears(other) {
			o.Peers[i].Report, o.Peers[i].Reachable = new(other.agent.Report()), h.canCall(other)
		}
	}
	o.Peers = plan.Screen(o.Self, o.Peers)
	if s := h.store(); s != nil {
		o.Witnesses, self.Backups = []plan.Witness{s.Witness}, s.visibleHeads()
	}
	fresh := plan.Next(o).Action
	return fresh == nil || fresh.String() != action.String()
}

var errKilled = errors.New("killed")

// takeEffect is called by each fake just before it changes anything. A slow step pauses here.
func (h *host) takeEffect() {
	if yield := h.step.yield; yield != nil {
		if h.step.yield = nil; !yield(struct{}{}) {
			panic(errKilled)
		}
		h.step.misled = h.step.misled || h.wouldNotDo(h.agent.Observe(), h.step.decision.Action) || h.swapped
	}
}

// act lets a host take or finish one step, and returns its action; nil if it had none, or it failed.
func (w *World) act(h *host) (action plan.Action, misled bool) {
	if w.catchUp(); !h.awake() || h.idleAt == w.version && !h.step.begun {
		return nil, false
	}
	if h.stuck() {
		w.decide(h)
		return nil, false
	}
	if !h.step.begun && !h.slow {
		h.step.begun = true
		h.outcome = must(h.agent.Step(background))
		return w.conclude(h)
	}
	if !h.step.begun {
		h.step = step{begun: true}
		h.step.resume, h.step.kill = iter.Pull(h.slowStep)
	}
	if _, paused := h.step.resume(); paused {
		h.slow = false
		w.say("%s: is about to %s", h.name, h.step.decision.Action)
		return nil, false
	}
	return w.conclude(h)
}

func (h *host) slowStep(yield func(struct{}) bool) {
	defer func() {
		if thrown := recover(); thrown != nil && thrown != any(errKilled) {
			panic(thrown)
		}
	}()
	h.step.yield = yield
	h.outcome = must(h.agent.Step(background))
}

func (w *World) conclude(h *host) (action plan.Action, misled bool) {
	outcome, misled, began := h.outcome, h.step.misled, h.step.paused
	h.step = step{}
	if errors.Is(outcome.Failure, plan.ErrNoEvidence) {
		w.checkRefusal(h, outcome)
		w.say("%s: does not %s after all (%s)", h.name, outcome.Action, outcome.Failure)
		w.Tally["gate refusals"]++
		w.changed()
		return nil, false
	}
	if !outcome.Tried {
		h.idleAt = h.decidedAt
		return nil, false
	}
	if _, hash := outcome.Action.(plan.CheckHash); !hash || w.showHash {
		w.say("%s: %s (%s)", h.name, outcome.Action, outcome.Why)
	}
	h.hasNews, h.failing = true, outcome.Failure != nil
	if h.failing {
		w.say("  failed: %s", outcome.Failure)
		if _, seed := outcome.Action.(plan.WriteSeed); !seed || h.seedFailed == outcome.Why {
			return nil, false
		}
		h.seedFailed = outcome.Why // the agent now has a reason to abort
		w.changed()
		return nil, false
	}
	w.checkPause(h, outcome.Action, began)
	if _, lock := outcome.Action.(plan.AcquireLock); lock {
		w.checkLock(h, misled)
	}
	h.seedFailed = ""
	if _, exits := outcome.Action.(plan.Exit); exits {
		h.halt()
		w.rewire()
	}
	w.Tally[reflect.TypeOf(outcome.Action).Name()]++
	w.changed()
	return outcome.Action, misled
}

// step is act, and then Raft's answer to it.
func (w *World) step(h *host) {
	w.catchUp()
	cluster := h.clusterID()
	hadLeader, bridged, outdated := w.hasLeader(cluster), w.bridges(h), h.outdated()
	if action, misled := w.act(h); action != nil && hadLeader {
		w.checkQuorumKept(h, action, cluster, quorumExcuses{misled, bridged, outdated})
	}
}

// clock is a host's own, and a source of IDs that are never used twice.
type clock struct{ *host }

func (c clock) Now() time.Time { return c.world.now.Add(c.skew) }

func (c clock) NewID() model.ID {
	c.world.lastID++
	return c.world.lastID
}

type certificates struct{ *host }

func (c certificates) Trusted() []string {
	if i := slices.Index(c.caVersions, c.disk.minCAVersion); i >= 0 {
		return c.caVersions[:i+1]
	}
	return c.caVersions
}

func (c certificates) Trust(minVersion string, loaded []string) model.Trust {
	if len(c.caVersions) == 0 {
		return model.Trust{}
	}
	trust := model.Trust{Versions: c.caVersions, Issuer: c.caVersions[0], MinVersion: minVersion, OldClients: c.oldClients}
	return trust.WithLoaded(loaded, c.Trusted())
}

// outdated reports whether the newest CAs of a running etcd have left the host's directory.
func (h *host) outdated() bool {
	return len(h.loaded) > 0 && !slices.Contains(h.caVersions, h.loaded[0])
}
