package main

import (
	"flag"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/proxy"
	"github.com/autoetcd/autoetcd/internal/config"
)

// offerCompletions prepares the tree only when a shell asks, since a prepared
// tree no longer runs as it should.
func offerCompletions(root *cobra.Command) {
	isRequest := func(c *cobra.Command) bool { return c.Name() == cobra.ShellCompRequestCmd }
	cobra.OnInitialize(sync.OnceFunc(func() {
		if slices.ContainsFunc(root.Commands(), isRequest) {
			root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
			walk(root, revealFlags)
			walk(root, completeValues)
		}
	}))
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walk(child, visit)
	}
}

// revealFlags tells cobra of the flags that a command parses by itself.
func revealFlags(cmd *cobra.Command) {
	var own []*flag.Flag
	switch cmd.CommandPath() {
	case "autoetcd run", "autoetcd doctor":
		own = config.Flags()
	case "autoetcd proxy":
		new(proxy.Options).Flags().VisitAll(func(f *flag.Flag) { own = append(own, f) })
	default:
		return
	}
	cmd.DisableFlagParsing, cmd.FParseErrWhitelist.UnknownFlags = false, true // stock etcd's are unknown
	cmd.Flags().SortFlags = false
	for _, f := range own {
		if value, ok := f.Value.(interface{ IsBoolFlag() bool }); ok && value.IsBoolFlag() {
			cmd.Flags().Bool(f.Name, f.DefValue == "true", f.Usage)
		} else {
			cmd.Flags().String(f.Name, f.DefValue, f.Usage)
		}
	}
}

// completeValues goes by the word that each flag's help marks as its argument.
func completeValues(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		argument, usage := pflag.UnquoteUsage(f)
		f.Usage = usage // shells show it, and cobra leaves the marks in
		var choices []string
		directive := cobra.ShellCompDirectiveNoFileComp
		switch {
		case argument == "format":
			choices = []string{"text", "json"}
		case argument == "directory":
			directive = cobra.ShellCompDirectiveFilterDirs
		case argument == "file", argument == "URL" && strings.Contains(usage, "file"):
			directive = cobra.ShellCompDirectiveDefault
		}
		_ = cmd.RegisterFlagCompletionFunc(f.Name, cobra.FixedCompletions(choices, directive)) // fails if it has its own
	})
}

// completeWith leaves the whole answer to one of etcd's tools, which are built on cobra too.
func completeWith(run func(args []string) error) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
		os.Exit(report(run(slices.Concat([]string{cobra.ShellCompRequestCmd}, args, []string{word}))))
		return nil, cobra.ShellCompDirectiveError
	}
}
