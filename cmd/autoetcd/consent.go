package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// consent guards a command that can lose data.
type consent struct{ given bool }

func newConsent(cmd *cobra.Command) *consent {
	c := &consent{}
	cmd.Flags().BoolVarP(&c.given, "yes", "y", false, "do not ask")
	return c
}

func (c *consent) ask(cmd *cobra.Command) error {
	if c.given {
		return nil
	}
	fmt.Fprint(cmd.OutOrStdout(), "Go ahead? [y/N] ")
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no answer is a no
	switch strings.ToLower(strings.TrimSpace(answer)) {
	case "y", "yes":
		return nil
	}
	fmt.Fprintln(cmd.OutOrStdout())
	return errors.New("nothing was changed; answer yes, or pass --yes")
}
