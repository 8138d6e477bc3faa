//go:build bench

// Package bench measures autoetcd beside stock etcd, in the same run.
//
// To add a row, write a function that measures one run of either side, and list
// it in rows; rows that share their runs take figures of one experiment.
// `make bench ROWS='start|wipe'` selects rows by name.
package bench

import (
	"flag"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

var (
	runs   = flag.Int("runs", 5, "how many times each side of each row is measured")
	endure = flag.Duration("endure", 10*time.Minute, "how long each fault that strikes all members alike lasts")
	shrink = flag.Int("shrink", 1, "divide the size of stores and loads by this, to try rows out")
)

type row struct {
	name, title, unit string
	// sides are what is measured, and what it is set beside.
	sides   [2]side
	target  target
	measure source
}

var rows = []row{
	{"start", "three blank hosts to three serving voters", "ms", besideStock, atMost(5), repeated(0, measureStart)},
	{"wipe", "a wiped member to a serving voter", "ms", besideStock, atMost(5), repeated(0, measureWipe)},
	{"memory", "idle memory (PSS) of one host", "MiB", besideStock, atMost(2.5), repeated(0, measureMemory)},
	{"backup-cost", "put throughput of three members", "puts/s", [2]side{withBackup, withoutBackup}, atLeast(0.95), repeated(0, measurePuts)},
	{"replay", "replaying writes, and putting them", "puts/s", besideStock, atLeast(10), repeated(3, measureReplay)},
	{"backup-time", "a snapshot into the backup", "ms", bySize, atMost(12), scale.of(backupTime)},
	{"restore-time", "a restore to a file", "ms", bySize, atMost(12), scale.of(restoreTime)},
	{"backup-peak", "peak anonymous memory during a snapshot", "MiB", bySize, atMost(1.5), scale.of(backupMemory)},
	{"history-objects", "objects in the store, at one write a second", "objects", byHistory, under(10_000), history.of(storedObjects)},
	{"history-verify", "backup verify of that", "ms", byHistory, atMost(12), history.of(verifyTime)},
	{"history-list", "backup list of that", "ms", byHistory, atMost(12), history.of(listTime)},
	{"history-restore", "a restore to a time in its middle", "ms", byHistory, atMost(12), history.of(restoreTime)},
	{"history-memory", "peak resident memory of those commands", "MiB", byHistory, under(100), history.of(commandMemory)},
	{"prefix", "restoring a prefix of 100,000 keys, and single puts", "keys/s", [2]side{restored, putSingly}, atLeast(10), repeated(1, measurePrefix)},

	{"kill-250ms", "write gap, leader killed", "ms", besideStock, atMost(0.1), kill.of(hastyGap)},
	{"kill-10s", "write gap, leader killed", "ms", besideStock, atMost(0.1), kill.of(patientGap)},
	{"rolling", "write gap, rolling restart", "ms", besideStock, atMost(0.1).atWorst(), rolling.of(patientGap)},
	{"rolling-failed", "failed writes, rolling restart", "puts", besideStock, none, rolling.of(patientFailures)},
	{"defrag-250ms", "write gap, defrag of 500 MB", "ms", besideStock, atMost(0.25), defrag.of(hastyGap)},
	{"defrag-10s", "write gap, defrag of 500 MB", "ms", besideStock, atMost(0.25), defrag.of(patientGap)},
	{"defrag-250ms-failed", "failed writes, defrag of 500 MB", "puts", besideStock, none, defrag.of(hastyFailures)},
	{"defrag-10s-failed", "failed writes, defrag of 500 MB", "puts", besideStock, none, defrag.of(patientFailures)},
	{"put-1", "put throughput, 1 in flight", "puts/s", besideStock, atLeast(0.97), put1.of(throughput)},
	{"put-1-p99", "put latency, 1 in flight", "µs", besideStock, atMost(1.1), put1.of(p99)},
	{"put-64", "put throughput, 64 in flight", "puts/s", besideStock, atLeast(0.97), put64.of(throughput)},
	{"put-64-p99", "put latency, 64 in flight", "µs", besideStock, atMost(1.1), put64.of(p99)},
	{"get-1", "linearizable get throughput, 1 in flight", "gets/s", besideStock, atLeast(0.97), get1.of(throughput)},
	{"get-1-p99", "linearizable get latency, 1 in flight", "µs", besideStock, atMost(1.1), get1.of(p99)},
	{"get-64", "linearizable get throughput, 64 in flight", "gets/s", besideStock, atLeast(0.97), get64.of(throughput)},
	{"get-64-p99", "linearizable get latency, 64 in flight", "µs", besideStock, atMost(1.1), get64.of(p99)},
	{"replace", "a wiped follower to a serving voter", "ms", bySize, atMost(12), replace.of(replaceTime)},
	{"freeze-250ms", "write gap, leader frozen", "ms", besideStock, atMost(0.35), freeze.of(hastyGap)},
	{"freeze-10s", "write gap, leader frozen", "ms", besideStock, atMost(0.35), freeze.of(patientGap)},
	{"freeze-worst", "write gap, leader frozen, 10 s deadline", "ms", besideStock, noStall, freeze.of(patientGap)},
	{"cut-250ms", "write gap, leader cut off", "ms", besideStock, atMost(0.35), cut.of(hastyGap)},
	{"cut-10s", "write gap, leader cut off", "ms", besideStock, atMost(0.35), cut.of(patientGap)},
	{"cut-worst", "write gap, leader cut off, 10 s deadline", "ms", besideStock, noStall, cut.of(patientGap)},

	{"stalled-follower", "failed puts, a follower's disk stalled", "‰", besideStock, under(20), stalledFollower.of(failedShare)},
	{"cut-follower", "failed puts, a follower cut off from its peers", "‰", besideStock, under(20), cut.of(failedShare)},
	{"slow-leader", "share of the put rate, the leader's syncs take 50 ms", "%", besideStock, over(70), slowLeader.of(keptShare)},
	{"slow-leader-spread", "the same, for one client that goes round all", "%", besideStock, over(70), slowLeader.of(keptShareSpread)},
	{"large-read", "puts failed and restarts, as 1 GB is read under 512 MB", "faults", besideStock, none, repeated(1, measureLargeRead)},
	{"slow-disks-elections", "elections, every sync takes 800 ms", "terms", besideStock, atMost(1), slowDisks.of(elections)},
	{"slow-disks-writes", "failed puts, likewise", "puts", besideStock, atMost(1), slowDisks.of(patientFailures)},
	{"slow-disks-probes", "failed probes, likewise", "probes", besideStock, atMost(1), slowDisks.of(failedProbes)},
	{"delay-elections", "elections, 50 ms of delay with jitter", "terms", besideStock, atMost(1), delay.of(elections)},
	{"delay-writes", "failed puts, likewise", "puts", besideStock, atMost(1), delay.of(patientFailures)},
	{"delay-probes", "failed probes, likewise", "probes", besideStock, atMost(1), delay.of(failedProbes)},
	{"busy-cpu-elections", "elections, CPU oversubscribed fourfold", "terms", besideStock, atMost(1), busyCPU.of(elections)},
	{"busy-cpu-writes", "failed puts, likewise", "puts", besideStock, atMost(1), busyCPU.of(patientFailures)},
	{"busy-cpu-probes", "failed probes, likewise", "probes", besideStock, atMost(1), busyCPU.of(failedProbes)},

	{"tls-put-64", "put throughput, TLS, 64 in flight", "puts/s", besideStock, atLeast(1.4), securePut64.of(throughput)},
	{"tls-put-64-p99", "put latency, TLS, 64 in flight", "µs", besideStock, atMost(1.1), securePut64.of(p99)},
	{"tls-put-64-cpu", "CPU for a put, TLS, 64 in flight", "µs", besideStock, atMost(0.65), securePut64.of(cpuEach)},
	{"tls-get-64", "linearizable get throughput, TLS, 64 in flight", "gets/s", besideStock, atLeast(1.7), secureGet64.of(throughput)},
	{"tls-get-64-p99", "linearizable get latency, TLS, 64 in flight", "µs", besideStock, atMost(1.1), secureGet64.of(p99)},
	{"tls-get-64-cpu", "CPU for a get, TLS, 64 in flight", "µs", besideStock, atMost(0.65), secureGet64.of(cpuEach)},
	{"tls-put-1", "put throughput, TLS, 1 in flight", "puts/s", besideStock, atLeast(0.9), securePut1.of(throughput)},
	{"tls-put-1-p99", "put latency, TLS, 1 in flight", "µs", besideStock, atMost(1.1), securePut1.of(p99)},
	{"tls-get-1", "linearizable get throughput, TLS, 1 in flight", "gets/s", besideStock, atLeast(0.9), secureGet1.of(throughput)},
	{"tls-get-1-p99", "linearizable get latency, TLS, 1 in flight", "µs", besideStock, atMost(1.1), secureGet1.of(p99)},
	{"tls-watch-p99", "a put to its event at 1,000 watchers, TLS", "µs", besideStock, atMost(1.1), fanOut.of(p99)},
	{"tls-watch-cpu", "CPU for those 1,000 events", "µs", besideStock, atMost(0.65), fanOut.of(cpuEach)},
	{"tuned-put-64", "put throughput, TLS, 64 in flight", "puts/s", besideTuned, atLeast(1.05), tunedPut64.of(throughput)},
	{"tuned-get-64", "linearizable get throughput, TLS, 64 in flight", "gets/s", besideTuned, atLeast(1.05), tunedGet64.of(throughput)},
	{"tuned-put-64-cpu", "CPU for a put, likewise", "µs", besideTuned, atMost(1), tunedPut64.of(cpuEach)},
	{"tuned-get-64-cpu", "CPU for a get, likewise", "µs", besideTuned, atMost(1), tunedGet64.of(cpuEach)},
	{"kubernetes", "etcd's CPU for 20,000 objects of kube-apiserver", "ms", besideStock, atMost(0.75), repeated(1, measureKubernetes)},
	{"million-peak", "peak anonymous memory of a host with a million keys", "MiB", besideStock, atMost(1.15), repeated(1, measurePeak)},
	{"million-hash", "p99 of puts while a million keys are hashed", "µs", byHashCheck, atMost(1.2), hashCheck.of(p99)},
	{"usage-time", "autoetcd usage, by the number of keys", "ms", byKeys, atMost(12), usageTime.of(listTime)},
	{"usage-p99", "p99 of puts while usage counts a million keys", "µs", byUsage, atMost(1.2), usageLoad.of(p99)},
	{"idle-memory", "anonymous memory of an idle host", "KiB", besideStock, atMost(1.5), idle.of(idleMemory)},
	{"idle-cpu", "CPU of an idle host", "ms/min", besideStock, atMost(1.5), idle.of(idleCPU)},

	{"v2-set-1", "v2 sets, 1 in flight", "sets/s", beside34, atLeast(0.9), v2Load(http.MethodPut, 1).of(throughput)},
	{"v2-set-64", "v2 sets, 64 in flight", "sets/s", beside34, atLeast(0.9), v2Load(http.MethodPut, inFlight).of(throughput)},
	{"v2-quorum-1", "v2 quorum gets, 1 in flight", "gets/s", beside34, atLeast(0.7), v2Load(http.MethodGet, 1).of(throughput)},
	{"v2-quorum-64", "v2 quorum gets, 64 in flight", "gets/s", beside34, atLeast(0.7), v2Load(http.MethodGet, inFlight).of(throughput)},
	{"v2-watchers", "v2 sets beside 5,000 idle watchers", "sets/s", byWatchers, atLeast(0.9), v2Load(http.MethodPut, inFlight).of(throughput)},
	{"v2-expiry", "a lock's wait behind 50,000 expiring keys", "ms", beside34, below(3000), repeated(1, measureMassExpiry)},
	{"v2-behind-cpu", "CPU for 400 watchers that are behind at a restart", "ms", beside34, below(2000), behind.of(cpuEach)},
	{"v2-behind-failed", "those watchers that are not served", "watchers", beside34, none, behind.of(unserved)},

	{"proxy-reads", "store reads for a filtered list", "reads", byLength, atMost(1).atWorst(), filteredList.of(storeReads)},
	{"proxy-list", "a filtered list through the API proxy", "µs", byLength, atMost(12), filteredList.of(listTime)},
}

// side is the program, or the setting of it, under measurement.
type side string

const (
	ours          side = "autoetcd"
	stock         side = "stock"
	tuned         side = "tuned"
	withBackup    side = "backup"
	withoutBackup side = "none"
	large         side = "1GB"
	small         side = "100MB"
)

var (
	besideStock = [2]side{ours, stock}
	besideTuned = [2]side{ours, tuned}
	bySize      = [2]side{large, small}
)

// newCluster prepares blank hosts that will run this side's program.
func (s side) newCluster(t *testing.T, size int) *harness.Cluster {
	t.Helper()
	c := harness.NewCluster(t, size)
	s.install(t, c)
	return c
}

// install makes the hosts run this side's program, at their present addresses.
func (s side) install(t *testing.T, c *harness.Cluster) {
	t.Helper()
	for _, h := range c.Hosts {
		if s == stock {
			h.Argv = append([]string{harness.StockEtcd(t)}, h.StockFlags(c.Hosts...)...)
		}
	}
}

func TestMain(m *testing.M) {
	harness.Optimised = true
	harness.Main(m)
}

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
			results := r.measure(t, r.sides)
			if len(results[0]) == 0 || len(results[1]) == 0 {
				fmt.Println(r.name, " not measured")
				fmt.Fprintf(table, "%s\t%s\t0\t\t\t\t\tnot measured\n", r.name, r.title)
				return
			}
			line := r.format(results[0], results[1])
			fmt.Println(strings.ReplaceAll(line, "\t", "  "))
			fmt.Fprintln(table, line)
		})
	}
	harness.Must(t, table.Flush())
	fmt.Printf("\n%s\nMedian (range), or the worst where the target says so, on one machine; %s/%s, %d cores; stock is %s\n\n",
		&report, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), version)
}

func (r row) format(first, second samples) string {
	a, b := r.target.summarize(first), r.target.summarize(second)
	count, ratio := fmt.Sprint(len(first)), "-"
	if len(second) != len(first) {
		count += fmt.Sprint("/", len(second))
	}
	if b > 0 {
		ratio = fmt.Sprintf("%.3f", a/b)
	}
	return fmt.Sprintf("%s\t%s\t%s\t%s: %.0f %s%s\t%s: %.0f %s%s\t%s\t%s", r.name, r.title, count,
		r.sides[0], a, r.unit, first.spread(), r.sides[1], b, r.unit, second.spread(), ratio, r.target.judge(a, b))
}
