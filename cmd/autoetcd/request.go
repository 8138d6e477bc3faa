package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/api/rpc"
	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/model"
)

// requester is what recover and restore share: show, ask, send, and report one of three outcomes.
type requester struct {
	cmd     *cobra.Command
	member  *target
	consent *consent
	command model.Command
	dryRun  bool
}

func newRequester(cmd *cobra.Command) *requester {
	r := &requester{cmd: cmd, member: newTarget(cmd), consent: newConsent(cmd)}
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "show what would happen, and change nothing")
	acceptLoss(cmd, &r.command.AllowAuthOff, "allow-auth-off", "go ahead although auth is on now, and off in the data that would be served")
	return r
}

// acceptLoss declares a flag that has to be typed each time.
func acceptLoss(cmd *cobra.Command, accepted *bool, name, usage string) {
	cmd.Flags().BoolVar(accepted, name, false, usage)
	_ = cmd.Flags().SetAnnotation(name, noVariable, []string{}) // the flag exists
}

func (r *requester) connect() (status.Status, error) {
	if err := r.member.connect(r.cmd.Context(), r.cmd); err != nil {
		return status.Status{}, err
	}
	return r.member.status(r.cmd.Context())
}

// run takes moreEffects, which adds to the preview, and the path of the snapshot if there is one.
func (r *requester) run(moreEffects func(model.Request) ([]string, error), snapshot string) error {
	out := r.cmd.OutOrStdout()
	preview, err := r.member.client.Preview(r.cmd.Context(), r.member.address, r.command)
	if err != nil {
		return refused(err.Error())
	}
	more, err := moreEffects(preview.Request)
	if err != nil {
		return refused(err.Error())
	}
	printList(out, "Who holds what:", preview.Holdings)
	printList(out, "What will happen:", append(preview.Effects, more...))
	if r.dryRun {
		fmt.Fprintln(out, "This was a dry run: nothing was changed.")
		return nil
	}
	if err := r.consent.ask(r.cmd); err != nil {
		return err
	}
	if snapshot != "" {
		if err := r.upload(snapshot); err != nil {
			return refused(fmt.Sprintf("%s did not take the data: %v", r.member.address, err))
		}
	}
	return r.send(preview.Request)
}

func (r *requester) upload(path string) error {
	snapshot, err := os.Open(path)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	fmt.Fprintf(r.cmd.OutOrStdout(), "Sending the data to %s.\n", r.member.address)
	return r.member.client.Upload(r.cmd.Context(), r.member.address, snapshot)
}

func (r *requester) send(request model.Request) error {
	out := r.cmd.OutOrStdout()
	ctx, stop := untilSignalled()
	defer stop()
	fmt.Fprintf(out, "Request ID: %s\n", request.ID)
	var narrator sync.WaitGroup
	narrator.Go(func() { narrate(ctx, out, r.member) })
	outcome, err := r.member.client.CarryOut(ctx, r.member.address, request)
	stop()
	narrator.Wait()

	// A proxy on the way answers 5xx when it has lost contact.
	if refusal, ok := errors.AsType[*rpc.Refusal](err); ok && refusal.Code < 500 {
		return refused(refusal.Reason)
	} else if err != nil {
		outcome.Why = fmt.Sprintf("contact with %s was lost: %v", r.member.address, err)
	}
	switch outcome.Result {
	case model.Done:
		fmt.Fprintf(out, "Generation %d is serving.\n", outcome.Generation)
		return nil
	case model.Refused:
		return refused(outcome.Why)
	default:
		return fmt.Errorf("%w: %s; once the cluster serves, `autoetcd status` shows the request %s if it was carried out", errUnknown, printable(outcome.Why), request.ID)
	}
}

func refused(why string) error {
	return fmt.Errorf("refused, and nothing was changed: %s", printable(why))
}

func printList(w io.Writer, title string, lines []string) {
	fmt.Fprintln(w, title)
	for _, line := range lines {
		fmt.Fprintln(w, "  -", printable(line))
	}
}

// printable escapes control characters, since the text quotes other hosts.
func printable(text string) string {
	quoted := strconv.QuoteToGraphic(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// narrate prints what the member is doing, whenever that changes.
func narrate(ctx context.Context, w io.Writer, member *target) {
	for last := ""; ; {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
		if s, err := member.status(ctx); err == nil && s.State == status.Recovering && s.Reason != last {
			last = s.Reason
			fmt.Fprintln(w, " ", printable(last))
		}
	}
}
