package agent

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/sys/keeper"
)

const (
	// settleTime keeps out of the log the waits that are over in a blink.
	settleTime = 500 * time.Millisecond

	firstRetry = 50 * time.Millisecond
	lastRetry  = 5 * time.Second
)

// journal writes one line for each decision and each change of verdict, enters
// decisions in the timeline, and paces an action that keeps failing.
type journal struct {
	log      *slog.Logger
	address  string
	timeline *timeline

	verdict, logged plan.Verdict
	verdictSince    time.Time
	warned          []string
	retryDelay      time.Duration
	quiet           bool
	retryAt         time.Time

	mu   sync.Mutex
	last model.Decision
	// step is how far the running action has come.
	step string
}

// note logs a verdict once it has held for a moment, and each new warning.
func (j *journal) note(decision plan.Decision, warnings []string) {
	if decision.Verdict != j.verdict {
		j.verdict, j.verdictSince = decision.Verdict, time.Now()
	}
	settled := time.Since(j.verdictSince) >= settleTime
	if decision.Action == nil && j.verdict != j.logged && (settled || j.verdict.State == plan.Healthy) {
		j.logVerdict()
	}
	if settled {
		for _, warning := range warnings {
			if !slices.Contains(j.warned, warning) {
				j.log.Warn(warning)
			}
		}
		j.warned = warnings
	}
}

func (j *journal) logVerdict() {
	level, attrs := slog.LevelWarn, []any{"reason", j.verdict.Reason}
	if j.verdict.Advice != "" {
		attrs = append(attrs, "next", j.verdict.Advice)
	}
	switch j.verdict.State {
	case plan.Healthy, plan.Degraded:
		keeper.NotifyReady()
	default:
	}
	if j.verdict.Advice == "" && j.verdict.State != plan.Degraded {
		level = slog.LevelInfo
	}
	j.log.Log(context.Background(), level, string(j.verdict.State), attrs...)
	j.logged = j.verdict
}

// begin records a decision, unless it has no action or it is too soon to try again.
func (j *journal) begin(decision plan.Decision) bool {
	if decision.Action == nil {
		return false
	}
	// An audit changes nothing, and would crowd out the decisions that do.
	if _, routine := decision.Action.(plan.CheckHash); routine {
		j.quiet = true
		return true
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.quiet = false
	if j.last.Error != "" && j.last.Action == decision.Action.String() {
		return !time.Now().Before(j.retryAt)
	}
	j.log.Info(decision.Action.String(), "reason", decision.Why)
	j.logged, j.retryDelay = plan.Verdict{}, firstRetry
	j.last = model.Decision{Address: j.address, Time: time.Now().UTC(), Action: decision.Action.String(), Reason: decision.Why}
	j.timeline.put(j.last)
	return true
}

// end records how the action that began last came out.
func (j *journal) end(err error) {
	if j.quiet {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	defer func() { j.timeline.put(j.last) }()
	if j.step = ""; err == nil {
		j.last.Error = ""
		return
	}
	if j.last.Error != err.Error() {
		j.log.Error("could not "+j.last.Action, "error", err, "next", "autoetcd keeps trying")
	}
	j.last.Error = err.Error()
	j.retryAt = time.Now().Add(j.retryDelay)
	j.retryDelay = min(2*j.retryDelay, lastRetry)
}

// failure returns why an action keeps failing; empty if it does not.
func (j *journal) failure(action plan.Action) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	if action == nil || j.last.Action != action.String() {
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
