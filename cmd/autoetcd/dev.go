package main

import (
	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/ops/dev"
)

func newDevCommand() *cobra.Command {
	var options dev.Options
	cmd := &cobra.Command{
		Use:     "dev",
		Short:   "Run a cluster of real processes on 127.0.0.1",
		Example: "  autoetcd dev\n  autoetcd dev --members 5 --dir ./data",
		Args:    takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := options.Validate(); err != nil {
				return misuse(cmd, "%w", err)
			}
			ctx, stop := untilSignalled()
			defer stop()
			return dev.Run(ctx, options, cmd.OutOrStdout())
		},
	}
	cmd.Flags().IntVar(&options.Members, "members", 3, "how many members")
	cmd.Flags().StringVar(&options.Dir, "dir", "", "keep the data in this `directory` (default a temporary one)")
	cmd.Flags().IntVar(&options.ClientPort, "client-port", 2379, "the first member's client `port`; each next one is 10 higher")
	return cmd
}
