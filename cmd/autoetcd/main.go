// Command autoetcd is etcd that runs itself.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autoetcd/autoetcd/internal/config"
	etcdproxy "github.com/autoetcd/autoetcd/internal/etcd/proxy"
	"github.com/autoetcd/autoetcd/internal/sys/keeper"
)

const (
	exitFailed = 1
	exitUsage  = 2
	// exitUnknown means that a command may or may not have changed the cluster.
	exitUnknown = 3
)

const rootExamples = `  # Try three members on this machine:
  autoetcd dev

  # Run the same command on each of three hosts:
  autoetcd run --peers 10.0.0.1,10.0.0.2,10.0.0.3 --data-dir /var/lib/autoetcd --insecure

  # Beside a member, see how the cluster stands and check the host:
  autoetcd status
  autoetcd doctor`

// errSilent fails a command that has already said why.
var errSilent = errors.New("failed")

// errUnknown is wrapped by the error of a command that exits with exitUnknown.
var errUnknown = errors.New("the outcome is unknown")

// errUnfinished has that exit status too, since exitFailed says of a restore that nothing changed.
var errUnfinished = errors.New("the restore is not finished")

func main() {
	keeper.Exit(report(dispatch(os.Args)))
}

func dispatch(args []string) error {
	switch filepath.Base(args[0]) {
	case "etcd":
		if etcdproxy.Has(args[1:]) {
			etcdproxy.Run()
			return nil
		}
		return runMember(config.Stock, args[1:])
	case "etcdctl":
		return runEtcdctl(args[1:])
	case "etcdutl":
		return runEtcdutl(args[1:])
	}
	root := newRoot()
	root.SetArgs(args[1:])
	return root.Execute()
}

func report(err error) (exitStatus int) {
	if err == nil {
		return 0
	}
	if !errors.Is(err, errSilent) {
		fmt.Fprintln(os.Stderr, "autoetcd:", err)
	}
	if _, ok := errors.AsType[*config.UsageError](err); ok {
		return exitUsage
	}
	if errors.Is(err, errUnknown) || errors.Is(err, errUnfinished) {
		return exitUnknown
	}
	return exitFailed
}

func newRoot() *cobra.Command {
	cobra.EnablePrefixMatching = false // etcdctl's package turns it on
	root := group("autoetcd", "etcd that runs itself")
	root.Example = rootExamples
	addSection(root, "Run a cluster:", newRunCommand(), newDevCommand(), newGatewayCommand(), newPreStopCommand())
	addSection(root, "Look at it:", newStatusCommand(), newUsageCommand(), newDoctorCommand())
	addSection(root, "Change it:", newPauseCommand(), newResumeCommand(), newMemberCommand(), newRecoverCommand(),
		newBackupCommand(), newRestoreCommand(), newSetAsideCommand(), newPKICommand())
	const tools = "Contiv and tools:"
	addSection(root, tools, newImportV2Command(), newIniterCommand(), newProxyCommand(), newEtcdctlCommand(), newEtcdutlCommand(), newVersionCommand())
	root.SetHelpCommandGroupID(tools)
	root.SetCompletionCommandGroupID(tools)
	offerCompletions(root)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return misuse(cmd, "%w", err) })
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := readVariables(cmd.Flags()); err != nil {
			return misuse(cmd, "%w", err)
		}
		return nil
	}
	return root
}

// addSection adds commands that the help lists under one title.
func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return misuse(cmd, "unknown command %q", args[0])
			}
			fmt.Fprint(cmd.ErrOrStderr(), cmd.UsageString())
			return &config.UsageError{Err: errSilent}
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

func misuse(cmd *cobra.Command, format string, args ...any) error {
	return &config.UsageError{Err: fmt.Errorf("%w; see `%s --help`", fmt.Errorf(format, args...), cmd.CommandPath())}
}

// takes requires exactly the named arguments.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) > len(names):
			return misuse(cmd, "unexpected argument %q", args[len(names)])
		case len(args) < len(names):
			return misuse(cmd, "%s is missing", names[len(args)])
		}
		return nil
	}
}

// noVariable marks a flag that only the command line can set: its variable has
// another meaning elsewhere, or would accept a loss for every later command.
const noVariable = "no-variable"

// readVariables fills each flag --some-name that was not given from AUTOETCD_SOME_NAME.
func readVariables(flags *pflag.FlagSet) error {
	unset := flag.NewFlagSet("", flag.ContinueOnError)
	flags.VisitAll(func(f *pflag.Flag) {
		set := func(value string) error { return flags.Set(f.Name, value) }
		switch {
		case f.Changed || f.Annotations[noVariable] != nil:
		case f.Value.Type() == "bool":
			unset.BoolFunc(f.Name, "", set)
		default:
			unset.Func(f.Name, "", set)
		}
	})
	_, err := config.ReadVariables(unset, os.Environ()) // the others may be a member's
	return err
}

func variableFor(prefix, flag string) string {
	return prefix + "_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// untilSignalled ends on SIGINT or SIGTERM.
func untilSignalled() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
}
