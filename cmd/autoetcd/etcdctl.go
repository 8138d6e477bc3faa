package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/etcdctl/v3/ctlv3"

	"github.com/autoetcd/autoetcd/internal/config"
)

func newEtcdctlCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "etcdctl",
		Short:              "Run etcd's own client, by default against the member beside it",
		Example:            "  autoetcd etcdctl put hello world\n  autoetcd etcdctl --endpoints 10.0.0.1:2379 get hello",
		DisableFlagParsing: true,
		ValidArgsFunction:  completeWith(runEtcdctl),
		RunE: func(cmd *cobra.Command, args []string) error {
			defer addExamplesToHelp(cmd, args)
			return runEtcdctl(append(localMemberFlags(args), args...))
		},
	}
}

// localMemberFlags points etcdctl at the member that runs beside it, unless the
// user has said anything about where or as whom to connect.
func localMemberFlags(args []string) []string {
	for _, name := range []string{"endpoints", "cacert", "cert", "key", "discovery-srv"} {
		given := func(arg string) bool { return arg == "--"+name || strings.HasPrefix(arg, "--"+name+"=") }
		if slices.ContainsFunc(args, given) || os.Getenv(variableFor("ETCDCTL", name)) != "" {
			return nil
		}
	}
	contact, ok := localMember()
	if !ok || contact.Endpoint == "" {
		return nil
	}
	var flags []string
	for name, value := range map[string]string{
		"endpoints": contact.Endpoint, "cacert": contact.ClientCAFile, "cert": contact.ClientCertFile, "key": contact.ClientKeyFile,
	} {
		if value != "" {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	return flags
}

func runEtcdctl(args []string) error {
	os.Args = append([]string{"etcdctl"}, args...)
	if runUpstream(args, ctlv3.MustStart) {
		return nil
	}
	if i := slices.Index(args, "snapshot"); i >= 0 {
		for _, moved := range []string{"restore", "status"} {
			if slices.Contains(args[i:], moved) {
				return &config.UsageError{Err: fmt.Errorf("etcdctl no longer has `snapshot %s`, and did nothing; run `autoetcd etcdutl snapshot %[1]s FILE`, "+
					"or to restore a running cluster, `autoetcd restore --backup FILE`", moved)}
			}
		}
	}
	return noSuchSubcommand("etcdctl")
}

// runUpstream runs one of etcd's tools, and reports false if that ignored what it was asked.
// Given a subcommand that they do not know, they print their help and succeed.
func runUpstream(args []string, run func()) (ran bool) {
	cobra.EnablePrefixMatching = true
	cobra.OnInitialize(func() { ran = true }) // cobra calls it only for a command that does something
	run()
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	return ran || len(words) < 2 || slices.ContainsFunc(args, isHelpFlag)
}

func noSuchSubcommand(tool string) error {
	return &config.UsageError{Err: fmt.Errorf("%s has no such subcommand, and did nothing; choose one from its help, above", tool)}
}

func isHelpFlag(arg string) bool { return arg == "--help" || arg == "-h" }

func addExamplesToHelp(cmd *cobra.Command, args []string) {
	if len(args) == 1 && isHelpFlag(args[0]) {
		fmt.Fprintf(cmd.OutOrStdout(), "\nExamples:\n%s\n", cmd.Example)
	}
}
