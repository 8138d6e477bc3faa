//go:build system && linux

package system

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	registerPrefix = "/registers/"
	registers      = 3
	clientPause    = 10 * time.Millisecond
	clientDeadline = time.Second
)

// operation is a read, a put or a compare-and-swap. No value is written twice.
type operation struct {
	key string
	// puts is empty for a read. A swap puts only if the key holds expects.
	puts    string
	swaps   bool
	expects string

	call, done time.Duration
	// An operation without an answer may take effect at any later time, or never.
	answered bool
	saw      string
	revision int64
}

func (op operation) reads() bool { return op.answered && (op.puts == "" || op.swaps) }

var registerModel = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		op := input.(operation)
		if op.reads() && op.saw != state {
			return false, state
		}
		if op.puts != "" && (!op.swaps || op.expects == state) {
			return true, op.puts
		}
		return true, state
	},
}

// history is what the clients asked and were told.
type history struct {
	c       *campaign
	began   time.Time
	stop    context.CancelFunc
	clients sync.WaitGroup

	mu         sync.Mutex
	operations []operation
}

// startHistory binds a client to each host, so that a deposed leader is still asked, and one to all of them.
func (c *campaign) startHistory() *history {
	ctx, stop := context.WithCancel(c.t.Context())
	h := &history{c: c, began: time.Now(), stop: stop}
	clients := []*clientv3.Client{c.Client()}
	for _, host := range c.Hosts {
		clients = append(clients, c.Client(host))
	}
	for id, client := range clients {
		random := rand.New(rand.NewPCG(c.Uint64(), 0))
		h.clients.Go(func() {
			known := map[string]string{}
			for i := 0; ctx.Err() == nil; i++ {
				op := operation{key: fmt.Sprint(registerPrefix, random.IntN(registers))}
				kind := random.IntN(4)
				writes := kind >= 2 && c.writing.TryRLock()
				if writes {
					op.puts, op.swaps, op.expects = fmt.Sprint(id, "-", i), kind == 3 && known[op.key] != "", known[op.key]
				}
				if op = h.perform(client, op, clientDeadline); op.reads() {
					known[op.key] = op.saw
				}
				if writes {
					c.writing.RUnlock()
				}
				time.Sleep(clientPause)
			}
		})
	}
	c.t.Cleanup(h.clients.Wait)
	return h
}

func (h *history) perform(client *clientv3.Client, op operation, deadline time.Duration) operation {
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	get, put := clientv3.OpGet(op.key), clientv3.OpPut(op.key, op.puts)
	request := get
	if op.swaps {
		request = clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.Value(op.key), "=", op.expects)}, []clientv3.Op{get, put}, []clientv3.Op{get})
	} else if op.puts != "" {
		request = put
	}
	op.call = time.Since(h.began)
	response, err := client.Do(ctx, request)
	op.done, op.answered = time.Since(h.began), err == nil

	found := response.Get()
	switch {
	case err != nil:
	case op.swaps:
		op.revision, found = response.Txn().Header.Revision, (*clientv3.GetResponse)(response.Txn().Responses[0].GetResponseRange())
	case op.puts != "":
		op.revision = response.Put().Header.Revision
	default:
		op.revision = found.Header.Revision
	}
	if found != nil && len(found.Kvs) > 0 {
		op.saw = string(found.Kvs[0].Value)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, op)
	return op
}

func (h *history) check() {
	h.stop()
	h.clients.Wait()
	for _, host := range h.c.Hosts {
		host.Await("read the registers", func(_ context.Context, client *clientv3.Client) error {
			for i := range registers {
				if op := (operation{key: fmt.Sprint(registerPrefix, i)}); !h.perform(client, op, clientDeadline).answered {
					return fmt.Errorf("%s is not read", op.key)
				}
			}
			return nil
		})
	}
	harness.Must(h.c.t, checkHistory(h.operations))
	answered := len(slices.DeleteFunc(slices.Clone(h.operations), func(op operation) bool { return !op.answered }))
	h.c.totals.add("operations answered", answered)
	h.c.totals.add("operations without an answer", len(h.operations)-answered)
}

func checkHistory(operations []operation) error {
	firstSeen := map[string]time.Duration{}
	for _, op := range operations {
		if op.reads() {
			firstSeen[op.saw] = min(op.done, cmp.Or(firstSeen[op.saw], math.MaxInt64))
		}
	}
	byKey := map[string][]porcupine.Operation{}
	for _, op := range operations {
		// An unanswered write that was read had happened by then. One that nobody read explains nothing.
		if seen, ok := firstSeen[op.puts]; !op.answered && (!ok || op.puts == "") {
			continue
		} else if !op.answered {
			op.done = max(op.call, seen)
		}
		byKey[op.key] = append(byKey[op.key], porcupine.Operation{Input: op, Call: int64(op.call), Return: int64(op.done)})
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		if result := porcupine.CheckOperationsTimeout(registerModel, byKey[key], harness.Patience); result != porcupine.Ok {
			return fmt.Errorf("the history of %s is not linearizable: %s", key, result)
		}
	}
	return checkRevisions(operations)
}

// checkRevisions finds an answer from before one that was already given, as from a second cluster.
func checkRevisions(operations []operation) error {
	answered := slices.DeleteFunc(slices.Clone(operations), func(op operation) bool { return !op.answered })
	byCall := slices.SortedFunc(slices.Values(answered), func(a, b operation) int { return cmp.Compare(a.call, b.call) })
	slices.SortFunc(answered, func(a, b operation) int { return cmp.Compare(a.done, b.done) })
	var highest operation
	for _, op := range byCall {
		for ; answered[0].done < op.call; answered = answered[1:] {
			if answered[0].revision > highest.revision {
				highest = answered[0]
			}
		}
		if op.revision < highest.revision {
			return fmt.Errorf("the revision went back: %+v came after %+v", op, highest)
		}
	}
	return nil
}

func TestTheHistoryCheckCanFail(t *testing.T) {
	put := func(at time.Duration, value string, answered bool) operation {
		return operation{puts: value, call: at, done: at + 1, answered: answered}
	}
	read := func(at time.Duration, value string) operation {
		return operation{saw: value, call: at, done: at + 1, answered: true}
	}
	for name, test := range map[string]struct {
		history []operation
		sound   bool
	}{
		"a late write":          {[]operation{put(0, "a", false), read(10, ""), read(20, "a")}, true},
		"a lost write":          {[]operation{put(0, "a", true), read(10, "")}, false},
		"a write applied twice": {[]operation{put(0, "a", false), read(10, "a"), put(20, "b", true), read(30, "a")}, false},
		"a second cluster":      {[]operation{{key: "a", done: 1, answered: true, revision: 9}, {key: "b", call: 2, done: 3, answered: true, revision: 8}}, false},
	} {
		if err := checkHistory(test.history); (err == nil) != test.sound {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
