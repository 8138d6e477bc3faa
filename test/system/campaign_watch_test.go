//go:build system && linux

package system

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

const v2EventCleared = 401

// watchers follow the registers in v3, and a counter in v2. Each event must be the very next,
// unless the server has said that the next was compacted.
type watchers struct {
	c           *campaign
	stop        context.CancelFunc
	stopCounter context.CancelFunc
	running     sync.WaitGroup
	// revision and watchedCount are how far the watchers have come.
	revision, count, watchedCount atomic.Int64
}

func (c *campaign) startWatchers() *watchers {
	ctx, stop := context.WithCancel(c.t.Context())
	counting, stopCounter := context.WithCancel(ctx)
	w := &watchers{c: c, stop: stop, stopCounter: stopCounter}
	client, first := c.Client(), c.Hosts[0].V2(http.MethodPut, "/counter", "value=0")
	w.running.Go(func() { w.watchV3(ctx, client) })
	w.running.Go(func() { w.watchV2(ctx, first.Node.ModifiedIndex) })
	w.running.Go(func() { w.countInV2(counting) })
	c.t.Cleanup(w.running.Wait)
	return w
}

func (w *watchers) watchV3(ctx context.Context, client *clientv3.Client) {
	for ctx.Err() == nil {
		listed, err := client.Get(ctx, registerPrefix, clientv3.WithPrefix())
		if err != nil {
			continue
		}
		versions := map[string]int64{}
		for _, kv := range listed.Kvs {
			versions[string(kv.Key)] = kv.Version
		}
		w.revision.Store(listed.Header.Revision)
		for response := range client.Watch(ctx, registerPrefix, clientv3.WithPrefix(), clientv3.WithRev(listed.Header.Revision+1)) {
			if response.CompactRevision != 0 {
				w.c.totals.add("v3 watches ended by a compaction", 1)
			} else if response.Err() != nil && ctx.Err() == nil {
				w.c.t.Errorf("a v3 watch ends with %v", response.Err())
			}
			for _, event := range response.Events {
				kv, key := event.Kv, string(event.Kv.Key)
				if last := w.revision.Swap(kv.ModRevision); kv.ModRevision <= last || kv.Version != versions[key]+1 {
					w.c.t.Errorf("after version %d, at revision %d, a v3 watch gives %v", versions[key], last, kv)
				}
				versions[key] = kv.Version
				w.c.totals.add("v3 events", 1)
			}
		}
	}
}

// tryV2 asks the hosts in turn.
func (w *watchers) tryV2(ctx context.Context, turn int, method, target, form string) (reply harness.V2Reply, value int64, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, clientDeadline)
	defer cancel()
	reply, err := w.c.Hosts[turn%len(w.c.Hosts)].TryV2(ctx, method, target, form)
	value, notANumber := strconv.ParseInt(reply.Node.Value, 10, 64)
	if ok = err == nil && notANumber == nil; !ok {
		time.Sleep(clientPause)
	}
	return reply, value, ok
}

func (w *watchers) countInV2(ctx context.Context) {
	for turn := 0; ctx.Err() == nil; turn++ {
		_, value, ok := w.tryV2(ctx, turn, http.MethodGet, "/counter?quorum=true", "")
		if !ok {
			continue
		}
		if value < w.count.Load() {
			w.c.t.Errorf("the v2 counter went back from %d to %d", w.count.Load(), value)
		}
		if w.c.writing.TryRLock() {
			if _, next, ok := w.tryV2(ctx, turn, http.MethodPut, fmt.Sprint("/counter?prevValue=", value), fmt.Sprint("value=", value+1)); ok {
				w.count.Store(next)
			}
			w.c.writing.RUnlock()
		}
		time.Sleep(4 * clientPause)
	}
}

func (w *watchers) watchV2(ctx context.Context, index uint64) {
	for turn := 0; ctx.Err() == nil; turn++ {
		reply, value, ok := w.tryV2(ctx, turn, http.MethodGet, fmt.Sprint("/counter?wait=true&waitIndex=", index+1), "")
		switch last := w.watchedCount.Load(); {
		case reply.ErrorCode == v2EventCleared:
			if reply, value, ok = w.tryV2(ctx, turn, http.MethodGet, "/counter?quorum=true", ""); ok && value == last {
				w.c.t.Errorf("a v2 watch after index %d gets error 401, although it has missed nothing", index)
			}
			w.c.totals.add("v2 watches ended by a compaction", 1)
		case ok && (value != last+1 || reply.Node.ModifiedIndex <= index):
			w.c.t.Errorf("after %d, at index %d, a v2 watch gives %s", last, index, reply)
		case ok:
			w.c.totals.add("v2 events", 1)
		}
		if ok {
			index = reply.Node.ModifiedIndex
			w.watchedCount.Store(value)
		}
	}
}

// check waits until both watchers have seen all that is written by now.
func (w *watchers) check() {
	w.stopCounter()
	newest := w.c.Hosts[0].Get(registerPrefix, clientv3.WithLastRev()...).Kvs[0].ModRevision
	count := w.count.Load()
	harness.Eventually(w.c.t, "the watchers to catch up", func() error {
		if w.revision.Load() < newest || w.watchedCount.Load() < count {
			return fmt.Errorf("v3 is at revision %d of %d, and v2 at %d of %d", w.revision.Load(), newest, w.watchedCount.Load(), count)
		}
		return nil
	})
	w.stop()
	w.running.Wait()
}
