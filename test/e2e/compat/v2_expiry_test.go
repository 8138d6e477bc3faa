package compat

import (
	"net/http"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestV2LockThatRanOutDuringAnOutageStaysGone(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.EnableV2)
	c.Hosts[0].V2(http.MethodPut, "/lasting", "ttl=600&value=kept")
	_, overdueAt := harness.TakeShortLock(c.Hosts[0])
	c.Kill()
	<-time.After(time.Until(overdueAt))

	stop := harness.ClingToLock(t, c.Hosts...)
	c.Start(c.Hosts...)
	for _, h := range c.Hosts {
		harness.AwaitV2Gone(t, h, "/leader")
		h.V2(http.MethodGet, "/lasting", "")
	}
	stop()
	c.Hosts[1].V2(http.MethodPut, "/leader?prevExist=false", "ttl=600&value=new")
}

func TestV2MemberWithoutQuorumShowsNoOverdueKey(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, harness.EnableV2)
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
