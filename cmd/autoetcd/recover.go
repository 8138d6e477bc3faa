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
	request := newRequester(cmd)
	cmd.Flags().StringVar(&request.command.Keep, "keep", "", "keep the history of the host with this `address` or name, rather than the newest")
	acceptLoss(cmd, &request.command.AllowEmpty, "allow-empty", "begin with no keys, although a copy may exist out of reach")

	cmd.RunE = func(*cobra.Command, []string) error {
		if _, err := request.connect(); err != nil {
			return err
		}
		return request.run(func(model.Request) ([]string, error) { return nil, nil }, "")
	}
	return cmd
}
