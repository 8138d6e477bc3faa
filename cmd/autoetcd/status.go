package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/autoetcd/autoetcd/internal/api/status"
)

const clearScreen = "\x1b[H\x1b[2J"

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show how the cluster stands; exit 0 only if it is healthy",
		Example: "  autoetcd status\n  autoetcd status --member 10.0.0.1 -o json",
		Args:    takes(),
	}
	member := newTarget(cmd)
	wantsJSON := offerJSON(cmd)
	watch := cmd.Flags().Bool("watch", false, "show it again each second")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		asJSON, err := wantsJSON()
		if err != nil {
			return err
		}
		view := statusView{out: cmd.OutOrStdout(), json: asJSON, terminal: term.IsTerminal(int(os.Stdout.Fd()))}
		if err := member.resolve(cmd); err != nil {
			return err
		}
		ctx, stop := untilSignalled()
		defer stop()
		if *watch {
			return view.watch(ctx, member)
		}
		s, err := member.status(ctx)
		if err != nil {
			return err
		}
		return view.show(s, "  ")
	}
	return cmd
}

type statusView struct {
	out            io.Writer
	json, terminal bool
}

// show fails unless the cluster is healthy.
func (v statusView) show(s status.Status, indent string) error {
	if v.json {
		encoder := json.NewEncoder(v.out)
		encoder.SetIndent("", indent)
		if err := encoder.Encode(s); err != nil {
			return err
		}
	} else {
		status.Render(v.out, s, v.terminal && os.Getenv("NO_COLOR") == "")
	}
	if s.State != status.Healthy {
		return errSilent
	}
	return nil
}

// watch ends as the last look did. As JSON it prints one document a line.
func (v statusView) watch(ctx context.Context, member *target) (last error) {
	for {
		s, err := member.status(ctx)
		if ctx.Err() != nil {
			return last
		}
		if v.terminal && !v.json {
			fmt.Fprint(v.out, clearScreen)
		}
		if last = errSilent; err == nil {
			last = v.show(s, "")
		} else {
			fmt.Fprintln(os.Stderr, err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}
