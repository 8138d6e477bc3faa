//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	week      side = "week"
	tenthWeek side = "tenth"
	restored  side = "restore"
	putSingly side = "puts"
)

var (
	byHistory = [2]side{week, tenthWeek}
	history   = inTurn(measureHistory)
)

func measureHistory(t *testing.T, s side) figures {
	dir, span := t.TempDir(), map[side]time.Duration{week: 168 * time.Hour, tenthWeek: 168 * time.Hour / 10}[s]/time.Duration(*shrink)
	write := exec.Command("go", "test", "-tags", "bench", "-count=1", "-run", "TestWriteHistory", "./internal/backup",
		"-history-dir", dir, "-history-seconds", fmt.Sprint(int(span.Seconds())))
	write.Dir = harness.Root(t)
	if output, err := write.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	found := figures{storedObjects: {0}}
	harness.Must(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[storedObjects][0]++
		}
		return err
	}))
	for range min(*runs, scaleRuns) {
		for f, args := range map[figure][]string{
			verifyTime: {"backup", "verify"}, listTime: {"backup", "list"},
			restoreTime: {"restore", "--to-time", (span / 2).String(), "--output", filepath.Join(t.TempDir(), "db")},
		} {
			cmd := harness.Command(append([]string{harness.Binary(t)}, append(args, "--backup", "file://"+dir)...)...)
			found[f] = append(found[f], milliseconds(func() { found[commandMemory] = append(found[commandMemory], runForPeak(t, cmd)) }))
		}
	}
	return found
}

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// runForPeak returns the MiB that were resident, the program's own pages and the database too.
// It reads them while the command runs, since getrusage would count this process's peak as well.
func runForPeak(t *testing.T, cmd *exec.Cmd) (peak float64) {
	var output bytes.Buffer
	cmd.Stderr = &output
	harness.Must(t, cmd.Start())
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for ticks := time.Tick(5 * time.Millisecond); ; {
		select {
		case <-ticks:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // it may have just ended
			if match := highWater.FindSubmatch(status); match != nil {
				kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
				peak = kibibytes / 1024
			}
		case err := <-done:
			if err != nil {
				t.Fatalf("%v: %v: %s", cmd.Args, err, &output)
			}
			return peak
		}
	}
}

// measurePrefix times the whole command, beside one client that puts one key after another.
func measurePrefix(t *testing.T, s side) float64 {
	url := "file://" + t.TempDir()
	c := harness.StartCluster(t, 3, "--backup", url)
	client, count := c.Client(c.Leader()), 100_000 / *shrink
	c.AwaitBackup()
	if s == putSingly {
		count /= 50
		return float64(count) * 1000 / milliseconds(func() {
			for i := range count {
				_, err := client.Put(t.Context(), key(i), string(make([]byte, smallValue)))
				harness.Must(t, err)
			}
		})
	}
	putRate(t, c, count, smallValue)
	good := c.AwaitBackup()
	_, err := client.Delete(t.Context(), "/bench/", clientv3.WithPrefix())
	harness.Must(t, err)
	c.AwaitBackup()
	return float64(count) * 1000 / milliseconds(func() {
		c.Hosts[0].Admin("restore", "--backup", url, "--prefix", "/bench/", "--to-revision", fmt.Sprint(good), "--yes").Expect(0, fmt.Sprint("Put back ", count))
	})
}
