package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// These tests show that, called as etcd, it takes no step that can lose data unless told to.

// callAsEtcd gives a host stock's command line, as one of the members.
func callAsEtcd(t *testing.T, h *harness.Host, members []*harness.Host, flags ...string) *harness.Host {
	t.Helper()
	h.Argv = slices.Concat([]string{harness.Link(t, "etcd")}, h.StockFlags(members...), flags)
	return h
}

func startCalledAsEtcd(t *testing.T, size int, env []string, flags ...string) (*harness.Cluster, harness.Identity) {
	t.Helper()
	c := harness.NewCluster(t, size)
	for _, h := range c.Hosts {
		callAsEtcd(t, h, c.Hosts, flags...).Env = env
	}
	c.Start()
	return c, c.AwaitHealthy()
}

// wipeAllButTheFirst leaves a batch of keys on one disk alone.
func wipeAllButTheFirst(c *harness.Cluster) (survivor *harness.Host, wiped []*harness.Host) {
	survivor, wiped = c.Hosts[0], c.Hosts[1:]
	survivor.PutBatch("/kept/")
	c.Kill(wiped...)
	c.Wipe(wiped...)
	c.Start(wiped...)
	return survivor, wiped
}

func TestCalledAsEtcdAMinorityHealsAndAMajorityWaits(t *testing.T) {
	t.Parallel()
	c, before := startCalledAsEtcd(t, 3, nil)
	h := c.Hosts[1].Kill().Wipe().Start()
	harness.ExpectRenewed(t, before, c.AwaitHealthy(), h)

	survivor, wiped := wipeAllButTheFirst(c)
	c.ExpectWaitForAPerson()
	// No test can outwait a long delay, so the status must say that there is none.
	s := survivor.AwaitState(status.NoQuorum, wiped...)
	harness.Mentions(t, s.Reason, "not rebuilt automatically")
	c.AwaitRequest(survivor.Admin("recover", "--yes").Expect(harness.Done))
	c.ExpectBatch("/kept/")
}

func TestCalledAsEtcdAMajorityIsRebuiltIfThatIsTurnedOn(t *testing.T) {
	t.Parallel()
	for name, given := range map[string]struct{ env, flags []string }{
		"flag":     {flags: []string{recoverSoon}},
		"variable": {env: []string{"AUTOETCD_RECOVER_AFTER=1s"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, before := startCalledAsEtcd(t, 3, given.env, given.flags...)
			wipeAllButTheFirst(c)
			c.AwaitSuccessor(before)
			c.ExpectBatch("/kept/")
		})
	}
}

func TestABlankHostWithAnotherTokenStaysOut(t *testing.T) {
	t.Parallel()
	c, before := startCalledAsEtcd(t, 3, nil, "--initial-cluster-token=production")
	production, scratch := c.Hosts[:2], c.Hosts[2]
	production[0].PutBatch("/kept/")

	callAsEtcd(t, scratch.Kill().Wipe(), []*harness.Host{scratch}, "--initial-cluster-token=scratch").Start()
	scratch.Await("delete every key", func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Delete(ctx, "", clientv3.WithPrefix())
		return err
	})
	c.ExpectBatchKept("/kept/", production...)
	if members := scratch.Members(); len(members.Members) != 1 || fmt.Sprintf("%x", members.Header.GetClusterId()) == before.ClusterID {
		t.Fatalf("want a cluster of its own, but it has %v", members)
	}

	callAsEtcd(t, scratch.Kill().Wipe(), c.Hosts, "--initial-cluster-token=scratch").Start()
	c.ExpectNoService(scratch)
	harness.ExpectNoData(t, scratch)

	callAsEtcd(t, scratch.Kill(), c.Hosts, "--initial-cluster-token=production").Start()
	harness.ExpectRenewed(t, before, c.AwaitHealthy(), scratch)
	c.ExpectBatch("/kept/")
}

func TestCalledAsEtcdAFullQuotaCostsNoHistory(t *testing.T) {
	t.Parallel()
	// fill writes live keys until the quota is hit, and returns a read of the history before them.
	fill := func(t *testing.T, flags ...string) (readHistory func() error) {
		c, _ := startCalledAsEtcd(t, 1, nil, append(flags, harness.TinyQuotaFlag, "--auto-compaction-retention=0")...)
		h := c.Hosts[0]
		h.Put("key", "first")
		first := h.Get("key").Header.GetRevision()
		h.Put("key", "second")
		err := h.Try(harness.Patience, func(ctx context.Context, client *clientv3.Client) (err error) {
			for i := 0; err == nil; i++ {
				_, err = client.Put(ctx, fmt.Sprint("/live/", i), harness.LargeValue(i))
			}
			return err
		})
		if !errors.Is(err, rpctypes.ErrNoSpace) {
			t.Fatalf("filling the quota ends with %v", err)
		}
		return func() error {
			return h.Try(harness.Patience, func(ctx context.Context, client *clientv3.Client) error {
				_, err := client.Get(ctx, "key", clientv3.WithRev(first))
				return err
			})
		}
	}
	t.Run("by default", func(t *testing.T) {
		t.Parallel()
		harness.Throughout(t, 4*time.Second, "the whole history", fill(t))
	})
	t.Run("unless that is turned on", func(t *testing.T) {
		t.Parallel()
		readHistory := fill(t, "--compact-when-full")
		harness.Eventually(t, "a compaction", func() error {
			if err := readHistory(); !errors.Is(err, rpctypes.ErrCompacted) {
				return fmt.Errorf("a read of the history gives %s", fmt.Sprint(err))
			}
			return nil
		})
	})
}
