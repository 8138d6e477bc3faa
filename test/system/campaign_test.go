//go:build system && linux

package system

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

var (
	faultCount   = flag.Int("faults", 24, "how many faults TestFaultCampaign injects")
	faultSeed    = flag.Uint64("fault-seed", 1, "the seed of its first cluster")
	requestsOnly = flag.Bool("requests-only", false, "inject each fault into a recover or a restore")
)

// faultsPerCluster keeps each history short enough to check, and to read when it fails.
const faultsPerCluster = 12

// A seed fixes the faults, their victims and their delays, but not what the processes make of them.
func TestFaultCampaign(t *testing.T) {
	t.Parallel()
	s3, totals := harness.StartS3(t), &tally{counts: map[string]int{}}
	t.Cleanup(func() { totals.print(t) })
	for i := 0; i*faultsPerCluster < *faultCount; i++ {
		seed := *faultSeed + uint64(i)
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := startCampaign(t, seed, s3, totals)
			history, watchers := c.startHistory(), c.startWatchers()
			// Each cluster gets each kind of request under a fault, and sees each done.
			for _, turn := range c.Perm(faultsPerCluster) {
				if *requestsOnly {
					turn %= len(requests)
				} else if turn >= len(requests) {
					turn = c.IntN(len(requests) + len(works))
				}
				if fault := pickOf(c, faults...); turn < len(requests) {
					c.strikeRequest(requests[turn], fault)
				} else {
					c.strike(works[turn-len(requests)], fault)
				}
				c.totals.add("faults", 1)
			}
			c.expectEachRequestDone()
			watchers.check()
			history.check()
			c.writer.Verify()
			c.expectEqualHashes()
			c.expectSoundBackup()
		})
	}
}

// campaign is one cluster under faults. Its peers speak TLS, and it backs up to S3.
type campaign struct {
	*network
	*rand.Rand
	totals *tally
	caDir  string
	store  *outageRelay
	backup string
	env    []string

	writer *harness.Writer
	// writing is held by each client as it writes, and by a restore so that none does.
	writing sync.RWMutex
	// served and refused hold the IDs of requests, and done the kinds that have ended so.
	served, refused, done map[string]bool
}

func startCampaign(t *testing.T, seed uint64, s3 *harness.S3, totals *tally) *campaign {
	size := 3
	if seed%3 == 0 {
		size = 5
	}
	c := &campaign{network: newNetwork(t, size), Rand: rand.New(rand.NewPCG(seed, 0)), totals: totals, caDir: filepath.Join(t.TempDir(), "ca"), env: s3.Env}
	harness.Run(t, "pki", "init", "--ca-dir", c.caDir).Expect(0)
	c.AdminFlags, c.AdminEnv = []string{"--ca-dir", c.caDir}, s3.Env
	c.served, c.refused, c.done = map[string]bool{}, map[string]bool{}, map[string]bool{}
	c.store = startOutageRelay(t, c.gateway(), s3.Endpoint)
	c.backup = fmt.Sprintf("s3://%s/%d?endpoint=%s", harness.BucketName, seed, c.store.url)
	for _, h := range c.Hosts {
		h.Dir, h.Env = filepath.Join(smallDisk(t, "500m"), "data"), s3.Env
		h.Argv = []string{
			harness.Binary(t), "run", "--peers", harness.List(c.Hosts...), "--data-dir", h.Dir, "--backup", c.backup,
			"--ca-dir", c.caDir, "--cert-lifetime=1m", "--listen-client-urls", h.ClientURL(), "--advertise-client-urls", h.ClientURL(),
			"--enable-v2", "--recover-after=1s", harness.SmallQuota,
		}
	}
	c.ControlSyncs().Start()
	c.AwaitHealthy()
	c.writer = c.StartWriter()
	return c
}

func pickOf[T any](c *campaign, choices ...T) T { return choices[c.IntN(len(choices))] }

// linger is part of the schedule: nothing is expected to have happened after it.
func (c *campaign) linger(atMost time.Duration) { time.Sleep(time.Duration(c.Int64N(int64(atMost)))) }

// strike begins some work, injects a fault into it, ends the fault and waits for health.
func (c *campaign) strike(work work, fault fault) {
	victim := c.pickVictim()
	if emptied := work.begin(c); fault.destroys && len(emptied) > len(c.Hosts)/2 {
		victim = emptied[0] // the others may hold the last copy
	}
	c.linger(work.lasts)
	end := c.inject(fault, victim, work.name)
	c.linger(3 * time.Second)
	end()
	c.settle(doubts{damage: fault.name == damagedFiles})
}

func (c *campaign) pickVictim() *harness.Host {
	victim, hitsLeader := pickOf(c, c.Hosts...), c.IntN(2) == 0
	if hitsLeader {
		return c.Leader()
	}
	return victim
}

func (c *campaign) inject(fault fault, victim *harness.Host, during string) (end func()) {
	c.logf("%s, %s, during %s", fault.name, victim.Name, during)
	c.totals.add("fault: "+fault.name, 1)
	c.totals.add("during: "+during, 1)
	return fault.inject(c, victim)
}

func (c *campaign) logf(format string, args ...any) {
	c.t.Helper()
	c.t.Logf("%s: %s", time.Now().Format(time.StampMilli), fmt.Sprintf(format, args...))
}

func (c *campaign) expectEqualHashes() {
	revision := c.Hosts[0].Get("any").Header.Revision
	harness.Eventually(c.t, "equal hashes", func() error {
		hashes := map[string]bool{}
		for _, h := range c.Hosts {
			h.Await("hash its keys", func(ctx context.Context, client *clientv3.Client) error {
				sum, err := client.HashKV(ctx, h.ClientURL(), revision)
				if err == nil {
					hashes[fmt.Sprintf("%x since revision %d", sum.Hash, sum.CompactRevision)] = true
				}
				return err
			})
		}
		if len(hashes) > 1 {
			return fmt.Errorf("at revision %d they are %q", revision, slices.Collect(maps.Keys(hashes)))
		}
		return nil
	})
	c.totals.add("new generations", int(c.AwaitHealthy().Generation-1))
}

func (c *campaign) expectSoundBackup() {
	c.AwaitBackup()
	verify := harness.Command(harness.Binary(c.t), "backup", "verify", "--backup", c.backup)
	verify.Env = append(verify.Env, c.env...)
	harness.Spawn(c.t, "verify", verify).Wait().Expect(0)
}

type tally struct {
	sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string, n int) {
	t.Lock()
	defer t.Unlock()
	t.counts[what] += n
}

func (t *tally) print(test *testing.T) {
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		test.Logf("%8d %s", t.counts[what], what)
	}
}
