package harness

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"
)

// EnableV2 is the flag that turns the v2 API on.
const EnableV2 = "--enable-v2"

// TakeShortLock gives /leader to "old" for two seconds. The keys that run out just
// before it keep a leader busy, should it have to expire them all at once.
func TakeShortLock(h *Host) (taken V2Reply, overdueAt time.Time) {
	for i := range 150 {
		h.V2(http.MethodPut, fmt.Sprint("/members/", i), "ttl=2&value=up")
	}
	return h.V2(http.MethodPut, "/leader", "ttl=2&value=old"), time.Now().Add(2 * time.Second)
}

// ClingToLock plays the old holder of /leader, who tries everything on every host
// and must never see the lock again.
func ClingToLock(t *testing.T, hosts ...*Host) (stop func()) {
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

// AwaitV2Gone waits until a v2 key is not found.
func AwaitV2Gone(t *testing.T, h *Host, key string) {
	t.Helper()
	Eventually(t, key+" to be gone", func() error {
		reply, err := h.TryV2(t.Context(), http.MethodGet, key, "")
		if err == nil && reply.ErrorCode != 100 {
			err = fmt.Errorf("got %s", reply)
		}
		return err
	})
}
