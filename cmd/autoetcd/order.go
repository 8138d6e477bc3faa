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

// ordering is what recover and restore share: show, ask, send, and report one of three outcomes.
type ordering struct {
	cmd     *cobra.Command
	member  *target
	consent *consent
	request model.Command
	dryRun  bool
}

func newOrdering(cmd *cobra.Command) *ordering {
	o := &ordering{cmd: cmd, member: newTarget(cmd), consent: newConsent(cmd)}
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what would happen, and change nothing")
	acceptLoss(cmd, &o.request.AllowAuthOff, "allow-auth-off", "go ahead although auth is on now, and off in the data that would be served")
	return o
}

// acceptLoss declares a flag that has to be typed each time.
func acceptLoss(cmd *cobra.Command, accepted *bool, name, usage string) {
	cmd.Flags().BoolVar(accepted, name, false, usage)
	_ = cmd.Flags().SetAnnotation(name, noVariable, []string{}) // the flag exists
}

func (o *ordering) connect() (status.Status, error) {
	if err := o.member.connect(o.cmd.Context(), o.cmd); err != nil {
		return status.Status{}, err
	}
	return o.member.status(o.cmd.Context())
}

// run takes moreEffects, which adds to the preview, and the path of the snapshot if there is one.
func (o *ordering) run(moreEffects func(model.Request) ([]string, error), snapshot string) error {
	out := o.cmd.OutOrStdout()
	preview, err := o.member.client.Preview(o.cmd.Context(), o.member.address, o.request)
	if err != nil {
		return refused(err.Error())
	}
	more, err := moreEffects(preview.Request)
	if err != nil {
		return refused(err.Error())
	}
	printList(out, "Who holds what:", preview.Holdings)
	printList(out, "What will happen:", append(preview.Effects, more...))
	if o.dryRun {
		fmt.Fprintln(out, "This was a dry run: nothing was changed.")
		return nil
	}
	if err := o.consent.ask(o.cmd); err != nil {
		return err
	}
	if snapshot != "" {
		if err := o.upload(snapshot); err != nil {
			return refused(fmt.Sprintf("%s did not take the data: %v", o.member.address, err))
		}
	}
	return o.send(preview.Request)
}

func (o *ordering) upload(path string) error {
	snapshot, err := os.Open(path)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	fmt.Fprintf(o.cmd.OutOrStdout(), "Sending the data to %s.\n", o.member.address)
	return o.member.client.Upload(o.cmd.Context(), o.member.address, snapshot)
}

func (o *ordering) send(order model.Request) error {
	out := o.cmd.OutOrStdout()
	ctx, stop := untilSignalled()
	defer stop()
	fmt.Fprintf(out, "Request ID: %s\n", order.ID)
	var narrator sync.WaitGroup
	narrator.Go(func() { narrate(ctx, out, o.member) })
	outcome, err := o.member.client.CarryOut(ctx, o.member.address, order)
	stop()
	narrator.Wait()

	// A proxy on the way answers 5xx when it has lost contact.
	if refusal, ok := errors.AsType[*rpc.Refusal](err); ok && refusal.Code < 500 {
		return refused(refusal.Reason)
	} else if err != nil {
		outcome.Why = fmt.Sprintf("contact with %s was lost: %v", o.member.address, err)
	}
	switch outcome.Result {
	case model.Done:
		fmt.Fprintf(out, "Generation %d is serving.\n", outcome.Generation)
		return nil
	case model.Refused:
		return refused(outcome.Why)
	default:
		return fmt.Errorf("%w: %s; once the cluster serves, `autoetcd status` shows the request %s if it was carried out", errUnknown, printable(outcome.Why), order.ID)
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
