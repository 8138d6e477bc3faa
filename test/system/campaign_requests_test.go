//go:build system && linux

package system

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// requestKind is a command of the operator's.
type requestKind struct {
	name string
	// ask gives the cluster a reason for it, and runs it up to its question.
	ask func(*campaign) request
}

var requests = []requestKind{{"recover", (*campaign).askToRecover}, {"restore", (*campaign).askToRestore}}

// request is a command that waits at its question.
type request struct {
	*harness.Question
	asked *harness.Host
	// off, if set, is a voter that returns only after the command has ended.
	off *harness.Host
	// expendable, if set, is the only host whose disk a fault may destroy.
	expendable *harness.Host
	// checkData, if set, checks the keys and reports whether they are those that the request promised.
	checkData func() (tookEffect bool)
}

var noFault = fault{"none", false, func(*campaign, *harness.Host) func() { return func() {} }}

// strikeRequest injects a fault at a request's question or soon after the answer, and checks the outcome.
func (c *campaign) strikeRequest(kind requestKind, fault fault) {
	before, victim := c.AwaitHealthy(), c.pickVictim()
	o := kind.ask(c)
	if c.IntN(3) == 0 || victim == o.off {
		victim = o.asked
	}
	if fault.destroys && o.expendable != nil {
		victim = o.expendable
	}
	var end func()
	if c.IntN(4) == 0 {
		end = c.inject(fault, victim, "the question of "+kind.name)
		o.Confirm()
	} else {
		o.Confirm()
		c.linger(pickOf(c, 300*time.Millisecond, 1500*time.Millisecond))
		end = c.inject(fault, victim, kind.name)
	}
	c.linger(3 * time.Second)
	end()
	result := o.Wait()
	c.logf("%s, asked at %s, exits with %d: request %s", kind.name, o.asked.Name, result.Code, result.RequestID())
	c.totals.add(fmt.Sprint(kind.name, " exits with ", result.Code), 1)
	c.readStatuses()
	if o.off != nil && !slices.Contains(c.Running(), o.off) {
		o.off.Start()
	}
	after := c.settle(doubts{damage: fault.name == damagedFiles, fork: o.off != nil})

	// A later generation may have replaced the request's before any status was read.
	tookEffect, inSight := c.served[result.RequestID()], after.Generation <= before.Generation+1
	if o.checkData != nil {
		changed := o.checkData()
		if changed != tookEffect && (tookEffect || inSight) {
			c.t.Fatalf("the keys say that the request took effect: %t; status says: %t\n%s", changed, tookEffect, result.Output)
		}
		tookEffect, inSight = changed, true
	}
	switch {
	case result.Code == harness.Refused && !tookEffect:
		c.refused[result.RequestID()] = true
	case result.Code == harness.Done && (tookEffect || !inSight):
		c.done[kind.name] = true
	case result.Code == harness.Unknown && result.RequestID() != "":
	default:
		c.t.Fatalf("%s exited with status %d; its request took effect: %t\n%s", kind.name, result.Code, tookEffect, result.Output)
	}
}

// expectEachRequestDone repeats, with no fault, each kind of request that faults have so far kept from being done.
func (c *campaign) expectEachRequestDone() {
	for _, kind := range requests {
		if !c.done[kind.name] {
			c.strikeRequest(kind, noFault)
		}
		if !c.done[kind.name] {
			c.t.Fatalf("%s is not done, even with no fault", kind.name)
		}
	}
}

// askToRecover loses a majority, of which one host stays off, so that nothing is rebuilt automatically.
// The survivors have every acknowledged write, so whatever the outcome the usual checks hold.
func (c *campaign) askToRecover() request {
	lost := c.lose(len(c.Hosts)/2 + 1)
	off := pickOf(c, lost...)
	wiped := slices.DeleteFunc(lost, func(h *harness.Host) bool { return h == off })
	c.Wipe(wiped...)
	c.Start(wiped...)
	for _, h := range c.Running() {
		h.AwaitState(status.NoQuorum, off)
	}
	asked := pickOf(c, c.Running()...)
	return request{Question: asked.Ask("recover"), asked: asked, off: off, expendable: wiped[0]}
}

// askToRestore goes back to a point after which the usual clients only read, so that their checks
// need no exception. A writer of its own goes on, and only its writes may be dropped.
func (c *campaign) askToRestore() request {
	c.writing.Lock()
	release := c.writer.Hold()
	for _, h := range c.Hosts {
		h.Put("/flush", h.Name) // A write that timed out on this host is behind us now.
	}
	asked, source := pickOf(c, c.Hosts...), []string{"--backup", c.backup, "--to-revision", fmt.Sprint(c.AwaitBackup())}
	if c.IntN(2) == 0 {
		source = []string{"--backup", filepath.Join(c.t.TempDir(), "snapshot.db")}
		asked.Get("any")
		harness.Run(c.t, "etcdctl", "--endpoints", asked.ClientURL(), "snapshot", "save", source[1]).Expect(0)
	}
	promised := everyKey(asked)
	later := c.StartWriter()

	return request{Question: asked.Ask(append([]string{"restore"}, source...)...), asked: asked, checkData: func() bool {
		defer c.writing.Unlock()
		defer release()
		later.AwaitProgress()
		later.Stop()
		return c.expectKeys(promised, later)
	}}
}

// storedKey is all that a client can see of a key.
type storedKey struct {
	value                      string
	created, modified, version int64
}

func everyKey(h *harness.Host) map[string]storedKey {
	keys := map[string]storedKey{}
	for _, kv := range h.Get("", clientv3.WithPrefix()).Kvs {
		keys[string(kv.Key)] = storedKey{string(kv.Value), kv.CreateRevision, kv.ModRevision, kv.Version}
	}
	return keys
}

// expectKeys checks that each host has exactly the promised keys, and the later writer's.
// Of those it has either all, or all from the first of some new generation on and no earlier one.
func (c *campaign) expectKeys(promised map[string]storedKey, later *harness.Writer) (rolledBack bool) {
	puts := later.Acknowledged()
	if !slices.IsSortedFunc(puts, func(a, b harness.Write) int { return int(a.Revision - b.Revision) }) {
		c.t.Fatalf("the revision went back among %v", puts)
	}
	var dropped int
	for i, h := range c.Hosts {
		keys := everyKey(h)
		if i == 0 {
			dropped = slices.IndexFunc(puts, func(put harness.Write) bool { return keys[put.Key].value != "" })
		}
		if dropped < 0 || dropped > 0 && puts[dropped].Revision-puts[dropped-1].Revision < harness.RevisionLeap/2 {
			c.t.Fatalf("%s lacks writes of the generation that serves; the first that it has is number %d of %v", h, dropped, puts)
		}
		for n, put := range puts {
			got, present := keys[put.Key]
			if present != (n >= dropped) || present && (got.value != put.Value || got.modified != put.Revision) {
				c.t.Fatalf("after a rollback of %d writes, %s has %+v for number %d, %+v", dropped, h, got, n, put)
			}
		}
		maps.DeleteFunc(keys, func(key string, _ storedKey) bool { return strings.HasPrefix(key, later.Prefix()) })
		for key, want := range promised {
			if keys[key] != want {
				c.t.Fatalf("%s has %.200v for %q, want %.200v", h, keys[key], key, want)
			}
		}
		if len(keys) != len(promised) {
			c.t.Fatalf("%s has %d keys, want %d", h, len(keys), len(promised))
		}
	}
	c.totals.add("writes that a restore was told to drop", dropped)
	return dropped > 0
}
