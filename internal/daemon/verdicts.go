package daemon

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/sys/keeper"
)

// settleTime keeps out of the log the waits that are over in a blink.
const settleTime = 500 * time.Millisecond

// verdictLog writes one line for each change of verdict, and for each new warning.
type verdictLog struct {
	log *slog.Logger

	verdict, logged plan.Verdict
	verdictSince    time.Time
	warned          []string
}

func (v *verdictLog) note(decision plan.Decision, warnings []string) {
	if decision.Verdict != v.verdict {
		v.verdict, v.verdictSince = decision.Verdict, time.Now()
	}
	settled := time.Since(v.verdictSince) >= settleTime
	if _, routine := decision.Action.(plan.CheckHash); decision.Action != nil && !routine {
		v.logged = plan.Verdict{} // after an action, the log says again how things stand
	} else if v.verdict != v.logged && (settled || v.verdict.State == plan.Healthy) {
		v.logVerdict()
	}
	if settled {
		for _, warning := range warnings {
			if !slices.Contains(v.warned, warning) {
				v.log.Warn(warning)
			}
		}
		v.warned = warnings
	}
}

func (v *verdictLog) logVerdict() {
	level, attrs := slog.LevelWarn, []any{"reason", v.verdict.Reason}
	if v.verdict.Advice != "" {
		attrs = append(attrs, "next", v.verdict.Advice)
	}
	keeper.NotifyStatus(string(v.verdict.State) + ": " + v.verdict.Reason)
	if v.verdict.State == plan.Healthy || v.verdict.State == plan.Degraded {
		keeper.NotifyReady()
	}
	if v.verdict.Advice == "" && v.verdict.State != plan.Degraded {
		level = slog.LevelInfo
	}
	v.log.Log(context.Background(), level, string(v.verdict.State), attrs...)
	v.logged = v.verdict
}
