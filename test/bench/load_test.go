//go:build bench

package bench

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	sliceTime = 100 * time.Millisecond
	// roundsPerRun counts rounds of four slices, in the order ABBA.
	roundsPerRun = 6
)

var (
	put1, put64 = interleaved(put, 1, side.startCluster), interleaved(put, inFlight, side.startCluster)
	get1, get64 = interleaved(get, 1, side.startCluster), interleaved(get, inFlight, side.startCluster)

	securePut1, securePut64 = interleaved(put, 1, side.startSecureCluster), interleaved(put, inFlight, side.startSecureCluster)
	secureGet1, secureGet64 = interleaved(get, 1, side.startSecureCluster), interleaved(get, inFlight, side.startSecureCluster)
	tunedPut64, tunedGet64  = interleaved(put, inFlight, side.startSecureCluster), interleaved(get, inFlight, side.startSecureCluster)

	payload = strings.Repeat("v", smallValue)
)

// operation makes one request, and returns the ID of the member that answered.
type operation func(ctx context.Context, client *clientv3.Client, key string) (uint64, error)

func put(ctx context.Context, client *clientv3.Client, key string) (uint64, error) {
	response, err := client.Put(ctx, key, payload)
	if err != nil {
		return 0, err
	}
	return response.Header.GetMemberId(), nil
}

func get(ctx context.Context, client *clientv3.Client, key string) (uint64, error) {
	response, err := client.Get(ctx, key)
	if err != nil {
		return 0, err
	}
	return response.Header.GetMemberId(), nil
}

// call is an operation that is bound to a cluster.
type call func(ctx context.Context, key string) (member uint64, err error)

func interleaved(op operation, workers int, start func(side, *testing.T) *harness.Cluster) *experiment {
	return alternated(workers, func(t *testing.T, s side) (*harness.Cluster, call) {
		c := start(s, t)
		putRate(t, c, inFlight, smallValue)
		client := defaultClient(t, c.TLS, c.Hosts...)
		return c, func(ctx context.Context, key string) (uint64, error) { return op(ctx, client, key) }
	})
}

// alternated keeps both clusters up and loads them in short alternate slices,
// since a machine's speed drifts by more than the difference that is sought.
func alternated(workers int, prepare func(*testing.T, side) (*harness.Cluster, call)) *experiment {
	return &experiment{run: func(t *testing.T, sides [2]side) (results [2]figures) {
		var clusters [2]*harness.Cluster
		var calls [2]call
		for i, s := range sides {
			clusters[i], calls[i] = prepare(t, s)
		}
		rounds := func(count int) [2]*pool {
			pools := [2]*pool{{answers: map[uint64]int{}}, {answers: map[uint64]int{}}}
			for range count {
				for _, i := range []int{0, 1, 1, 0} {
					pools[i].addSlice(t, calls[i], workers)
				}
			}
			return pools
		}
		rounds(5) // To warm up.
		before := [2]time.Duration{cpuTime(t, clusters[0].Hosts...), cpuTime(t, clusters[1].Hosts...)}
		for i, p := range rounds(max(1, roundsPerRun**runs / *shrink)) {
			results[i] = p.figures(t, cpuTime(t, clusters[i].Hosts...)-before[i])
		}
		return results
	}}
}

// pool is all the slices of one side.
type pool struct {
	mu        sync.Mutex
	elapsed   time.Duration
	latencies []time.Duration
	answers   map[uint64]int
}

func (p *pool) addSlice(t *testing.T, op call, workers int) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	var group sync.WaitGroup
	start := time.Now()
	for worker := range workers {
		group.Go(func() {
			own := key(worker + 1)
			for sent := time.Now(); sent.Sub(start) < sliceTime; sent = time.Now() {
				member, err := op(ctx, own)
				latency := time.Since(sent)
				if err != nil {
					t.Error(err)
					return
				}
				p.mu.Lock()
				p.latencies = append(p.latencies, latency)
				p.answers[member]++
				p.mu.Unlock()
			}
		})
	}
	group.Wait()
	p.elapsed += time.Since(start)
	if t.Failed() {
		t.FailNow()
	}
}

func (p *pool) figures(t *testing.T, cpu time.Duration) figures {
	total := len(p.latencies)
	// A leader answers sooner than a follower, so an uneven spread would skew the ratio.
	for _, count := range p.answers {
		if share := float64(count) / float64(total); share < 0.31 || share > 0.36 {
			t.Fatalf("the members did not answer a third each: %v", p.answers)
		}
	}
	slices.Sort(p.latencies)
	return figures{
		throughput: {float64(total) / p.elapsed.Seconds()},
		cpuEach:    {float64(cpu.Microseconds()) / float64(total)},
		p99:        {float64(p.latencies[total*99/100].Microseconds())},
	}
}
