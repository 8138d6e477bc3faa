package main

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestCompletion(t *testing.T) {
	// Cobra's directives, with which it ends each answer.
	const files, nothingElse, directories = ":0", ":4", ":16"
	for line, want := range map[string]string{
		"sta":                                    "status " + nothingElse,
		"backup ":                                "list log now verify " + nothingElse,
		"version ":                               nothingElse,
		"status -o ":                             "text json " + nothingElse,
		"backup list --output=":                  "text json " + nothingElse,
		"status --member ":                       nothingElse,
		"restore --output ":                      files,
		"restore --backup ":                      files,
		"pki init --ca-dir ":                     directories,
		"run --pee":                              "--peers --peer-port " + nothingElse,
		"run --data-dir ":                        directories,
		"run --insecure --backup-key ":           files,
		"run --client-port $PORT --max":          "--max-voters " + nothingElse,
		"run --snapshot-count 9 -name a --insec": "--insecure " + nothingElse,
		"proxy --tls-k":                          "--tls-key-file " + nothingElse,
		"proxy --ui-dir ":                        directories,
	} {
		var out strings.Builder
		root := newRoot()
		root.SetOut(&out)
		root.SetErr(io.Discard)
		root.SetArgs(append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(line, " ")...))
		if err := root.Execute(); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(strings.Fields(out.String()), " "); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}
