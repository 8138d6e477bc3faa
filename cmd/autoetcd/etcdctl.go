package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/etcdctl/v3/ctlv3"

	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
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
			if i := slices.Index(args, "save"); i > 0 && args[i-1] == "snapshot" && slices.Contains(args[i:], standardOutput) {
				return saveToStandardOutput(args)
			}
			return runEtcdctl(append(useLocalMember(args), args...))
		},
	}
}

// useLocalMember returns the flags that point etcdctl at the member beside it, unless the user has said where
// to connect. It acts as root there, unless the user has said as whom.
func useLocalMember(args []string) []string {
	given := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			isFlag := func(arg string) bool { return arg == "--"+name || strings.HasPrefix(arg, "--"+name+"=") }
			return slices.ContainsFunc(args, isFlag) || os.Getenv(variableFor("ETCDCTL", name)) != ""
		})
	}
	contact, ok := localMember()
	if !ok || contact.Endpoint == "" || given("endpoints", "discovery-srv") {
		return nil
	}
	defaults := map[string]string{"endpoints": contact.Endpoint, "cacert": contact.ClientCAFile}
	if !given("cert", "key") {
		defaults["cert"], defaults["key"] = cmp.Or(contact.RootCertFile, contact.ClientCertFile), contact.ClientKeyFile
	}
	// The password stays out of the arguments, which other users can see.
	if password := rootPassword(contact); password != "" && !given("cert", "key", "user", "password", "auth-jwt-token") {
		_ = errors.Join(os.Setenv("ETCDCTL_USER", model.Root), os.Setenv("ETCDCTL_PASSWORD", password)) // neither has a NUL
	}
	var flags []string
	for name, value := range defaults {
		if value != "" && !given(name) {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	return flags
}

// saveToStandardOutput goes through a file, in which etcdctl checks the snapshot. etcdctl deletes it if it fails.
func saveToStandardOutput(args []string) error {
	path := filepath.Join(os.TempDir(), ".autoetcd-snapshot-"+rand.Text())
	defer files.RemoveScratch(path)
	args = slices.Clone(args)
	args[slices.Index(args, standardOutput)] = path
	out := os.Stdout
	os.Stdout = os.Stderr
	if err := runEtcdctl(append(useLocalMember(args), args...)); err != nil {
		return err
	}
	return copyFile(out, path)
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
