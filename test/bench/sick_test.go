//go:build bench

package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

// faulty is a cluster whose disks and peer links can be slowed. Each member advertises a balancer in front of its peer port.
type faulty struct {
	*harness.Cluster
	links []*harness.Balancer
}

func (s side) startFaulty(t *testing.T, delayable bool) *faulty {
	t.Helper()
	f := &faulty{Cluster: harness.NewCluster(t, 3).ControlSyncs()}
	var initial []string
	for _, h := range f.Hosts {
		advertised := h.PeerURL()
		if delayable {
			f.links = append(f.links, harness.StartBalancer(t, harness.Ports(t, 1), h.Address()))
			advertised = "http://" + f.links[len(f.links)-1].Address
		}
		initial = append(initial, h.Name+"="+advertised)
		if h.Argv = []string{harness.Binary(t), "run"}; s == stock {
			h.Argv = []string{harness.StockEtcd(t)}
		}
		h.Argv = slices.Concat(h.Argv, h.StockFlags(), []string{"--initial-advertise-peer-urls=" + advertised, "--listen-metrics-urls=" + h.StatusURL()})
	}
	for _, h := range f.Hosts {
		h.Argv = append(h.Argv, "--initial-cluster="+strings.Join(initial, ","))
	}
	f.Start()
	awaitVoters(f.Hosts...)
	time.Sleep(settleTime)
	return f
}

// tally counts the puts of some workers.
type tally struct{ done, failed atomic.Int64 }

// putFor has each worker put in sequence, through the clients by turns, and returns when the time is up.
func putFor(t *testing.T, period, deadline, pause time.Duration, workers int, clients ...*clientv3.Client) *tally {
	count, end := &tally{}, time.Now().Add(period)
	each(workers, workers, func(worker int) {
		for ; time.Now().Before(end); time.Sleep(pause) {
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			if _, err := put(ctx, clients[worker%len(clients)], key(worker)); err != nil {
				count.failed.Add(1)
			} else {
				count.done.Add(1)
			}
			cancel()
		}
	})
	return count
}

// failedAfter counts from 5 s after a fault has struck a follower.
func failedAfter(t *testing.T, c *harness.Cluster, fault func(*harness.Host) (end func())) figures {
	client := defaultClient(t, nil, c.Hosts...)
	defer fault(c.Others(leaderOf(t, c))[0])()
	putFor(t, 5*time.Second, time.Second, writePause, 8, client)
	count := putFor(t, 10*time.Second, time.Second, writePause, 8, client)
	return figures{failedShare: {1000 * float64(count.failed.Load()) / float64(count.failed.Load()+count.done.Load())}}
}

var stalledFollower = together(func(t *testing.T, s side) figures {
	return failedAfter(t, s.startFaulty(t, false).Cluster, func(h *harness.Host) func() { return h.Syncs.Delay(harness.Stalled) })
})

// slowLeader compares the rate from 10 to 15 s after the fault with the healthy one.
var slowLeader = inTurn(func(t *testing.T, s side) figures {
	f := s.startFaulty(t, false)
	var pinned []*clientv3.Client
	for _, h := range f.Hosts {
		pinned = append(pinned, defaultClient(t, nil, h))
	}
	spread := defaultClient(t, nil, f.Hosts...)
	rate := func(period time.Duration, clients ...*clientv3.Client) float64 {
		return float64(putFor(t, period, patient.deadline, 0, inFlight-1, clients...).done.Load())
	}
	const period = 5 * time.Second
	rate(period/2, spread) // To warm up.
	healthySpread, healthy := rate(period, spread), rate(period, pinned...)
	leaderOf(t, f.Cluster).Syncs.Delay(50 * time.Millisecond)
	rate(2*period, pinned...)
	return figures{keptShare: {100 * rate(period, pinned...) / healthy}, keptShareSpread: {100 * rate(period, spread) / healthySpread}}
})

// endureAlike loads and probes a cluster for as long as -endure says, under a fault that no member can escape.
func endureAlike(t *testing.T, f *faulty, fault func() (end func())) figures {
	client, term := defaultClient(t, nil, f.Hosts...), statusOf(f.Hosts[0]).RaftTerm
	end := fault()
	var failed atomic.Int64
	var probes sync.WaitGroup
	for _, h := range f.Hosts {
		probes.Go(func() {
			// A second is what Kubernetes gives a probe by default.
			prober, until := &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}, time.Now().Add(*endure)
			for tick := time.Tick(2 * time.Second); time.Now().Before(until); <-tick {
				response, err := prober.Get(h.StatusURL() + "/readyz")
				if err == nil {
					_ = response.Body.Close()
				}
				if err != nil || response.StatusCode != http.StatusOK {
					failed.Add(1)
				}
			}
		})
	}
	count := putFor(t, *endure, patient.deadline, 50*time.Millisecond, 4, client)
	probes.Wait()
	end()
	return figures{
		elections:       {float64(statusOf(f.Hosts[0]).RaftTerm - term)},
		patientFailures: {float64(count.failed.Load())}, failedProbes: {float64(failed.Load())},
	}
}

// These two take next to no CPU, so they share their ten minutes.
var slowDisks, delay = sideBySide(
	together(func(t *testing.T, s side) figures {
		f := s.startFaulty(t, false)
		return endureAlike(t, f, func() func() {
			set := func(delay time.Duration) {
				for _, h := range f.Hosts {
					h.Syncs.Delay(delay)
				}
			}
			set(800 * time.Millisecond)
			return func() { set(0) }
		})
	}),
	together(func(t *testing.T, s side) figures {
		f := s.startFaulty(t, true)
		return endureAlike(t, f, func() func() {
			for _, link := range f.links {
				link.Delay.Store(new(func() time.Duration { return 25*time.Millisecond + rand.N(50*time.Millisecond) }))
			}
			return func() {}
		})
	}),
)

// busyCPU has each side start half of the processes, which make four for each core.
var busyCPU = together(func(t *testing.T, s side) figures {
	return endureAlike(t, s.startFaulty(t, false), func() func() {
		for range 2 * runtime.NumCPU() {
			harness.Spawn(t, "spinner", harness.Command("sh", "-c", "while :; do :; done"))
		}
		return func() {}
	})
})

// measureLargeRead counts what goes wrong for other clients. Stock has no such limit, so its side
// counts 1 if its memory goes beyond that, where the kernel would have killed it.
func measureLargeRead(t *testing.T, s side) (faults float64) {
	const limit = 512
	c := s.newCluster(t, 1)
	h := c.Hosts[0]
	if h.Env = []string{fmt.Sprint("GOMEMLIMIT=", limit, "MiB")}; s == stock {
		h.Argv = append(h.Argv, "--snapshot-count=100", "--snapshot-catchup-entries=100")
	}
	h.Flags = append(h.Flags, "--snapshot-count=100", "--snapshot-catchup-entries=100")
	awaitVoters(h.Start())
	putRate(t, c, large.storeBytes()/largeValue, largeValue)
	pids, w := processes(c.Hosts), patient.start(t, c.Hosts)
	read := make(chan error)
	go func() {
		_, err := c.Client().Get(t.Context(), "/bench/", clientv3.WithPrefix())
		read <- err
	}()
	var peak float64
	for ticks := time.Tick(10 * time.Millisecond); read != nil; {
		select {
		case <-ticks:
			peak = max(peak, mebibytes(t, pids[len(pids)-1], "status", "RssAnon"))
		case err := <-read:
			fmt.Printf("large-read  %s: peak %.0f MiB, error: %v\n", s, peak, err)
			read = nil
		}
	}
	figures{}.record(w)
	if peak > limit || !slices.Equal(pids, processes(c.Hosts)) {
		faults++
	}
	return faults + float64(w.failed)
}
