//go:build system && linux

package system

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

var endurance = flag.Duration("endure", 0, "how long TestNothingGrowsUnderLoad runs; an hour is the least that shows a slow leak")

// A gauge may rise by this share from the second quarter to the last. The first is the warm-up.
const allowedGrowth = 0.15

// History and backups are kept for minutes, so that all their cycles turn many times in an hour.
func TestNothingGrowsUnderLoad(t *testing.T) {
	if *endurance == 0 {
		t.Skip("`make soak` runs this")
	}
	store := t.TempDir()
	c := harness.StartCluster(t, 3, "--enable-pprof", "--enable-v2", "--auto-compaction-retention=1m", "--backup=file://"+store,
		"--backup-snapshot-every=2m", "--backup-retention=4m", "--backup-verify-every=5m")
	before := c.AwaitHealthy()

	ctx, cancel := context.WithTimeout(t.Context(), *endurance)
	defer cancel()
	var (
		load         sync.WaitGroup
		done, failed atomic.Int64
	)
	for _, job := range mixedLoad(c) {
		load.Go(func() {
			// A job makes up for lost time, since history and backups grow and shrink with the rate.
			for i, began := 0, time.Now(); ctx.Err() == nil; i++ {
				time.Sleep(time.Until(began.Add(time.Duration(i) * job.period)))
				attempt, cancel := context.WithTimeout(t.Context(), harness.Patience)
				if done.Add(1); job.do(attempt, i) != nil {
					failed.Add(1)
				}
				cancel()
			}
		})
	}
	series := map[string][]float64{}
	for tick := time.Tick(*endurance / 720); ctx.Err() == nil; <-tick {
		for name, value := range readGauges(t, c, store) {
			series[name] = append(series[name], value)
		}
	}
	load.Wait()

	t.Logf("%d operations in %s, of which %d failed", done.Load(), *endurance, failed.Load())
	expectFlat(t, series)
	c.AwaitBackup()
	harness.Run(t, "backup", "verify", "--backup=file://"+store).Expect(0)
	if after := c.AwaitHealthy(); !after.Equal(before) || failed.Load() > done.Load()/1000 {
		t.Errorf("the cluster went from %+v to %+v, and failed %d operations", before, after, failed.Load())
	}
}

type job struct {
	period time.Duration
	do     func(ctx context.Context, i int) error
}

func mixedLoad(c *harness.Cluster) []job {
	client, config := c.Client(), c.ClientConfig()
	host := func(i int) *harness.Host { return c.Hosts[i%len(c.Hosts)] }
	put := func(ctx context.Context, i int) error {
		value := make([]byte, 8<<10)
		_, _ = rand.Read(value)
		_, err := client.Put(ctx, fmt.Sprint("/load/", i%500), string(value))
		return err
	}
	lease := func(ctx context.Context, i int) error {
		granted, err := client.Grant(ctx, 5)
		if err == nil {
			_, err = client.Put(ctx, fmt.Sprint("/leased/", i), "value", clientv3.WithLease(granted.ID))
		}
		return err
	}
	connectAndWatch := func(ctx context.Context, _ int) error {
		visitor, err := clientv3.New(config)
		if err != nil {
			return err
		}
		defer visitor.Close()
		response := <-visitor.Watch(ctx, "/load/", clientv3.WithPrefix())
		return response.Err()
	}
	v2WatchAndSet := func(ctx context.Context, i int) error {
		key := fmt.Sprint("/load/", i)
		finish, err := host(i).BeginV2(ctx, http.MethodGet, key+"?wait=true", "")
		if err != nil {
			return err
		}
		if _, err := host(i+1).TryV2(ctx, http.MethodPut, key, "value=v&ttl=5"); err != nil {
			return err
		}
		_, err = finish()
		return err
	}
	return []job{
		{20 * time.Millisecond, put},
		{50 * time.Millisecond, func(ctx context.Context, _ int) error { return harness.Read(ctx, client) }},
		{200 * time.Millisecond, lease},
		{200 * time.Millisecond, connectAndWatch},
		{200 * time.Millisecond, v2WatchAndSet},
		{time.Second, func(_ context.Context, i int) error {
			_, _, err := harness.Fetch(host(i).StatusURL() + "/status")
			return err
		}},
	}
}

// readGauges sums over the members, since the leader's share moves with each transfer of leadership.
func readGauges(t *testing.T, c *harness.Cluster, store string) map[string]float64 {
	const mebibyte = 1 << 20
	gauges := map[string]float64{"backup store, MiB": diskUse(store) / mebibyte}
	for _, h := range c.Hosts {
		_, metrics, err := harness.Fetch(h.StatusURL() + "/metrics")
		harness.Must(t, err)
		metric := func(name string) float64 {
			value, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^` + name + ` (.*)`).FindStringSubmatch(metrics)[1], 64)
			harness.Must(t, err)
			return value
		}
		gauges["resident memory, MiB"] += metric("process_resident_memory_bytes") / mebibyte
		gauges["heap, MiB"] += metric("go_memstats_heap_inuse_bytes") / mebibyte
		gauges["goroutines"] += metric("go_goroutines")
		gauges["open files"] += metric("process_open_fds")
		gauges["data directories, MiB"] += diskUse(h.Dir) / mebibyte
	}
	return gauges
}

// diskUse skips files that go while it counts.
func diskUse(dir string) (bytes float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			bytes += float64(info.Size())
		}
		return nil
	})
	return bytes
}

func expectFlat(t *testing.T, series map[string][]float64) {
	for name, values := range series {
		var medians []float64
		for quarter := range 4 {
			part := slices.Sorted(slices.Values(values[quarter*len(values)/4 : (quarter+1)*len(values)/4]))
			medians = append(medians, part[len(part)/2])
		}
		t.Logf("%-22s medians by quarter %.0f, peak %.0f", name, medians, slices.Max(values))
		if medians[3] > medians[1]*(1+allowedGrowth) {
			t.Errorf("%s grew from %.0f to %.0f", name, medians[1], medians[3])
		}
	}
}
