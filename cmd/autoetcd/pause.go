package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/api/rpc"
	"github.com/autoetcd/autoetcd/internal/model"
)

const pauseTimeout = 30 * time.Second

func newPauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pause",
		Short:   "Hold back every change that nobody has asked for, on every host",
		Example: "  autoetcd pause --for 2h --member 10.0.0.1 --insecure",
		Args:    takes(),
	}
	member := newTarget(cmd)
	length := cmd.Flags().Duration("for", time.Hour, "the `time` after which the pause ends by itself; at most 168h")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *length < time.Second || *length > model.MaxPause {
			return misuse(cmd, "--for is from 1s to 168h, not %s", *length)
		}
		until := time.Now().Add(*length).UTC().Format(time.RFC3339)
		return setPause(cmd, member, *length, func(bool) string {
			return fmt.Sprintf("Paused for %s, until %s. `autoetcd resume` ends it sooner.", *length, until)
		})
	}
	return cmd
}

func newResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume",
		Short:   "End a pause",
		Example: "  autoetcd resume --member 10.0.0.1 --insecure",
		Args:    takes(),
	}
	member := newTarget(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return setPause(cmd, member, 0, func(wasPaused bool) string {
			if !wasPaused {
				return "No host in reach was paused."
			}
			return "Resumed."
		})
	}
	return cmd
}

func setPause(cmd *cobra.Command, member *target, length time.Duration, describe func(wasPaused bool) string) error {
	if err := member.connect(cmd.Context(), cmd); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), pauseTimeout)
	defer cancel()
	outcome, err := member.client.Pause(ctx, member.address, length)
	if _, refused := errors.AsType[*rpc.Refusal](err); refused {
		return fmt.Errorf("cannot %s: %w", cmd.Name(), err)
	} else if err != nil {
		return fmt.Errorf("%w, as contact with %s was lost (%w); `autoetcd status` shows whether it is paused", errUnknown, member.address, err)
	}
	missing := printable(strings.Join(outcome.Missing, ", "))
	if outcome.Unstored {
		return fmt.Errorf("%w, as the %s is not confirmed by %s; check their disks and releases, and run it again", errUnknown, cmd.Name(), missing)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s\nConfirmed by %s.\n", describe(outcome.WasPaused), printable(strings.Join(outcome.Stored, ", ")))
	if missing != "" {
		fmt.Fprintf(cmd.OutOrStdout(), "No answer from %s. Each learns of it once it reaches one of the others.\n", missing)
	}
	return nil
}
