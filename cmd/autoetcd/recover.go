package main

import (
	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/model"
)

func newRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "recover",
		Short:   "Rebuild quorum from the hosts that are left, or settle a conflict",
		Example: "  autoetcd recover --dry-run\n  autoetcd recover --keep 10.0.0.2",
		Args:    takes(),
	}
	order := newOrdering(cmd)
	cmd.Flags().StringVar(&order.request.Keep, "keep", "", "keep the history of the host with this `address` or name, rather than the newest")
	acceptLoss(cmd, &order.request.AllowEmpty, "allow-empty", "begin with no keys, although a copy may exist out of reach")

	cmd.RunE = func(*cobra.Command, []string) error {
		if _, err := order.connect(); err != nil {
			return err
		}
		return order.run(func(model.Request) ([]string, error) { return nil, nil }, "")
	}
	return cmd
}
