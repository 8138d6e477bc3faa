//go:build bench

package bench

import (
	"context"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

// settleTime outlasts the 5 s for which etcd refuses to change a new cluster.
const settleTime = 6 * time.Second

// awaitVoters waits for a linearizable read on each host, which a learner refuses.
func awaitVoters(hosts ...*harness.Host) {
	for _, h := range hosts {
		h.Await("serve", harness.Read)
	}
}

func settledCluster(t *testing.T, s side, size int) *harness.Cluster {
	t.Helper()
	c := s.newCluster(t, size)
	c.Start()
	awaitVoters(c.Hosts...)
	time.Sleep(settleTime)
	return c
}

func milliseconds(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds() * 1000
}

// measureStart sets founding beside stock's static --initial-cluster.
func measureStart(t *testing.T, s side) float64 {
	c := s.newCluster(t, 3)
	return milliseconds(func() {
		c.Start()
		awaitVoters(c.Hosts...)
	})
}

// measureWipe wipes a follower. Stock etcd cannot return by itself, so a script brings it back.
func measureWipe(t *testing.T, s side) float64 {
	c := settledCluster(t, s, 3)
	var wiped *harness.Host
	var oldID uint64
	for _, h := range c.Hosts {
		response, err := c.Client(h).Status(t.Context(), h.ClientURL())
		harness.Must(t, err)
		if id := response.Header.GetMemberId(); id != response.Leader {
			wiped, oldID = h, id
		}
	}
	survivors := c.Client(c.Others(wiped)...)
	harness.Must(t, harness.Read(t.Context(), survivors))
	wiped.Kill().Wipe()

	return milliseconds(func() {
		if s == stock {
			replaceByScript(t, survivors, wiped, oldID)
		} else {
			wiped.Start()
		}
		awaitVoters(wiped)
	})
}

// replaceByScript is the tightest that an operator could do: it knows of the
// wipe at once, is already connected, and tries each step every 20 ms.
func replaceByScript(t *testing.T, client *clientv3.Client, h *harness.Host, oldID uint64) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	harness.Eventually(t, "the removal", func() error {
		_, err := client.MemberRemove(ctx, oldID)
		return err
	})
	var added *clientv3.MemberAddResponse
	harness.Eventually(t, "a learner to be added", func() (err error) {
		added, err = client.MemberAddAsLearner(ctx, []string{h.PeerURL()})
		return err
	})
	h.Argv = append(h.Argv, "--initial-cluster-state=existing")
	h.Start()
	harness.Eventually(t, "the promotion", func() error {
		_, err := client.MemberPromote(ctx, added.Member.GetID())
		return err
	})
}
