package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/ops/doctor"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [flags of run]",
		Short: "Check this host, before or after it runs, and say how to fix it",
		Long: fmt.Sprintf(`Check this host's ports, disk and certificates, and the reach, round trip and clock of each peer.
It changes nothing, ends within %v, and exits 1 if a check fails.

It takes the flags, variables and configuration file of run: see autoetcd run --help.
With no flag, it takes the settings of the member that runs beside it.`, doctor.Limit),
		Example: `  # Before the first start, with doctor in the place of run:
  autoetcd doctor --peers 10.0.0.1,10.0.0.2,10.0.0.3 --data-dir /var/lib/autoetcd --insecure

  # Beside a running member:
  autoetcd doctor -o json`,
		DisableFlagParsing:    true, // etcd's flags take one dash or two
		DisableFlagsInUseLine: true,
		RunE:                  runDoctor,
	}
	offerJSON(cmd) // for the help; runDoctor reads the flag itself
	return cmd
}

func runDoctor(cmd *cobra.Command, args []string) error {
	if slices.Contains(args, "--help-all") {
		config.Usage(cmd.OutOrStdout(), true)
		return nil
	}
	format, args := cutOutputFlag(args, cmd.Flag("output").Value.String())
	asJSON, err := isJSON(cmd, format)
	if err != nil {
		return err
	}
	environ := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "AUTOETCD_OUTPUT=") })

	result, err := doctor.Examine(cmd.Context(), args, environ)
	switch {
	case errors.Is(err, config.ErrHelp):
		return cmd.Help()
	case errors.Is(err, config.ErrVersion):
		printVersion(cmd.OutOrStdout())
		return nil
	case err != nil:
		return err
	case asJSON:
		err = printJSON(cmd.OutOrStdout(), result)
	default:
		_, err = fmt.Fprint(cmd.OutOrStdout(), result.Text(term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == ""))
	}
	if err == nil && !result.OK {
		return errSilent
	}
	return err
}

// cutOutputFlag takes doctor's one flag out from among those of run.
func cutOutputFlag(args []string, format string) (_ string, rest []string) {
	for i := 0; i < len(args); i++ {
		switch name, value, joined := strings.Cut(args[i], "="); {
		case name == "-ojson" || name == "-otext":
			format = name[len("-o"):]
		case name != "-o" && name != "--output":
			rest = append(rest, args[i])
		case joined || i+1 == len(args):
			format = value
		default:
			i++
			format = args[i]
		}
	}
	return format, rest
}
