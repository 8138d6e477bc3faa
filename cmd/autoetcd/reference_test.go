package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "write docs/reference.md, and add to testdata/released.txt")

const referencePath = "../../docs/reference.md"

const referenceHead = `# Reference

<!-- Generated from the commands' help by "make reference". Do not edit. -->

A flag wins over its variable, and an empty variable counts as unset. The exit status is 0 when done, 1 on failure
and 2 for bad usage. [Configuration](configuration.md) has the rules behind the flags, and
[Install](install.md#shell-completion) has shell completion.

| Command | Does |
|---|---|
`

// referenceNotes say what a command's flags and help do not.
var referenceNotes = map[string]string{
	"autoetcd run":     "[Stock etcd's options](configuration.md#stock-etcds-options) work too; `autoetcd run --help-all` lists them.",
	"autoetcd etcdctl": "It takes etcdctl's own commands, flags and `ETCDCTL_*` variables.",
}

func TestReferenceIsCurrent(t *testing.T) {
	want := reference(newRoot())
	if *update {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(referencePath); err != nil || string(got) != want {
		t.Fatalf("docs/reference.md is out of date; run `make reference` (read error: %v)", err)
	}
}

func reference(root *cobra.Command) string {
	var index, sections strings.Builder
	walk(root, func(cmd *cobra.Command) {
		if cmd.HasSubCommands() || cmd.Hidden {
			return
		}
		revealFlags(cmd)
		path := cmd.CommandPath()
		fmt.Fprintf(&index, "| %s | %s |\n", link(path), cell(cmd.Short))
		fmt.Fprintf(&sections, "\n## %s\n\n", path)
		describe(&sections, cmd)
		if table := flagTable(cmd); table != "" {
			fmt.Fprintf(&sections, "\n| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n%s", table)
		}
		if note := referenceNotes[path]; note != "" {
			fmt.Fprintf(&sections, "\n%s\n", note)
		}
	})
	return referenceHead + index.String() + sections.String()
}

func link(path string) string {
	return fmt.Sprintf("[`%s`](#%s)", strings.TrimPrefix(path, "autoetcd "), strings.ReplaceAll(path, " ", "-"))
}

func describe(w io.Writer, cmd *cobra.Command) {
	for paragraph := range strings.SplitSeq(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n") {
		if strings.Contains(paragraph, "\n  ") { // laid out in columns
			paragraph = "```text\n" + paragraph + "\n```"
		}
		fmt.Fprintf(w, "%s\n\n", paragraph)
	}
	if cmd.Use != cmd.Name() {
		fmt.Fprintf(w, "Usage: `%s`\n\n", cmd.UseLine())
	}
	fmt.Fprintf(w, "```sh\n%s\n```\n", regexp.MustCompile(`(?m)^  `).ReplaceAllString(cmd.Example, ""))
}

var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

func flagTable(cmd *cobra.Command) string {
	var rows strings.Builder
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		argument, usage := pflag.UnquoteUsage(f)
		spelling := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(argument))
		if f.Shorthand != "" {
			spelling = "-" + f.Shorthand + ", " + spelling
		}
		meaning, initial, _ := strings.Cut(usage, " (default ")
		initial = strings.TrimSuffix(initial, ")")
		if !slices.Contains([]string{"", "false", "0", "[]"}, f.DefValue) {
			initial = "`" + zeroUnits.Replace(f.DefValue) + "`"
		}
		fmt.Fprintf(&rows, "| `%s` | `%s` | %s | %s |\n", spelling, variableFor("AUTOETCD", f.Name), cell(initial), cell(meaning))
	})
	return rows.String()
}

var cell = strings.NewReplacer("|", `\|`, "*", `\*`, "<", "&lt;", "[", `\[`).Replace
