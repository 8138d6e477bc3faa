package main

import (
	"strings"

	"github.com/spf13/cobra"
)

// withExamples gives a group the first example of each of its commands.
func withExamples(group *cobra.Command) *cobra.Command {
	var lines []string
	for _, cmd := range group.Commands() {
		first, _, _ := strings.Cut(cmd.Example, "\n")
		lines = append(lines, first)
	}
	group.Example = strings.Join(lines, "\n")
	return group
}
