//go:build bench

package bench

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

var shrink = flag.Int("shrink", 1, "divide the backup rows' work by this, to try them out")

const (
	inFlight   = 64
	smallValue = 256
	largeValue = 100_000
	scaleRuns  = 3
)

// putRate puts the same incompressible values under the same keys on every
// call, and returns the puts per second.
func putRate(t *testing.T, c *harness.Cluster, count, size int) float64 {
	t.Helper()
	client := c.Client()
	harness.Must(t, harness.Read(t.Context(), client))
	var next atomic.Int64
	var writers sync.WaitGroup
	start := time.Now()
	for range inFlight {
		writers.Go(func() {
			value := make([]byte, size)
			for i := next.Add(1); i <= int64(count); i = next.Add(1) {
				var seed [32]byte
				binary.BigEndian.PutUint64(seed[:], uint64(i))
				_, _ = rand.NewChaCha8(seed).Read(value)
				if _, err := client.Put(t.Context(), fmt.Sprintf("/bench/%08d", i), string(value)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	if t.Failed() {
		t.FailNow()
	}
	return float64(count) / time.Since(start).Seconds()
}

func measurePuts(t *testing.T, s side) float64 {
	c := harness.NewCluster(t, 3)
	if s == withBackup {
		c = harness.NewCluster(t, 3, "--backup", "file://"+t.TempDir())
	}
	c.Start()
	c.AwaitHealthy()
	if s == withBackup {
		c.AwaitBackup()
		defer c.AwaitBackup() // A backup that had stopped would cost nothing.
	}
	return putRate(t, c, 30_000 / *shrink, smallValue)
}

// measureReplay times the whole restore command, from a snapshot of the empty store.
func measureReplay(t *testing.T, s side) float64 {
	count := 100_000 / *shrink
	c := s.newCluster(t, 1)
	h := c.Hosts[0]
	if s == stock {
		awaitVoters(h.Start())
		return putRate(t, c, count, smallValue)
	}
	url := "file://" + t.TempDir()
	h.Flags = []string{"--backup", url}
	h.Start()
	c.AwaitBackup()
	putRate(t, c, count, smallValue)
	c.AwaitBackup()
	c.Stop()
	return float64(count) / timeRestore(t, url) * 1000
}

func timeRestore(t *testing.T, url string) float64 {
	t.Helper()
	path := filepath.Join(t.TempDir(), "snapshot.db")
	defer os.Remove(path)
	return milliseconds(func() { harness.Run(t, "restore", "--backup", url, "--output", path).Expect(0) })
}

type figure int

const (
	backupTime figure = iota
	restoreTime
	backupMemory
)

// unreported holds samples for the rows to come, so that a store is filled once for all of them.
var unreported = map[side]map[figure]samples{}

func scaled(f figure) func(*testing.T, side) float64 {
	return func(t *testing.T, s side) float64 {
		if len(unreported[s][f]) == 0 {
			unreported[s] = measureScale(t, s)
		}
		sample := unreported[s][f][0]
		unreported[s][f] = unreported[s][f][1:]
		return sample
	}
}

func measureScale(t *testing.T, s side) map[figure]samples {
	bytes := map[side]int{small: 100e6, large: 1e9}[s] / *shrink
	// Frequent Raft snapshots keep the load out of the WAL, and so out of a restarted member's heap.
	c := harness.StartCluster(t, 1, "--snapshot-count=100", "--backup-verify-every=0")
	putRate(t, c, bytes/largeValue, largeValue)
	h, url := c.Hosts[0].Stop(), "file://"+t.TempDir()
	h.Flags = append(h.Flags, "--backup", url)
	h.Start()
	c.AwaitBackup()

	figures := map[figure]samples{}
	for range min(*runs, scaleRuns) {
		h.Stop().Start().Put("changed", "since the last snapshot")
		c.AwaitBackup()
		pid := h.MemberPID()
		// The whole member counts: what a snapshot adds is too little to take a ratio of.
		peak := mebibytes(t, pid, "status", "RssAnon")
		figures[backupTime] = append(figures[backupTime], milliseconds(func() {
			command := h.StartAdmin("backup", "now")
			for ; !command.Exited(); time.Sleep(5 * time.Millisecond) {
				peak = max(peak, mebibytes(t, pid, "status", "RssAnon"))
			}
			command.Wait().Expect(0)
		}))
		figures[backupMemory] = append(figures[backupMemory], peak)
		figures[restoreTime] = append(figures[restoreTime], timeRestore(t, url))
	}
	return figures
}
