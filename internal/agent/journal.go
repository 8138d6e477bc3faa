package agent

import (
	"log/slog"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = 5 * time.Second
)

// journal logs each action, enters it in the timeline, and paces one that keeps failing.
type journal struct {
	log      *slog.Logger
	clock    Clock
	address  string
	timeline timeline

	// mu guards the rest.
	mu   sync.Mutex
	last model.Decision
	// shared are this host's latest decisions, for its messages. It is replaced, never changed.
	shared     []model.Decision
	retryAt    time.Time
	retryDelay time.Duration
	refusal    string
	// step is how far the running action has come.
	step string
}

// isRoutine picks the hash check, which changes nothing and would crowd out the actions that do.
func isRoutine(action plan.Action) bool {
	_, routine := action.(plan.CheckHash)
	return routine
}

// isDue is false for no action, and while it is too soon to try a failed one again.
func (j *journal) isDue(action plan.Action) bool {
	if j.failure(action) == "" {
		return action != nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return !j.clock.Now().Before(j.retryAt)
}

// begin records an action, unless it is another try. survivor is the gate's word, if it was asked.
func (j *journal) begin(decision plan.Decision, survivor string) {
	if isRoutine(decision.Action) || j.failure(decision.Action) != "" {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	action, attrs := decision.Action.String(), []any{"reason", decision.Why}
	if survivor != "" {
		attrs = append(attrs, "survives", survivor)
	}
	j.log.Info(action, attrs...)
	j.last, j.retryDelay = model.Decision{Address: j.address, Time: j.clock.Now().UTC(), Action: action, Reason: decision.Why}, firstRetry
	if save, ok := decision.Action.(plan.SaveRecord); !ok || !save.Minor {
		j.publish(j.last)
	}
}

// end records how the action that began last came out.
func (j *journal) end(action plan.Action, err error) {
	if isRoutine(action) {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	failure := ""
	if j.step = ""; err != nil {
		failure, j.retryAt, j.retryDelay = err.Error(), j.clock.Now().Add(j.retryDelay), min(2*j.retryDelay, lastRetry)
	}
	if failure == j.last.Error {
		return
	}
	if j.last.Error = failure; err != nil {
		j.log.Error("could not "+j.last.Action, "error", err, "next", "autoetcd keeps trying")
	}
	j.publish(j.last)
}

// noteRefusal logs that the gate has refused an action, unless it said just that last time.
func (j *journal) noteRefusal(action plan.Action, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if refusal := action.String() + err.Error(); refusal != j.refusal {
		j.refusal = refusal
		j.log.Info("wait after all", "instead_of", action.String(), "reason", err)
	}
}

// noteAside logs that the member sends its clients away, or has stopped doing so.
func (j *journal) noteAside(aside bool) {
	if aside {
		j.log.Warn("send clients to the other members", "reason", "this member cannot commit")
	} else {
		j.log.Info("welcome clients back")
	}
}

// noteCommand records an operator's command that is no step.
func (j *journal) noteCommand(command string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.log.Info(command, "reason", "an operator asked")
	j.publish(model.Decision{Address: j.address, Time: j.clock.Now().UTC(), Action: command, Reason: "an operator asked"})
}

func (j *journal) publish(decision model.Decision) {
	j.timeline.put(decision)
	j.shared = j.timeline.latestOf(j.address)
}

func (j *journal) ownLatest() []model.Decision {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.shared
}

// failure returns why an action keeps failing; empty if it does not.
func (j *journal) failure(action plan.Action) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	if action == nil || j.last.Error == "" || j.last.Action != action.String() {
		return ""
	}
	return j.last.Error
}

// progress lets a long action say how far it has come.
func (j *journal) progress(step string) {
	j.log.Info(step)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.step = step
}

func (j *journal) latestProgress() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.step
}
