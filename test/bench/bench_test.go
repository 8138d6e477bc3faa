//go:build bench

// Package bench measures autoetcd beside stock etcd, in the same run.
//
// To add a row, write a function that measures one run of either side, and list
// it in rows. `make bench ROWS='start|wipe'` selects rows by name.
package bench

import (
	"cmp"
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
	// sides are what is measured, and what it is set beside.
	sides [2]side
	// target bounds the ratio of the first side to the second.
	target bound
	// maxRuns, if set, lowers -runs for a slow row.
	maxRuns int
	measure func(*testing.T, side) float64
}

var rows = []row{
	{"start", "three blank hosts to three serving voters", "ms", besideStock, atMost(5), 0, measureStart},
	{"wipe", "a wiped member to a serving voter", "ms", besideStock, atMost(5), 0, measureWipe},
	{"memory", "idle memory (PSS) of one host", "MiB", besideStock, atMost(2.5), 0, measureMemory},
	{"backup-cost", "put throughput of three members", "puts/s", [2]side{withBackup, withoutBackup}, atLeast(0.95), 0, measurePuts},
	{"replay", "replaying writes, and putting them", "puts/s", besideStock, atLeast(10), 3, measureReplay},
	{"backup-time", "a snapshot into the backup", "ms", bySize, atMost(12), scaleRuns, scaled(backupTime)},
	{"restore-time", "a restore to a file", "ms", bySize, atMost(12), scaleRuns, scaled(restoreTime)},
	{"backup-peak", "peak anonymous memory during a snapshot", "MiB", bySize, atMost(1.5), scaleRuns, scaled(backupMemory)},
}

type bound struct {
	limit   float64
	isFloor bool
}

func atMost(limit float64) bound  { return bound{limit, false} }
func atLeast(limit float64) bound { return bound{limit, true} }

func (b bound) judge(ratio float64) string {
	sign, met := "≤", ratio <= b.limit
	if b.isFloor {
		sign, met = "≥", ratio >= b.limit
	}
	if !met {
		return fmt.Sprintf("%s %g\tMISSED", sign, b.limit)
	}
	return fmt.Sprintf("%s %g\tmet", sign, b.limit)
}

// side is the program, or the setting of it, under measurement.
type side string

const (
	ours          side = "autoetcd"
	stock         side = "stock"
	withBackup    side = "backup"
	withoutBackup side = "none"
	large         side = "1GB"
	small         side = "100MB"
)

var (
	besideStock = [2]side{ours, stock}
	bySize      = [2]side{large, small}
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
	fmt.Fprintln(table, "ROW\tMEASURES\tRUNS\tRESULT\tBESIDE\tRATIO\tTARGET\t")
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			if results := r.run(t); len(results[0]) > 0 && len(results[1]) > 0 {
				fmt.Fprintln(table, r.format(results[0], results[1]))
			}
		})
	}
	harness.Must(t, table.Flush())
	fmt.Printf("\n%s\nMedian (range) on loopback; %s/%s, %d cores; stock is %s\n\n",
		&report, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), version)
}

// run alternates the sides, so that a change in the machine's load falls on both.
func (r row) run(t *testing.T) (results [2]samples) {
	for range min(*runs, cmp.Or(r.maxRuns, *runs)) {
		for i, s := range r.sides {
			t.Run(string(s), func(t *testing.T) { results[i] = append(results[i], r.measure(t, s)) })
		}
	}
	return results
}

func (r row) format(first, second samples) string {
	ratio := first.median() / second.median()
	return fmt.Sprintf("%s\t%s\t%d\t%s: %s\t%s: %s\t%.2f\t%s", r.name, r.title, len(first),
		r.sides[0], first.format(r.unit), r.sides[1], second.format(r.unit), ratio, r.target.judge(ratio))
}

type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) format(unit string) string {
	return fmt.Sprintf("%.0f %s (%.0f-%.0f)", s.median(), unit, slices.Min(s), slices.Max(s))
}
