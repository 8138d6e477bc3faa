// Package doctor checks whether a host is fit to run a member, and changes nothing on it.
//
// The measure files gather facts, and the judge files, which do no I/O, turn them into findings.
package doctor

import (
	"context"
	"errors"
	"time"

	"github.com/autoetcd/autoetcd/internal/config"
)

// Limit is the longest that Examine takes.
const Limit = 30 * time.Second

const (
	// settingsLimit leaves the measurements the four steps that they may need.
	settingsLimit = Limit - 4*stepLimit - time.Second
	// stepLimit is the wait for one answer from the network.
	stepLimit = 3 * time.Second
	// diskLimit is the wait for all that is asked of one file system.
	diskLimit = 4 * stepLimit
)

var errNoAnswer = errors.New("no answer in time")

// Examine checks this host for the member that `run` would make of args and environ or, without
// args, for the member that runs here. Its error is config.ErrHelp, config.ErrVersion or a
// *config.UsageError; any other fault is a finding.
func Examine(ctx context.Context, args, environ []string) (Report, error) {
	s, err := within(ctx, settingsLimit, func(context.Context) (subject, error) { return findSubject(args, environ) })
	_, misused := errors.AsType[*config.UsageError](err)
	switch {
	case misused || errors.Is(err, config.ErrHelp) || errors.Is(err, config.ErrVersion):
		return Report{}, err
	case err != nil:
		return newReport("", []Finding{
			advise(Fail, "settings", "they do not load: "+err.Error(), "check the files and the names that the flags give"),
		}), nil
	}
	return newReport(s.Address, judge(measure(ctx, s))), nil
}

// within gives up on work that overruns, since a call to a hung disk cannot be cancelled.
func within[T any](ctx context.Context, limit time.Duration, work func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := work(ctx)
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		var none T
		return none, errNoAnswer
	}
}
