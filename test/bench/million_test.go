//go:build bench

package bench

import (
	"context"
	"regexp"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	checking    side = "checking"
	notChecking side = "before"

	// keysInTxn is the most that etcd takes by default.
	keysInTxn = 128
	// millionSlices is how long each load on a million keys lasts.
	millionSlices = 150
)

var byHashCheck = [2]side{checking, notChecking}

func fillKeys(t *testing.T, c *harness.Cluster, about int) (stored int) {
	client, txns := defaultClient(t, c.TLS, c.Hosts...), about / *shrink / keysInTxn
	each(txns, 8, func(txn int) {
		var puts []clientv3.Op
		for i := range keysInTxn {
			puts = append(puts, clientv3.OpPut(key(txn*keysInTxn+i), payload))
		}
		if _, err := client.Txn(t.Context()).Then(puts...).Commit(); err != nil {
			t.Error(err)
		}
	})
	return txns * keysInTxn
}

// fillMillion returns the load that follows: puts that overwrite some of the keys.
func fillMillion(t *testing.T, c *harness.Cluster) (load func() figures) {
	fillKeys(t, c, 1_000_000)
	return func() figures {
		client, p := defaultClient(t, c.TLS, c.Hosts...), &pool{answers: map[uint64]int{}}
		for range millionSlices {
			p.addSlice(t, func(ctx context.Context, key string) (uint64, error) { return put(ctx, client, key) }, inFlight)
		}
		return p.figures(t, 0)
	}
}

// measurePeak is the most anonymous memory that a host has had, on average over the three.
func measurePeak(t *testing.T, s side) float64 {
	c := s.startSecureCluster(t)
	pids, done := processes(c.Hosts), make(chan struct{})
	go func() {
		defer close(done)
		fillMillion(t, c)()
	}()
	peaks := map[int]float64{}
	for ticks := time.Tick(50 * time.Millisecond); ; {
		select {
		case <-ticks:
			for _, pid := range pids {
				peaks[pid] = max(peaks[pid], mebibytes(t, pid, "status", "RssAnon"))
			}
		case <-done:
			var total float64
			for _, peak := range peaks {
				total += peak
			}
			return total / float64(len(c.Hosts))
		}
	}
}

// hashCheck restarts a member, at which the leader has all compare their keys.
var hashCheck = &experiment{run: func(t *testing.T, _ [2]side) [2]figures {
	c := ours.startSecureCluster(t)
	load := fillMillion(t, c)
	load() // To let the work that the fill has left behind end.
	before := load()
	c.Others(leaderOf(t, c))[0].Stop().Start()
	c.AwaitHealthy()
	expectHashing(t, c)
	during := load()
	expectHashing(t, c)
	return [2]figures{during, before}
}}

var rangeCount = regexp.MustCompile(`(?m)^etcd_mvcc_range_total .*`)

// expectHashing relies on no client reading.
func expectHashing(t *testing.T, c *harness.Cluster) {
	t.Helper()
	counts := func() (lines []string) {
		for _, h := range c.Hosts {
			_, text, err := harness.Fetch(h.StatusURL() + "/metrics")
			harness.Must(t, err)
			lines = append(lines, rangeCount.FindString(text))
		}
		return lines
	}
	time.Sleep(time.Second)
	before := counts()
	time.Sleep(time.Second / 2)
	for i, after := range counts() {
		if after == before[i] {
			t.Fatalf("%s is not reading its keys: %s", c.Hosts[i], after)
		}
	}
}
