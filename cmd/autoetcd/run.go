package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/daemon"
	"github.com/autoetcd/autoetcd/internal/sys/keeper"
)

const (
	runSummary = "Run this host's member. The same command on every host forms one cluster, and heals it."
	runExample = `  # On each of three hosts:
  autoetcd run --peers 10.0.0.1,10.0.0.2,10.0.0.3 --data-dir /var/lib/autoetcd --insecure

  # On a fourth, naming itself and any running member:
  autoetcd run --peers 10.0.0.1,10.0.0.4 --data-dir /var/lib/autoetcd --insecure`
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:                "run",
		Short:              "Run this host's member",
		Long:               runSummary,
		Example:            runExample,
		DisableFlagParsing: true, // etcd's flags take one dash or two
		RunE:               func(_ *cobra.Command, args []string) error { return runMember(config.Run, args) },
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) { printRunHelp(cmd.OutOrStdout(), false) })
	return cmd
}

func printRunHelp(w io.Writer, all bool) {
	fmt.Fprintf(w, "%s\n\nUsage:\n  autoetcd run [flags]\n\nExamples:\n%s\n\n", runSummary, runExample)
	config.Usage(w, all)
	if !all {
		fmt.Fprintln(w, "--help-all lists them.")
	}
}

// runMember is the keeper at first. The keeper runs this binary again with the
// same arguments, and that process is the member.
func runMember(mode config.Mode, args []string) error {
	if slices.Contains(args, "--help-all") {
		printRunHelp(os.Stdout, true)
		return nil
	}
	newLog := func(w io.Writer) *slog.Logger {
		if mode == config.Stock {
			return slog.New(slog.NewJSONHandler(w, nil)) // until etcd's own log is open
		}
		return slog.New(slog.NewTextHandler(w, nil))
	}
	twwidth.SetCacheCapacity(0) // etcdctl's tables start with over half a megabyte of it
	if !keeper.IsMember() {
		os.Exit(keeper.Keep(newLog))
	}
	log := newLog(os.Stderr)
	if mode == config.Stock {
		if proxy, err := config.LoadProxy(args, os.Environ()); err != nil {
			return err
		} else if proxy != nil {
			ctx, stop := untilSignalled()
			defer stop()
			return runGateway(ctx, proxy, log)
		}
	}
	cfg, err := config.Load(mode, args, os.Environ())
	if err == nil && cfg.Discovers {
		cfg, err = cfg.Discover(args, os.Environ())
	}
	switch {
	case errors.Is(err, config.ErrHelp):
		printRunHelp(os.Stdout, mode == config.Stock)
		return nil
	case errors.Is(err, config.ErrVersion):
		printVersion(os.Stdout)
		return nil
	case err != nil:
		return err
	}
	if cfg.LogJSON {
		log = slog.New(slog.NewJSONHandler(os.Stderr, nil))
	}
	ctx, stop := untilSignalled()
	defer stop()
	return daemon.Run(ctx, cfg, log)
}
