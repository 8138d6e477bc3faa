//go:build bench

package bench

import (
	"encoding/binary"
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

const (
	inFlight   = 64
	smallValue = 256
	largeValue = 100_000
	scaleRuns  = 3
)

func key(i int) string { return fmt.Sprintf("/bench/%08d", i) }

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
				if _, err := client.Put(t.Context(), key(int(i)), string(value)); err != nil {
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

var scale = inTurn(measureScale)

// storeBytes is the size of store that this side stands for.
func (s side) storeBytes() int { return map[side]int{small: 100e6, large: 1e9}[s] / *shrink }

func measureScale(t *testing.T, s side) figures {
	// Frequent Raft snapshots keep the load out of the WAL, and so out of a restarted member's heap.
	c := harness.StartCluster(t, 1, "--snapshot-count=100", "--backup-verify-every=0")
	putRate(t, c, s.storeBytes()/largeValue, largeValue)
	h, url := c.Hosts[0].Stop(), "file://"+t.TempDir()
	h.Flags = append(h.Flags, "--backup", url)
	h.Start()
	c.AwaitBackup()

	found := figures{}
	for range min(*runs, scaleRuns) {
		h.Stop().Start().Put("changed", "since the last snapshot")
		c.AwaitBackup()
		pid := h.MemberPID()
		// The whole member counts: what a snapshot adds is too little to take a ratio of.
		peak := mebibytes(t, pid, "status", "RssAnon")
		found[backupTime] = append(found[backupTime], milliseconds(func() {
			command := h.StartAdmin("backup", "now")
			for ; !command.Exited(); time.Sleep(5 * time.Millisecond) {
				peak = max(peak, mebibytes(t, pid, "status", "RssAnon"))
			}
			command.Wait().Expect(0)
		}))
		found[backupMemory] = append(found[backupMemory], peak)
		found[restoreTime] = append(found[restoreTime], timeRestore(t, url))
	}
	return found
}
