//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	expiringKeys  = 50_000
	storedKeys    = 10_000
	lateWatchers  = 400
	setsPerSecond = 1500 // at the least, so that all keys are there before they expire
)

// each calls work for 0 to count-1, with that many at once.
func each(count, atOnce int, work func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for i := int(next.Add(1)); i <= count; i = int(next.Add(1)) {
				work(i - 1)
			}
		})
	}
	workers.Wait()
}

func setV2(t *testing.T, h *harness.Host, key, form string) {
	if reply, err := h.TryV2(t.Context(), http.MethodPut, key, form); err != nil || reply.ErrorCode != 0 {
		t.Error(reply, err)
	}
}

// measureMassExpiry runs from the end of a lock's TTL until its watcher hears of it.
func measureMassExpiry(t *testing.T, s side) float64 {
	h, count := s.startV2Cluster(t).Hosts[0], expiringKeys / *shrink
	due := time.Now().Add(time.Duration(count/setsPerSecond+2) * time.Second)
	ttl := func() int { return int(time.Until(due).Seconds()) }
	each(count, 16, func(i int) { setV2(t, h, fmt.Sprint("/many/", i), fmt.Sprint("value=v&ttl=", ttl())) })
	if ttl() < 1 {
		t.Skip("the keys began to expire before all were set")
	}
	seconds := ttl() + 1
	lock := h.ExpectV2(0, http.MethodPut, "/lock", fmt.Sprint("value=v&ttl=", seconds))
	lockDue := time.Now().Add(time.Duration(seconds) * time.Second)
	time.Sleep(time.Until(lockDue) - 2*time.Second)
	if freed := h.V2(http.MethodGet, fmt.Sprint("/lock?wait=true&waitIndex=", lock.Node.ModifiedIndex+1), ""); freed.Action != "expire" {
		t.Fatal(freed)
	}
	return float64(time.Since(lockDue).Milliseconds())
}

// behind has watchers ask a restarted member for the last event before the restart.
var behind = inTurn(func(t *testing.T, s side) figures {
	h := s.startV2Cluster(t).Hosts[0]
	each(storedKeys / *shrink, 16, func(i int) { setV2(t, h, fmt.Sprint("/state/", i), "value=v") })
	last := h.ExpectV2(0, http.MethodPut, "/state/0", "value=last").Node.ModifiedIndex
	h.Process.Signal(syscall.SIGTERM) // etcd 3.4 ends by the signal, so no exit status is expected
	h.Wait()
	awaitVoters(h.Start())
	h.ExpectV2(0, http.MethodGet, "/state/0?quorum=true", "")

	before := cpuTime(t, h)
	var failed atomic.Int64
	each(lateWatchers, lateWatchers, func(int) {
		reply, err := h.TryV2(t.Context(), http.MethodGet, fmt.Sprint("/state?wait=true&recursive=true&waitIndex=", last), "")
		if err != nil || reply.Node.Value != "last" || reply.PrevNode.Value != "v" {
			failed.Add(1)
		}
	})
	return figures{cpuEach: {float64((cpuTime(t, h) - before).Milliseconds())}, unserved: {float64(failed.Load())}}
})
