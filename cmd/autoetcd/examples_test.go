package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandsHelpHasExamples(t *testing.T) {
	walk(newRoot(), func(cmd *cobra.Command) {
		var help strings.Builder
		cmd.SetOut(&help)
		if err := cmd.Help(); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(cmd.Example, cmd.CommandPath()) || !strings.Contains(help.String(), "Examples:\n"+cmd.Example) {
			t.Errorf("the help of %s has no example of it:\n%s", cmd.CommandPath(), &help)
		}
	})
}

func TestExamplesUseCommandsAndFlagsThatExist(t *testing.T) {
	invocation := regexp.MustCompile(`(?m)(?:^ +|-- )autoetcd ([^|#\n]*)`)
	walk(newRoot(), func(owner *cobra.Command) {
		for _, example := range invocation.FindAllStringSubmatch(owner.Example, -1) {
			root := newRoot()
			root.InitDefaultCompletionCmd()
			walk(root, revealFlags)
			cmd, args, err := root.Find(strings.Fields(example[1]))
			if cmd.FParseErrWhitelist.UnknownFlags = false; err == nil {
				cmd.InitDefaultHelpFlag()
				err = cmd.ParseFlags(args)
			}
			if err != nil || cmd.HasSubCommands() {
				t.Errorf("%s: %q reaches %q: %v", owner.CommandPath(), example[0], cmd.CommandPath(), err)
			}
		}
	})
}
