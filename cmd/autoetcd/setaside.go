package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/api/rpc"
)

const (
	listAsideTimeout   = 30 * time.Second
	deleteAsideTimeout = 10 * time.Minute
)

func newSetAsideCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set-aside",
		Short:   "List the data that a member has set aside, or delete one copy",
		Example: "  autoetcd set-aside\n  autoetcd set-aside --delete 20260102T150405.000000Z --member 10.0.0.1 --insecure",
		Args:    takes(),
	}
	member, consent, wantsJSON, flags := newTarget(cmd), newConsent(cmd), offerJSON(cmd), cmd.Flags()
	name := flags.String("delete", "", "delete for good the copy of this `name`")
	_ = flags.SetAnnotation("delete", noVariable, []string{"true"}) // the flag exists

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		asJSON, err := wantsJSON()
		switch {
		case err != nil:
			return err
		case flags.Changed("delete") && strings.TrimSpace(*name) == "":
			return misuse(cmd, "--delete names no copy")
		}
		if err := member.connect(cmd.Context(), cmd); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), listAsideTimeout)
		defer cancel()
		copies, err := member.client.ListAside(ctx, member.address)
		switch {
		case err != nil:
			return fmt.Errorf("cannot list the set-aside data of %s: %w", member.address, err)
		case *name != "":
			return deleteAside(cmd, member, consent, copies, strings.TrimSpace(*name))
		case asJSON:
			return printJSON(cmd.OutOrStdout(), copies)
		case len(copies) == 0:
			fmt.Fprintf(cmd.OutOrStdout(), "%s has no set-aside data.\n", member.address)
			return nil
		}
		return printAside(cmd.OutOrStdout(), copies...)
	}
	return cmd
}

func printAside(out io.Writer, copies ...rpc.Aside) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSIZE\tTIME\tREASON")
	for _, aside := range copies {
		when := "unknown"
		if !aside.Time.IsZero() {
			when = aside.Time.UTC().Format(time.RFC3339)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", aside.Name, humanize.IBytes(uint64(max(aside.Bytes, 0))), when, aside.Reason)
	}
	return table.Flush()
}

func deleteAside(cmd *cobra.Command, member *target, consent *consent, copies []rpc.Aside, name string) error {
	i := slices.IndexFunc(copies, func(aside rpc.Aside) bool { return aside.Name == name })
	if i < 0 {
		return fmt.Errorf("%s has no set-aside data named %q; `autoetcd set-aside` lists the names", member.address, name)
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "This deletes %s on %s for good. It may hold writes that exist nowhere else.\n", copies[i].Path, member.address)
	if err := printAside(out, copies[i]); err != nil {
		return err
	}
	if err := consent.ask(cmd); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), deleteAsideTimeout)
	defer cancel()
	err := member.client.DeleteAside(ctx, member.address, name)
	if _, refused := errors.AsType[*rpc.Refusal](err); refused {
		return fmt.Errorf("cannot delete %s: %w", name, err)
	} else if err != nil {
		return fmt.Errorf("%w, as contact with %s was lost (%w); `autoetcd set-aside` shows whether %s is still there", errUnknown, member.address, err, name)
	}
	fmt.Fprintf(out, "Deleted %s.\n", name)
	return nil
}
