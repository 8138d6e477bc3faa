package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/api/gateway"
	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/sys/keeper"
	"github.com/autoetcd/autoetcd/internal/sys/version"
)

func newGatewayCommand() *cobra.Command {
	var flags config.GatewayFlags
	cmd := &cobra.Command{
		Use:     "gateway",
		Short:   "Serve a local endpoint that follows the membership",
		Example: "  autoetcd gateway --peers 10.0.0.1,10.0.0.2 --listen 127.0.0.1:2379 --data-dir /var/lib/autoetcd-gateway",
		Args:    takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := flags.Load()
			if err != nil {
				return err
			}
			ctx, stop := untilSignalled()
			defer stop()
			return runGateway(ctx, cfg, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		},
	}
	cmd.Flags().StringVar(&flags.Peers, "peers", "", "some `hosts` of the cluster: [name=][scheme://]host[:peer-port],... or @FILE")
	cmd.Flags().StringVar(&flags.DaemonSet, "kube-daemonset", "", "take the hosts from the Nodes that the members' DaemonSet `namespace/name` selects")
	cmd.Flags().IntVar(&flags.PeerPort, "peer-port", 2380, "the peer `port` of hosts that are given without one")
	cmd.Flags().StringVar(&flags.Listen, "listen", "", "the `addresses` for clients: host:port,...")
	cmd.Flags().StringVar(&flags.DataDir, "data-dir", "", "remember the members in this `directory`")
	cmd.Flags().StringVar(&flags.Cluster, "cluster", "", "follow only a cluster of this `name` (default any)")
	return cmd
}

func runGateway(ctx context.Context, cfg *config.Gateway, log *slog.Logger) error {
	for _, warning := range cfg.Warnings {
		log.Warn(warning)
	}
	g, err := gateway.Listen(cfg.Listen, log)
	if err != nil {
		return err
	}
	log.Info("the gateway starts", "version", version.String(), "listen", g.Addresses())
	keeper.NotifyReady()
	g.Follow(ctx, gateway.Cluster{Name: cfg.Cluster, Seeds: cfg.Seeds, DataDir: cfg.DataDir})
	return g.Close()
}
