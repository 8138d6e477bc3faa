package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/autoetcd/autoetcd/test/harness"
)

// beforeRaftNotices is less than the election timeout after slowElections.
const beforeRaftNotices = 15 * time.Second

// slowElections restarts each host so that Raft needs 20 s to miss a leader.
// Founding is left at its usual pace, since a split vote there costs a timeout.
func slowElections(c *harness.Cluster) *harness.Cluster {
	for _, h := range c.Hosts {
		restartWith(c, h, "--election-timeout=20000", "--heartbeat-interval=100")
	}
	return c
}

func restartWith(c *harness.Cluster, h *harness.Host, flags ...string) {
	h.Flags = append(h.Flags, flags...)
	h.Stop().Start()
	c.AwaitHealthy()
}

// strandWrite freezes the leader, and returns once a follower has proposed a put
// to it. The function that it returns waits for the put's outcome.
func strandWrite(t *testing.T, c *harness.Cluster, leader *harness.Host, timeout time.Duration) (outcome func() error) {
	t.Helper()
	follower := c.Others(leader)[0]
	client := c.Client(follower)
	harness.Must(t, harness.Read(t.Context(), client))
	leader.Freeze()
	done := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		_, err := client.Put(ctx, "dropped", "value")
		done <- err
	}()
	harness.Eventually(t, "the put to be proposed", func() error {
		_, metrics, err := harness.Fetch(follower.ClientURL() + "/metrics")
		if err == nil && len(done) == 0 && strings.Contains(metrics, "\netcd_server_proposals_pending 0\n") {
			return errors.New("no proposal is pending")
		}
		return err
	})
	return func() error { return <-done }
}

func expectStranded(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, rpctypes.ErrTimeoutDueToLeaderFail) {
		t.Fatalf("the dropped put ended with %v, want %v", err, rpctypes.ErrTimeoutDueToLeaderFail)
	}
}

// timesWritten is a key's version.
func timesWritten(h *harness.Host, key string) int64 {
	if found := h.Get(key).Kvs; len(found) > 0 {
		return found[0].Version
	}
	return 0
}

func TestAKilledLeaderIsReplacedBeforeAnyTimeout(t *testing.T) {
	t.Parallel()
	for _, secure := range []bool{false, true} {
		t.Run(fmt.Sprint("tls=", secure), func(t *testing.T) {
			t.Parallel()
			var c *harness.Cluster
			if secure {
				c, _ = harness.NewTLSCluster(t, 3)
			} else {
				c = harness.NewCluster(t, 3)
			}
			c.Start()
			before := c.AwaitHealthy()
			slowElections(c).Hosts[0].Put("key", "value")
			for range 2 {
				killed := time.Now()
				leader := c.Leader().Kill()
				c.ExpectKey("key", "value")
				if waited := time.Since(killed); waited > beforeRaftNotices {
					t.Fatalf("service resumed after %s, so only a timeout replaced the leader", waited)
				}
				leader.Start()
				harness.ExpectSameMembers(t, before, c.AwaitHealthy())
			}
		})
	}
}

func TestAWriteStrandedByADeadLeaderFailsAndIsNotResent(t *testing.T) {
	t.Parallel()
	c := slowElections(harness.StartCluster(t, 3))
	leader := c.Leader()
	outcome := strandWrite(t, c, leader, beforeRaftNotices)
	leader.Kill()
	expectStranded(t, outcome())
	if n := timesWritten(c.Leader(), "dropped"); n != 0 {
		t.Fatalf("a put that no leader took was applied %d times", n)
	}
}

func TestAWriteStrandedByAFrozenLeaderFailsOnceThereIsAnother(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	before := c.AwaitHealthy()
	leader := c.Leader()
	// Stock etcd would answer after 7 s, when this client has given up.
	expectStranded(t, strandWrite(t, c, leader, 6900*time.Millisecond)())
	c.Leader().Put("key", "value")

	leader.Thaw()
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	c.ExpectKey("key", "value")
	if n := timesWritten(leader, "dropped"); n > 1 {
		t.Fatalf("one put was applied %d times", n)
	}
}

func TestNoWriteIsAppliedTwiceWhenTheLeaderIsKilled(t *testing.T) {
	t.Parallel()
	harness.ForEachSeed(t, func(t *testing.T, random *rand.Rand) {
		c := slowElections(harness.StartCluster(t, 3))
		leader := c.Leader()
		// Only a follower can tell a client what became of its write.
		client := c.Client(c.Others(leader)...)
		progress := c.StartWriter(c.Others(leader)...)
		stop, cancel := context.WithCancel(t.Context())
		defer cancel()
		var writers sync.WaitGroup
		counts := make([]struct{ acked, dropped int64 }, 8)
		for i := range counts {
			writers.Go(func() {
				for stop.Err() == nil {
					ctx, cancel := context.WithTimeout(context.Background(), beforeRaftNotices)
					_, err := client.Put(ctx, fmt.Sprint("counter ", i), "value")
					cancel()
					switch {
					case err == nil:
						counts[i].acked++
					case errors.Is(err, rpctypes.ErrTimeoutDueToLeaderFail):
						counts[i].dropped++
					default:
						t.Errorf("a put ended with %v", err)
						return
					}
				}
			})
		}
		t.Cleanup(writers.Wait)
		progress.AwaitProgress()
		harness.Pause(random, 100*time.Millisecond)
		leader.Kill()
		progress.AwaitProgress()
		cancel()
		writers.Wait()

		progress.Verify()
		for i, count := range counts {
			if n := timesWritten(c.Running()[0], fmt.Sprint("counter ", i)); n < count.acked || n > count.acked+count.dropped {
				t.Errorf("writer %d had %+v, but %d puts were applied", i, count, n)
			}
		}
	})
}
