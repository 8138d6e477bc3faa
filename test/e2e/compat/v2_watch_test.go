package compat

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

func v2Watch(path string, index uint64) string {
	return fmt.Sprint(path, "?wait=true&recursive=true&waitIndex=", index)
}

// expectV2WatchGoesOn checks that a watch of a directory waits, and then gets the next event.
func expectV2WatchGoesOn(t *testing.T, h *harness.Host, dir string, index uint64) {
	t.Helper()
	finish, err := h.BeginV2(t.Context(), "GET", v2Watch(dir, index), "")
	harness.Must(t, err)
	written := h.V2("PUT", dir+"/next", "value=new")
	event, err := finish()
	harness.Must(t, err)
	if event.Node.ModifiedIndex != written.Index {
		t.Fatalf("the watcher of %s from %d got %s, not %s", dir, index, event, written)
	}
}

// compactToIndex relies on an index being a revision, as it is until an import.
func compactToIndex(h *harness.Host, index uint64) {
	h.Await("compact", func(ctx context.Context, client *clientv3.Client) error {
		if _, err := client.Compact(ctx, int64(index)); !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}
		return nil
	})
}

// contiv/netplugin#1140: watchers go deaf on error 401, and a quiet one asks for a very old index.
func TestV2WatchIsRefusedOnlyIfItsEventIsGone(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, harness.EnableV2)
	h := c.Hosts[0]
	for _, dir := range []string{"/quiet", "/idle", "/overwritten", "/emptied", "/removed", "/late"} {
		h.V2("PUT", dir+"/key", "value=old")
	}
	since := h.V2("GET", "/", "").Index + 1
	h.V2("PUT", "/overwritten/key", "value=new")
	h.V2("DELETE", "/emptied/key", "")
	h.V2("DELETE", "/removed?recursive=true", "")
	var writers sync.WaitGroup
	for i := range 10 {
		writers.Go(func() {
			for range 300 {
				if reply, err := h.TryV2(t.Context(), "PUT", fmt.Sprint("/service/", i), "ttl=600&value=up"); err != nil || reply.ErrorCode != 0 {
					t.Errorf("a heartbeat got %s: %v", reply, err)
					return
				}
			}
		})
	}
	writers.Wait()
	compactToIndex(h, h.V2("GET", "/", "").Index)
	kept := []harness.V2Reply{h.V2("PUT", "/late/key", "value=new"), h.V2("DELETE", "/late/key", "")}

	interrupted, err := h.BeginV2(t.Context(), "GET", v2Watch("/quiet", since), "")
	harness.Must(t, err)
	h.Stop().Start()
	if reply, err := interrupted(); err != nil || reply.Status != 200 || reply.Body != "" {
		t.Errorf("a stop should end a watch with an empty 200, not %s: %v", reply, err)
	}
	c.AwaitHealthy()

	for _, dir := range []string{"/overwritten", "/emptied", "/removed"} {
		h.ExpectV2(401, "GET", v2Watch(dir, since), "")
	}
	next := since
	for _, want := range kept {
		if got := h.V2("GET", v2Watch("/late", next), ""); got.Body != want.Body {
			t.Fatalf("want the event %s, got %s", want, got)
		}
		next = want.Index + 1
	}
	expectV2WatchGoesOn(t, h, "/quiet", since)
	expectV2WatchGoesOn(t, h, "/idle/unborn", since)
}

// lockRace has contenders take, renew and release one lock, and follows it as a watcher.
type lockRace struct {
	t     *testing.T
	hosts []*harness.Host
	// followed is the index of the last event that the watcher has seen.
	followed atomic.Uint64

	mu           sync.Mutex
	acknowledged []harness.V2Reply
	events       []harness.V2Reply
}

func (r *lockRace) note(list *[]harness.V2Reply, reply harness.V2Reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, reply)
}

// contend leaves the lock to expire whenever it does not know how a request ended.
func (r *lockRace) contend(ctx context.Context, name string, random *rand.Rand) {
	try := func(method, query, form string) bool {
		reply, err := harness.Pick(random, r.hosts).TryV2(ctx, method, "/lock?"+query, form)
		if err != nil || reply.ErrorCode != 0 {
			return false
		}
		r.note(&r.acknowledged, reply)
		return true
	}
	for turn := 0; ctx.Err() == nil; turn++ {
		id := fmt.Sprint(name, turn)
		if try("PUT", "prevExist=false", "ttl=1&value="+id) && try("PUT", "prevExist=true&prevValue="+id, "ttl=1&value="+id) {
			try("DELETE", "prevValue="+id, "")
		}
		harness.Pause(random, 20*time.Millisecond)
	}
}

func (r *lockRace) follow(ctx context.Context, random *rand.Rand) {
	for ctx.Err() == nil {
		event, err := harness.Pick(random, r.hosts).TryV2(ctx, "GET", v2Watch("/lock", r.followed.Load()+1), "")
		if event.ErrorCode == 401 {
			r.t.Errorf("after index %d the watcher got %s", r.followed.Load(), event)
			return
		}
		if err == nil && event.Action != "" {
			r.note(&r.events, event)
			r.followed.Store(event.Node.ModifiedIndex)
		}
	}
}

func (r *lockRace) awaitEvents(more uint64) {
	goal := r.followed.Load() + more
	harness.Eventually(r.t, "the lock to change hands", func() error {
		if at := r.followed.Load(); at < goal && !r.t.Failed() {
			return fmt.Errorf("the watcher is at %d of %d", at, goal)
		}
		return nil
	})
}

// verify checks that each event replaces what the one before it left, so that
// none is missing and nobody took the lock from its holder.
func (r *lockRace) verify() {
	var held harness.V2Node
	for _, e := range r.events {
		if e.PrevNode.Value != held.Value || e.PrevNode.ModifiedIndex != held.ModifiedIndex ||
			(e.Action == "create") != (held.Value == "") || e.Action == "compareAndSwap" && e.Node.Value != held.Value {
			r.t.Fatalf("the lock was %+v, and then came %s", held, e)
		}
		if held = e.Node; held.Value == "" {
			held = harness.V2Node{}
		}
	}
	for _, a := range r.acknowledged {
		if !slices.ContainsFunc(r.events, func(e harness.V2Reply) bool {
			return e.Node.ModifiedIndex == a.Index && e.Action == a.Action && e.Node.Value == a.Node.Value && e.PrevNode.Value == a.PrevNode.Value
		}) {
			r.t.Fatalf("the watcher never saw %s", a)
		}
	}
}

func TestV2LockAndWatcherOutlastKillsAndCompactions(t *testing.T) {
	t.Parallel()
	harness.ForEachSeed(t, func(t *testing.T, random *rand.Rand) {
		c := harness.StartCluster(t, 3, harness.EnableV2)
		r := &lockRace{t: t, hosts: c.Hosts}
		r.followed.Store(c.Hosts[0].V2("PUT", "/begin", "").Index)
		own := func() *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }

		var contenders, watcher sync.WaitGroup
		defer watcher.Wait()
		defer contenders.Wait()
		watching, stopWatching := context.WithCancel(t.Context())
		defer stopWatching()
		contending, stopContending := context.WithCancel(watching)
		defer stopContending()
		for _, name := range []string{"a", "b", "c", "d"} {
			random := own()
			contenders.Go(func() { r.contend(contending, name, random) })
		}
		watcherRandom := own()
		watcher.Go(func() { r.follow(watching, watcherRandom) })

		for round := range 3 {
			victim := harness.Pick(random, c.Hosts)
			if round%2 == 0 {
				victim = c.Leader()
			}
			r.awaitEvents(30)
			victim.Kill()
			r.awaitEvents(30)
			// No store could deliver an event that is compacted before the watcher has asked for it.
			compactToIndex(harness.Pick(random, c.Running()), r.followed.Load())
			victim.Start()
			c.AwaitHealthy()
		}

		stopContending()
		contenders.Wait()
		harness.Eventually(t, "the watcher to catch up", func() error {
			if at, last := r.followed.Load(), c.Hosts[0].V2("GET", "/?quorum=true", "").Index; at < last && !t.Failed() {
				return fmt.Errorf("it is at %d of %d", at, last)
			}
			return nil
		})
		stopWatching()
		watcher.Wait()
		r.verify()
		t.Logf("%d events, %d of them acknowledged", len(r.events), len(r.acknowledged))
	})
}
