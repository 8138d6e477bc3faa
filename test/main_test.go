// Package test drives real autoetcd processes on loopback. It needs only Go.
package test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

var seeds = flag.Uint64("seeds", 2, "how many seeds each randomized test runs")

func TestMain(m *testing.M) { harness.Main(m) }

// forEachSeed runs a randomized test. A seed fixes its choices and delays.
func forEachSeed(t *testing.T, test func(*testing.T, *rand.Rand)) {
	t.Helper()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			test(t, rand.New(rand.NewPCG(seed, seed)))
		})
	}
}

// withAndWithoutAuth runs a test on two healthy clusters of three, one with
// etcd's auth on. autoetcd is never told the password.
func withAndWithoutAuth(t *testing.T, test func(*testing.T, *harness.Cluster)) {
	t.Helper()
	for _, auth := range []bool{false, true} {
		t.Run(fmt.Sprint("auth=", auth), func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, 3, "--bcrypt-cost=4")
			if auth {
				c.EnableAuth()
			}
			test(t, c)
		})
	}
}

func pause(random *rand.Rand, limit time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(limit))))
}

func pick(random *rand.Rand, hosts []*harness.Host) *harness.Host {
	return hosts[random.IntN(len(hosts))]
}

func expectSameMembers(t *testing.T, before, after harness.Identity) {
	t.Helper()
	if !before.Equal(after) {
		t.Fatalf("the cluster's identity has changed\nbefore: %+v\nafter:  %+v", before, after)
	}
}

// expectRenewed checks that the given hosts, and no others, have new member IDs.
func expectRenewed(t *testing.T, before, after harness.Identity, renewed ...*harness.Host) {
	t.Helper()
	if !before.SameCluster(after) {
		t.Fatalf("it is another cluster\nbefore: %+v\nafter:  %+v", before, after)
	}
	for h, id := range after.Voters {
		if changed := id != before.Voters[h]; changed != slices.Contains(renewed, h) {
			t.Fatalf("%s was member %q and is member %q; new IDs were due for %v", h, before.Voters[h], id, renewed)
		}
	}
}

func expectNoData(t *testing.T, hosts ...*harness.Host) {
	t.Helper()
	for _, h := range hosts {
		if _, err := os.Stat(filepath.Join(h.Dir, "member", "wal")); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("%s should have no etcd data (%v)", h, err)
		}
	}
}

// memberAt returns what one host's status says of another host.
func memberAt(t *testing.T, s status.Status, h *harness.Host) status.Member {
	t.Helper()
	i := slices.IndexFunc(s.Members, func(m status.Member) bool { return m.Address == h.Address() })
	if i < 0 {
		t.Fatalf("%s is not among %+v", h, s.Members)
	}
	return s.Members[i]
}

// watchClusterIDs notes each cluster ID under which a host serves. The function
// that it returns ends the watch, and checks that there was exactly one.
func watchClusterIDs(t *testing.T, c *harness.Cluster) (expectOne func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var seen sync.Map
	var watchers sync.WaitGroup
	for _, h := range c.Hosts {
		client := c.Client(h)
		watchers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if response, err := client.Get(ctx, "any"); err == nil {
					seen.Store(response.Header.GetClusterId(), h.Name)
				}
			}
		})
	}
	return func() {
		t.Helper()
		cancel()
		watchers.Wait()
		ids := map[any]any{}
		for _, h := range c.Running() {
			ids[h.Get("any").Header.GetClusterId()] = h.Name
		}
		maps.Insert(ids, seen.Range)
		if len(ids) != 1 {
			t.Fatalf("want one cluster ID, but saw %v", ids)
		}
	}
}
