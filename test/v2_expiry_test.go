package test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

// takeShortLock gives /leader to "old" for two seconds. The keys that run out just
// before it keep a leader busy, should it have to expire them all at once.
func takeShortLock(h *harness.Host) (taken harness.V2Reply, overdueAt time.Time) {
	for i := range 150 {
		h.V2(http.MethodPut, fmt.Sprint("/members/", i), "ttl=2&value=up")
	}
	return h.V2(http.MethodPut, "/leader", "ttl=2&value=old"), time.Now().Add(2 * time.Second)
}

// clingToLock plays the old holder of /leader, who tries everything on every host
// and must never see the lock again.
func clingToLock(t *testing.T, hosts ...*harness.Host) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	for _, h := range hosts {
		for _, r := range []struct{ method, target, form string }{
			{http.MethodGet, "/leader", ""},
			{http.MethodGet, "/?recursive=true&quorum=true", ""},
			{http.MethodPut, "/leader?prevValue=old", "ttl=600&value=old"},
			{http.MethodPut, "/leader?prevValue=old&refresh=true", "ttl=600"},
		} {
			group.Go(func() {
				for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
					reply, _ := h.TryV2(ctx, r.method, r.target, r.form) // the host may be down
					for _, node := range append(reply.Node.Nodes, reply.Node) {
						if node.Value == "old" {
							t.Errorf("%s %s on %s brought the lock back: %s", r.method, r.target, h, reply)
							return
						}
					}
				}
			})
		}
	}
	stop = func() { cancel(); group.Wait() }
	t.Cleanup(stop)
	return stop
}

func awaitV2Gone(t *testing.T, h *harness.Host, key string) {
	t.Helper()
	harness.Eventually(t, key+" to be gone", func() error {
		reply, err := h.TryV2(t.Context(), http.MethodGet, key, "")
		if err == nil && reply.ErrorCode != 100 {
			err = fmt.Errorf("got %s", reply)
		}
		return err
	})
}

func TestV2LockThatRanOutDuringAnOutageStaysGone(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, enableV2)
	c.Hosts[0].V2(http.MethodPut, "/lasting", "ttl=600&value=kept")
	_, overdueAt := takeShortLock(c.Hosts[0])
	c.Kill()
	<-time.After(time.Until(overdueAt))

	stop := clingToLock(t, c.Hosts...)
	c.Start(c.Hosts...)
	for _, h := range c.Hosts {
		awaitV2Gone(t, h, "/leader")
		h.V2(http.MethodGet, "/lasting", "")
	}
	stop()
	c.Hosts[1].V2(http.MethodPut, "/leader?prevExist=false", "ttl=600&value=new")
}

func TestV2MemberWithoutQuorumShowsNoOverdueKey(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, enableV2)
	leader := c.Leader()
	h := c.Others(leader)[0]
	h.V2(http.MethodPut, "/lasting", "value=kept")
	h.V2(http.MethodPut, "/locks/leader", "ttl=2&value=old")
	leader.Kill()
	<-time.After(2 * time.Second)

	// On a slow machine the key may have gone before the leader did.
	if reply, err := h.TryV2(t.Context(), http.MethodGet, "/locks/leader", ""); reply.ErrorCode != 100 {
		harness.Must(t, err)
		harness.Mentions(t, reply.Body, `"errorCode":300`, "past its TTL")
	}
	h.V2(http.MethodGet, "/lasting", "")
}
