package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newMemberCommand() *cobra.Command {
	return withExamples(group("member", "Change the membership", newMemberRemoveCommand()))
}

func newMemberRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove NAME|ADDRESS",
		Short:   "Retire a host, which stays out until its data directory is emptied",
		Example: "  autoetcd member remove 10.0.0.3 --member 10.0.0.1 --insecure",
		Args:    takes("the host's name or address"),
	}
	member, consent := newTarget(cmd), newConsent(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		if err := member.connect(ctx, cmd); err != nil {
			return err
		}
		leaver, err := member.client.Retire(ctx, member.address, args[0], false)
		if err != nil {
			return fmt.Errorf("cannot remove %s: %w", args[0], err)
		}
		fmt.Fprintf(out, "This retires %q at %s from cluster %q.\nIts data stays on its disk, and it stays out until that is emptied.\n",
			leaver.Name, leaver.Address, member.client.Cluster)
		if err := consent.ask(cmd); err != nil {
			return err
		}
		if _, err := member.client.Retire(ctx, member.address, leaver.ID.String(), true); err != nil {
			return fmt.Errorf("removing %s: %w", args[0], err)
		}
		fmt.Fprintf(out, "Removed %s. Take it off the roster too.\n", leaver.Address)
		return nil
	}
	return cmd
}
