package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/etcdctl/v3/ctlv3"
)

func newEtcdctlCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "etcdctl",
		Short:              "Run etcd's own client, by default against the member beside it",
		Example:            "  autoetcd etcdctl put hello world\n  autoetcd etcdctl --endpoints 10.0.0.1:2379 get hello",
		DisableFlagParsing: true,
		ValidArgsFunction:  completeEtcdctl,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && (args[0] == "--help" || args[0] == "-h") {
				defer fmt.Fprintf(cmd.OutOrStdout(), "\nExamples:\n%s\n", cmd.Example)
			}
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
	card, ok := localMember()
	if !ok || card.Endpoint == "" {
		return nil
	}
	var flags []string
	for name, value := range map[string]string{
		"endpoints": card.Endpoint, "cacert": card.ClientCAFile, "cert": card.ClientCertFile, "key": card.ClientKeyFile,
	} {
		if value != "" {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	return flags
}

func runEtcdctl(args []string) error {
	cobra.EnablePrefixMatching = true
	os.Args = append([]string{"etcdctl"}, args...)
	ctlv3.MustStart()
	return nil
}
