package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/status"
)

func newRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "recover",
		Short:   "Rebuild quorum from the hosts that are left, or settle a conflict",
		Example: "  autoetcd recover\n  autoetcd recover --keep 10.0.0.2",
		Args:    takes(),
	}
	member, consent := newTarget(cmd), newConsent(cmd)
	keep := cmd.Flags().String("keep", "", "keep the data of the host with this `address` or name, rather than the newest")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		order, err := agree(cmd, member, consent, *keep, nil)
		if err != nil {
			return err
		}
		return carryOut(cmd, member, order)
	}
	return cmd
}

// rollBack makes a snapshot file the data of the live cluster.
func rollBack(cmd *cobra.Command, member *target, consent *consent, snapshotPath string, revision, highest int64) error {
	order, err := agree(cmd, member, consent, "", &plan.Snapshot{Revision: revision, Highest: highest})
	if err != nil {
		return err
	}
	snapshot, err := os.Open(snapshotPath)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	fmt.Fprintf(cmd.OutOrStdout(), "Sending the data to %s.\n", member.address)
	if err := member.client.Upload(cmd.Context(), member.address, snapshot); err != nil {
		return fmt.Errorf("%s did not take the data, and nothing was changed: %w", member.address, err)
	}
	return carryOut(cmd, member, order)
}

// agree shows who holds what and what may be lost, and asks.
func agree(cmd *cobra.Command, member *target, consent *consent, keep string, snapshot *plan.Snapshot) (plan.Order, error) {
	if err := member.connect(cmd.Context(), cmd); err != nil {
		return plan.Order{}, err
	}
	preview, err := member.client.Preview(cmd.Context(), member.address, keep, snapshot)
	if err != nil {
		return plan.Order{}, err
	}
	printList(cmd.OutOrStdout(), "Who holds what:", preview.Holdings)
	printList(cmd.OutOrStdout(), "What will happen:", preview.Effects)
	return preview.Order, consent.ask(cmd)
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
	return quoted[1 : len(quoted)-1]
}

func carryOut(cmd *cobra.Command, member *target, order plan.Order) error {
	ctx, done := context.WithCancel(cmd.Context())
	var narrator sync.WaitGroup
	narrator.Go(func() { narrate(ctx, cmd.OutOrStdout(), member) })
	generation, err := member.client.Order(ctx, member.address, order)
	done()
	narrator.Wait()
	if err != nil {
		return fmt.Errorf("%s: %w; `autoetcd status` shows how things stand", member.address, err)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Generation %d is serving.\n", generation)
	return nil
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
