//go:build bench

// Package bench measures autoetcd beside stock etcd, in the same run.
//
// To add a row, write a function that measures one run of either side, and list
// it in rows. `make bench ROWS='start|wipe'` selects rows by name.
package bench

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/autoetcd/autoetcd/test/harness"
)

var runs = flag.Int("runs", 5, "how many times each side of each row is measured")

type row struct {
	name, title, unit string
	// target is the highest acceptable ratio of ours to stock's.
	target  float64
	measure func(*testing.T, side) float64
}

var rows = []row{
	{"start", "three blank hosts to three serving voters", "ms", 5, measureStart},
	{"wipe", "a wiped member to a serving voter", "ms", 5, measureWipe},
	{"memory", "idle memory (PSS) of one host", "MiB", 2.5, measureMemory},
}

// side is the program under measurement.
type side string

const (
	ours  side = "autoetcd"
	stock side = "stock"
)

// newCluster prepares blank hosts that will run this side's program.
func (s side) newCluster(t *testing.T, size int) *harness.Cluster {
	t.Helper()
	c := harness.NewCluster(t, size)
	for _, h := range c.Hosts {
		if s == stock {
			h.Argv = append([]string{harness.StockEtcd(t)}, h.StockFlags(c.Hosts...)...)
		}
	}
	return c
}

func TestMain(m *testing.M) { harness.Main(m) }

// TestBench reports a missed target but does not fail, since timings depend on the machine.
func TestBench(t *testing.T) {
	// Build first, so that no measurement includes it.
	harness.Binary(t)
	version, _, _ := strings.Cut(harness.Exec(t, harness.StockEtcd(t), "--version").Expect(0).Stdout, "\n")

	var report strings.Builder
	table := tabwriter.NewWriter(&report, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROW\tMEASURES\tAUTOETCD\tSTOCK\tRATIO\tTARGET\t")
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			if results := r.run(t); len(results[ours]) > 0 && len(results[stock]) > 0 {
				fmt.Fprintln(table, r.format(results[ours], results[stock]))
			}
		})
	}
	harness.Must(t, table.Flush())
	fmt.Printf("\n%s\nMedian (range) of %d runs on loopback; %s/%s, %d cores; stock is %s\n\n",
		&report, *runs, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), version)
}

// run alternates the sides, so that a change in the machine's load falls on both.
func (r row) run(t *testing.T) map[side]samples {
	results := map[side]samples{}
	for range *runs {
		for _, s := range []side{ours, stock} {
			t.Run(string(s), func(t *testing.T) { results[s] = append(results[s], r.measure(t, s)) })
		}
	}
	return results
}

func (r row) format(mine, theirs samples) string {
	ratio, verdict := mine.median()/theirs.median(), "met"
	if ratio > r.target {
		verdict = "MISSED"
	}
	return fmt.Sprintf("%s\t%s\t%s\t%s\t%.2f\t≤ %g\t%s", r.name, r.title, mine.format(r.unit), theirs.format(r.unit), ratio, r.target, verdict)
}

type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) format(unit string) string {
	return fmt.Sprintf("%.0f %s (%.0f-%.0f)", s.median(), unit, slices.Min(s), slices.Max(s))
}
