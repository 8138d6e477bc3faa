package cluster

import (
	"context"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

// watchEverything watches through all hosts. The function that it returns checks
// that each revision since has arrived, once and in order.
func watchEverything(t *testing.T, c *harness.Cluster) (expectAll func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	next := c.Running()[0].Get("any").Header.GetRevision() + 1
	watch := c.Client().Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(next), clientv3.WithCreatedNotify())
	created := <-watch
	harness.Must(t, created.Err())
	// clientv3 drops a watch's last error unless it is read at once.
	responses := make(chan clientv3.WatchResponse, 1<<14)
	go func() {
		defer close(responses)
		for response := range watch {
			responses <- response
		}
	}()
	return func() {
		t.Helper()
		defer cancel()
		defer time.AfterFunc(harness.Patience, cancel).Stop()
		for last := c.Running()[0].Get("any").Header.GetRevision(); next <= last; {
			response, open := <-responses
			if !open || response.Err() != nil {
				t.Fatalf("the watch ended before revision %d of %d: %v", next, last, response.Err())
			}
			for _, event := range response.Events {
				if event.Kv.ModRevision != next {
					t.Fatalf("the watch gave revision %d, want %d", event.Kv.ModRevision, next)
				}
				next++
			}
		}
	}
}

// restartUnnoticed restarts each host in turn, and then whichever leads, under
// writes and a watch. Host.Stop checks the exit status.
func restartUnnoticed(t *testing.T, c *harness.Cluster) {
	t.Helper()
	before := c.AwaitHealthy()
	expectAllEvents := watchEverything(t, c)
	writers := []*harness.Writer{c.StartPatientWriter(), c.StartPatientWriter(), c.StartPatientWriter()}
	restart := func(h *harness.Host) {
		h.Stop()
		writers[0].AwaitProgress()
		h.Start()
		harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	}
	for _, h := range c.Hosts {
		restart(h)
	}
	restart(c.Leader())
	for _, writer := range writers {
		writer.VerifyNoneFailed()
	}
	expectAllEvents()
}

func TestARollingRestartFailsNoWrite(t *testing.T) {
	t.Parallel()
	restartUnnoticed(t, harness.StartCluster(t, 3, harness.Unhurried))
}

func TestARollingRestartFailsNoWriteWithTLSAndAuth(t *testing.T) {
	t.Parallel()
	c, _ := harness.NewTLSCluster(t, 3, harness.Unhurried, "--bcrypt-cost=4")
	c.Start()
	c.AwaitHealthy()
	c.EnableAuth()
	restartUnnoticed(t, c)
}

// Without pre-vote a dead leader is missed only by timeout, so this shows the handover alone.
func TestAStoppingLeaderHandsOver(t *testing.T) {
	t.Parallel()
	c := slowElections(harness.StartCluster(t, 3))
	leader := c.Leader()
	for _, h := range c.Others(leader) {
		restartWith(c, h, "--pre-vote=false")
	}
	c.Client(leader).Watch(t.Context(), "any")
	writer := c.StartPatientWriter(c.Others(leader)...)
	signalled := time.Now()
	leader.Stop()
	writer.VerifyNoneFailed()
	if waited := time.Since(signalled); waited > beforeRaftNotices {
		t.Fatalf("the stop took %s, so it waited for a timeout", waited)
	}
}
