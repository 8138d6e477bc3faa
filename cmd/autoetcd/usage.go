package main

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/autoetcd/autoetcd/internal/model"
)

// The text shows so many rows. JSON has all that the member sent.
const shownLargest, shownHottest = 30, 5

func newUsageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "usage",
		Short:   "Show what fills the store, and who writes most, by prefix",
		Example: "  autoetcd usage\n  autoetcd usage --prefix /registry/ --depth 1 --member 10.0.0.1 --insecure",
		Args:    takes(),
	}
	member, wantsJSON, flags := newTarget(cmd), offerJSON(cmd), cmd.Flags()
	prefix := flags.String("prefix", "", "count only the keys that begin with this `text`")
	depth := flags.Int("depth", 2, "the `number` of names between slashes that are told apart, below --prefix")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		asJSON, err := wantsJSON()
		if err != nil {
			return err
		} else if *depth < 0 || len(*prefix) > 1024 {
			return misuse(cmd, "--depth is 0 or more, and --prefix at most 1024 bytes")
		}
		if err := member.connect(cmd.Context(), cmd); err != nil {
			return err
		}
		usage, err := member.client.Usage(cmd.Context(), member.address, model.UsageQuery{Prefix: []byte(keyFrom(*prefix)), Depth: *depth})
		switch {
		case err != nil:
			return fmt.Errorf("cannot count the keys of %s: %w", member.address, err)
		case asJSON:
			return printJSON(cmd.OutOrStdout(), usageDocument(usage))
		}
		return printUsage(cmd.OutOrStdout(), usage, *depth)
	}
	return cmd
}

// usageDocument has each prefix as text.
func usageDocument(usage model.Usage) any {
	type row struct {
		Prefix string `json:"prefix"`
		model.PrefixUsage
	}
	rows := func(sums ...model.PrefixUsage) []row {
		rows := []row{}
		for _, sum := range sums {
			rows = append(rows, row{keyText(string(sum.Prefix)), sum})
		}
		return rows
	}
	return struct {
		model.Usage
		Total   row   `json:"total"`
		Largest []row `json:"largest"`
		Hottest []row `json:"hottest"`
	}{usage, rows(usage.Total)[0], rows(usage.Largest...), rows(usage.Hottest...)}
}

func printUsage(out io.Writer, usage model.Usage, depth int) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name string, sum model.PrefixUsage) {
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%d\n", name, sum.Keys, humanize.IBytes(uint64(sum.LiveBytes)), humanize.IBytes(uint64(sum.HistoryBytes)), sum.RecentWrites)
	}
	rows := func(title string, sums []model.PrefixUsage, most int) {
		fmt.Fprintln(table, title+"\tKEYS\tLIVE\tHISTORY\tRECENT WRITES")
		for _, sum := range sums[:min(len(sums), most)] {
			row(keyText(string(sum.Prefix)), sum)
		}
	}
	rows("PREFIX", usage.Largest, shownLargest)
	row(fmt.Sprintf("total of %d", usage.Prefixes), usage.Total)
	if len(usage.Hottest) > 0 {
		fmt.Fprintln(table)
		rows("HOTTEST", usage.Hottest, shownHottest)
	}
	fmt.Fprintf(table, "\nAt revision %d. Recent writes are those of the last %s", usage.Revision, time.Duration(usage.RecentSeconds)*time.Second)
	if usage.RecentCompacted {
		fmt.Fprint(table, ", less those that a compaction has dropped")
	}
	if fmt.Fprintln(table, "."); usage.Depth < depth {
		fmt.Fprintf(table, "There are too many prefixes at depth %d, so this is depth %d; choose one with --prefix.\n", depth, usage.Depth)
	}
	if usage.Compacting {
		fmt.Fprintln(table, "A compaction ran meanwhile, so some deleted keys may count as live; run it again.")
	}
	return table.Flush()
}
