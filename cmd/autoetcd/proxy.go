package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/proxy"
)

func newProxyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:                "proxy",
		Short:              "Run Contiv's API proxy: logins and tenants in front of netmaster",
		Example:            "  autoetcd proxy --data-store-address http://127.0.0.1:6666 --tls-certificate tls.crt --tls-key-file tls.key",
		DisableFlagParsing: true, // its flags take one dash or two
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := proxy.Parse(args, os.Getenv, func(flags *flag.FlagSet) error {
				view := pflag.NewFlagSet("proxy", pflag.ContinueOnError)
				view.AddGoFlagSet(flags)
				return readVariables(view)
			})
			if errors.Is(err, flag.ErrHelp) {
				return cmd.Help()
			} else if err != nil {
				return misuse(cmd, "%w", err)
			}
			level := slog.LevelInfo
			if options.Debug {
				level = slog.LevelDebug
			}
			ctx, stop := untilSignalled()
			defer stop()
			return proxy.Run(ctx, options, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
		},
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		fmt.Fprintf(cmd.OutOrStdout(), "%s\n\nUsage:\n  autoetcd proxy --data-store-address URL [flags]\n\nExamples:\n%s\n\n", cmd.Short, cmd.Example)
		fmt.Fprintln(cmd.OutOrStdout(), "Flags (each is also AUTOETCD_SOME_NAME):")
		flags := new(proxy.Options).Flags()
		flags.SetOutput(cmd.OutOrStdout())
		flags.PrintDefaults()
	})
	return cmd
}
