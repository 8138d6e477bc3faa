package compat

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	clientv2 "go.etcd.io/etcd/client/v2"

	"github.com/autoetcd/autoetcd/test/harness"
)

func newV2Client(t *testing.T, hosts ...*harness.Host) clientv2.Client {
	t.Helper()
	config := clientv2.Config{Transport: &http.Transport{}}
	for _, h := range hosts {
		config.Endpoints = append(config.Endpoints, h.ClientURL())
	}
	client, err := clientv2.New(config)
	harness.Must(t, err)
	return client
}

// v2Code returns the v2 error code in err, or zero.
func v2Code(err error) int {
	refusal, _ := errors.AsType[clientv2.Error](err)
	return refusal.Code
}

func TestV2ServesEtcdsOwnClient(t *testing.T) {
	t.Parallel()
	c, ctx := harness.StartCluster(t, 3, harness.EnableV2), t.Context()
	client := newV2Client(t, c.Hosts[0])
	harness.Eventually(t, "the client to learn every member", func() error {
		if err := client.Sync(ctx); err != nil || len(client.Endpoints()) != len(c.Hosts) {
			return fmt.Errorf("it knows %v: %w", client.Endpoints(), err)
		}
		return nil
	})
	_, machines, err := harness.Fetch(c.Hosts[0].ClientURL() + "/v2/machines")
	harness.Must(t, err)
	harness.Mentions(t, machines, client.Endpoints()...)
	leader, err := clientv2.NewMembersAPI(client).Leader(ctx)
	harness.Must(t, err)
	if !slices.Contains(leader.ClientURLs, c.Leader().ClientURL()) {
		t.Fatalf("the leader is %s, not %+v", c.Leader(), leader)
	}
	if clientv2.NewMembersAPI(client).Remove(ctx, leader.ID) == nil {
		t.Fatal("a member could be removed")
	}

	keys := clientv2.NewKeysAPI(client)
	var events []*clientv2.Response
	did := func(r *clientv2.Response, err error) *clientv2.Node {
		t.Helper()
		harness.Must(t, err)
		events = append(events, r)
		return r.Node
	}
	created := did(keys.Create(ctx, "/app/key", "one"))
	if _, err := keys.Create(ctx, "/app/key", "again"); v2Code(err) != clientv2.ErrorCodeNodeExist {
		t.Fatalf("a second create gave %v", err)
	}
	updated := did(keys.Update(ctx, "/app/key", "two"))
	did(keys.Set(ctx, "/app/key", "three", &clientv2.SetOptions{PrevIndex: updated.ModifiedIndex}))
	did(keys.Delete(ctx, "/app/key", &clientv2.DeleteOptions{PrevValue: "three"}))
	did(keys.Set(ctx, "/app/queue", "", &clientv2.SetOptions{Dir: true, TTL: time.Hour}))
	did(keys.CreateInOrder(ctx, "/app/queue", "first", nil))
	did(keys.CreateInOrder(ctx, "/app/queue", "second", nil))
	queue, err := keys.Get(ctx, "/app/queue", &clientv2.GetOptions{Sort: true, Quorum: true})
	harness.Must(t, err)
	if n := queue.Node; len(n.Nodes) != 2 || n.Nodes[0].Value != "first" || n.TTL == 0 {
		t.Fatalf("the queue is %v with %v", n, n.Nodes)
	}
	_, err = keys.Set(ctx, "/app/queue", "", &clientv2.SetOptions{Dir: true, PrevExist: clientv2.PrevExist, Refresh: true, TTL: time.Second})
	harness.Must(t, err)

	watcher := keys.Watcher("/app", &clientv2.WatcherOptions{AfterIndex: created.ModifiedIndex - 1, Recursive: true})
	for i, action := range strings.Fields("create update compareAndSwap compareAndDelete set create create expire") {
		event, err := watcher.Next(ctx)
		harness.Must(t, err)
		if event.Action != action || i < len(events) && event.Node.ModifiedIndex != events[i].Node.ModifiedIndex {
			t.Fatalf("event %d should be %s, but is %s of %v", i, action, event.Action, event.Node)
		}
	}
	if _, err := keys.Get(ctx, queue.Node.Nodes[0].Key, &clientv2.GetOptions{Quorum: true}); !clientv2.IsKeyNotFound(err) {
		t.Fatalf("a key in an expired directory gave %v", err)
	}
}

func TestV2RefusesWhileAuthIsOn(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, harness.EnableV2, "--bcrypt-cost=4")
	h := c.Hosts[0]
	h.V2("PUT", "/secret", "value=old")
	c.EnableAuth()
	for _, method := range []string{"GET", "PUT", "POST", "DELETE"} {
		h.ExpectV2(110, method, "/secret", "value=new")
	}
	h.ExpectV2(110, "GET", "/secret?wait=true&waitIndex=1", "")

	h.Stop().Start()
	c.AwaitHealthy()
	h.ExpectV2(110, "GET", "/secret", "")
	_, err := c.Client().AuthDisable(t.Context())
	harness.Must(t, err)
	if reply := h.V2("GET", "/secret", ""); reply.Node.Value != "old" {
		t.Fatalf("with auth off again: %s", reply)
	}
}

func TestV2WatchFromBeforeAuthLearnsNothing(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, harness.EnableV2, "--bcrypt-cost=4")
	finish, err := c.Hosts[0].BeginV2(t.Context(), "GET", "/secret?wait=true", "")
	harness.Must(t, err)
	c.EnableAuth()
	c.Hosts[0].Put("/autoetcd/v2/nodes/secret", `f{"v":1,"action":"set"}`+"\nclassified")
	c.Hosts[0].Get("any")
	c.Stop()
	if reply, _ := finish(); reply.Body != "" {
		t.Fatalf("the watcher was sent %s", reply)
	}
}

func TestV2Limits(t *testing.T) {
	t.Parallel()
	h := harness.StartCluster(t, 1, harness.EnableV2).Hosts[0]
	const mebibyte = 1 << 20
	for _, atLimit := range []struct{ path, form, more string }{
		{"/large", "value=" + strings.Repeat("%22", mebibyte), ""},
		{"/" + strings.Repeat("k", 4095), "value=v", "k"},
		{strings.Repeat("/d", 64), "value=v", "/d"},
		{strings.Repeat("/"+strings.Repeat("k", 63), 64), "value=" + strings.Repeat("v", mebibyte), "k"},
	} {
		h.V2("PUT", atLimit.path, atLimit.form)
		written := h.V2("PUT", atLimit.path, atLimit.form)
		harness.Mentions(t, h.ExpectV2(209, "PUT", atLimit.path+atLimit.more, atLimit.form+"v").Cause, "limit")
		if h.V2("GET", atLimit.path, "").Node.Value != written.Node.Value {
			t.Fatalf("%.20s has changed", atLimit.path)
		}
	}
	harness.Mentions(t, h.ExpectV2(210, "PUT", "/key", "value="+strings.Repeat("v", 3*mebibyte+4096)).Cause, "limit")
	h.ExpectV2(210, "PUT", "/key", "value=%zz")
	h.ExpectV2(202, "PUT", "/key", "ttl=18446744073709551616")
	h.ExpectV2(203, "GET", "/key?wait=true&waitIndex=18446744073709551616", "")
	h.ExpectV2(100, "GET", "/key", "")
	const century = 100 * 365 * 24 * 60 * 60
	if reply := h.V2("PUT", "/key", "ttl=18446744073709551615"); reply.Node.TTL > century || reply.Node.TTL < century-60 {
		t.Fatalf("the longest TTL gave %s", reply)
	}
}

func TestV2HeartbeatsDoNotFillTheQuota(t *testing.T) {
	t.Parallel()
	h := harness.StartCluster(t, 1, harness.EnableV2, harness.TinyQuotaFlag, "--auto-compaction-retention=0").Hosts[0]
	quiet := h.V2("PUT", "/state/net", "value=old")
	const size = 16 << 10
	heartbeat := "ttl=60&value=" + strings.Repeat("v", size)
	// Upkeep looks at the size now and then, so the quota must take some seconds to fill.
	pace := time.NewTicker(8 * time.Second / (harness.TinyQuota / size))
	defer pace.Stop()
	for i := range 2 * harness.TinyQuota / size {
		<-pace.C
		h.V2("PUT", fmt.Sprint("/service/", i%10), heartbeat)
	}
	expectV2WatchGoesOn(t, h, "/state", quiet.Index+1)
}
