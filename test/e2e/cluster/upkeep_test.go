package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/test/harness"
)

// decidedAt returns when a host first did something, which must have succeeded.
func decidedAt(t *testing.T, h *harness.Host, action string) time.Time {
	t.Helper()
	s := h.Status()
	decision, ok := harness.Decided(s, action)
	if !ok || decision.Error != "" {
		t.Fatalf("%s did not %s: %+v", h, action, s.Decisions)
	}
	return decision.Time
}

// turnEndAfter skips a turn that a leader gave back because the others' reports lagged behind its hand-over.
func turnEndAfter(t *testing.T, h *harness.Host, moment time.Time) time.Time {
	t.Helper()
	s := h.Status()
	s.Decisions = slices.DeleteFunc(s.Decisions, func(d model.Decision) bool { return d.Time.Before(moment) })
	decision, ok := harness.Decided(s, "release the maintenance lock")
	if !ok || decision.Error != "" {
		t.Fatalf("%s ended no turn after %s: %+v", h, moment, s.Decisions)
	}
	return decision.Time
}

func expectLogged(t *testing.T, c *harness.Cluster, text string) {
	t.Helper()
	if !slices.ContainsFunc(c.Hosts, func(h *harness.Host) bool { return strings.Contains(h.Process.Log(), text) }) {
		t.Fatalf("no host has logged %q", text)
	}
}

// etcd-io/etcd#9222
func TestDefragTakesTurnsWithTheLeaderLast(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.SmallQuota, harness.Unhurried)
	before, leader := c.AwaitHealthy(), c.Leader()
	writer := c.StartPatientWriter()
	withOneEndpoint := c.StartPatientWriter(c.Others(leader)[0])
	c.MakeWaste()
	c.AwaitDefrag()
	writer.VerifyNoneFailed()
	withOneEndpoint.VerifyNoneFailed()
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())

	order := slices.SortedFunc(slices.Values(c.Hosts), func(a, b *harness.Host) int {
		return decidedAt(t, a, "take the maintenance lock").Compare(decidedAt(t, b, "take the maintenance lock"))
	})
	if order[2] != leader {
		t.Fatalf("the turns went %v, but %s led", order, leader)
	}
	var steps []time.Time
	for _, h := range order {
		steps = append(steps, decidedAt(t, h, "take the maintenance lock"))
		if h == leader {
			steps = append(steps, decidedAt(t, h, "transfer leadership to"))
		}
		defrag := decidedAt(t, h, "defragment")
		steps = append(steps, defrag, turnEndAfter(t, h, defrag))
	}
	if !slices.IsSortedFunc(steps, time.Time.Compare) {
		t.Fatalf("the steps of %v overlap: %v", order, steps)
	}
	for _, m := range leader.Status().Members {
		if m.QuotaBytes != 64<<20 || m.DBInUseBytes <= 0 || m.DBInUseBytes > m.DBBytes {
			t.Errorf("the status gives the sizes %+v", m)
		}
	}
}

func TestDefragFailsNoWriteWithTLSAndAuth(t *testing.T) {
	t.Parallel()
	c, _ := harness.NewTLSCluster(t, 3, harness.SmallQuota, harness.Unhurried, "--bcrypt-cost=4")
	c.Start()
	c.AwaitHealthy()
	c.EnableAuth()
	writer := c.StartPatientWriter()
	withOneEndpoint := c.StartPatientWriter(c.Hosts[1])
	c.MakeWaste()
	c.AwaitDefrag()
	writer.VerifyNoneFailed()
	withOneEndpoint.VerifyNoneFailed()
}

// etcd-io/etcd#18810
func TestDefragWaitsForAMemberThatIsDown(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.SmallQuota)
	down := c.Others(c.Leader())[0].Stop()
	c.MakeWaste()
	for _, h := range c.Running() {
		h.AwaitWarning("defrag of "+h.Address(), down.Address())
	}
	harness.Throughout(t, time.Second, "no defrag", func() error {
		for _, h := range c.Running() {
			if decision, ok := harness.Decided(h.Status(), "defragment"); ok {
				return fmt.Errorf("%s decided %+v", h, decision)
			}
		}
		return nil
	})

	down.Start()
	c.AwaitDefrag()
	c.Leader().AwaitStatus("drop the warning", func(s status.Status) bool {
		return !strings.Contains(strings.Join(s.Warnings, "\n"), "defrag")
	})
}

// milvus-io/milvus#5519
func TestFiveTimesTheQuotaGoesThroughOneKey(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint("members=", size), func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, size, harness.TinyQuotaFlag)
			before := c.AwaitHealthy()
			c.Hosts[0].Put("bystander", "value")
			client := c.Client()
			const puts = 5 * harness.TinyQuota / harness.LargeSize
			for i := range puts {
				harness.Eventually(t, "room for a put", func() error {
					ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
					defer cancel()
					_, err := client.Put(ctx, "key", harness.LargeValue(i))
					if !errors.Is(err, rpctypes.ErrNoSpace) {
						harness.Must(t, err)
					}
					return err
				})
			}
			harness.ExpectSameMembers(t, before, c.AwaitHealthy())
			c.ExpectKey("key", harness.LargeValue(puts-1))
			c.ExpectKey("bystander", "value")
			expectLogged(t, c, "compact to revision")
		})
	}
}

func TestTheOlderHalfOfHistoryGoesBeforeTheQuotaIsHit(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, harness.TinyQuotaFlag)
	h := c.Hosts[0]
	const puts = harness.TinyQuota / harness.LargeSize * 3 / 4
	for i := range puts {
		h.Put("key", harness.LargeValue(i))
	}
	harness.Eventually(t, "the oldest revision to be compacted", func() error {
		err := h.Try(harness.Patience, func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Get(ctx, "key", clientv3.WithRev(2))
			return err
		})
		if errors.Is(err, rpctypes.ErrCompacted) {
			return nil
		}
		return errors.Join(errors.New("it is not"), err)
	})
	if recent := h.Get("key", clientv3.WithRev(puts*3/4)).Kvs; len(recent) != 1 {
		t.Fatalf("the newer half of the history has %v", recent)
	}
	if strings.Contains(h.Process.Log(), "NOSPACE") {
		t.Fatal("the quota was hit")
	}
}

// milvus-io/milvus#5519
func TestLiveDataThatFillsTheQuotaIsKept(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.TinyQuotaFlag, "--bcrypt-cost=4")
	c.EnableAuth()
	client, h := c.Client(), c.Hosts[0]
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	defer cancel()
	key := func(i int) string { return fmt.Sprintf("/live/%04d", i) }
	stored := 0
	// An alarm that free pages caused may still clear, so this writes on until one stays.
	full := h.AwaitStatus("blame live data", func(s status.Status) bool {
		for ; ; stored++ {
			_, err := client.Put(ctx, key(stored), harness.LargeValue(stored))
			if errors.Is(err, rpctypes.ErrNoSpace) {
				return s.State == status.Degraded && strings.Contains(s.Reason, "live data")
			}
			harness.Must(t, err)
		}
	})
	harness.Mentions(t, full.Reason+full.Next, "quota", "delete keys")
	harness.Throughout(t, time.Second, "the alarm", func() error {
		if code := h.Probe("/health"); code != http.StatusServiceUnavailable {
			return fmt.Errorf("/health gives %d", code)
		}
		return nil
	})
	for _, h := range c.Hosts {
		harness.ExpectProbe(t, h, "/readyz", http.StatusOK)
		harness.ExpectProbe(t, h, "/livez", http.StatusOK)
		if kept := h.Get(key(0), clientv3.WithRange(key(stored)), clientv3.WithCountOnly()).Count; kept != int64(stored) {
			t.Fatalf("%s has %d of %d keys", h, kept, stored)
		}
	}

	_, err := client.Delete(ctx, key(0), clientv3.WithRange(key(stored/2)))
	harness.Must(t, err)
	h.Put("key", "value")
	c.AwaitHealthy()
	harness.ExpectProbe(t, h, "/health", http.StatusOK)
	c.ExpectKey(key(stored-1), harness.LargeValue(stored-1))
	expectLogged(t, c, "disarm NOSPACE")
}
