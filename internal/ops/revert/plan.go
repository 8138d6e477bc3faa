// Package revert puts one prefix of a live cluster back as it was, by ordinary writes.
package revert

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/compat/v2api"
)

// Effect is what a step does to its key.
type Effect string

// The effects.
const (
	Create Effect = "create"
	Change Effect = "change"
	Delete Effect = "delete"
)

func effectOf(existed, exists bool) Effect {
	switch {
	case !exists:
		return Create
	case existed:
		return Change
	}
	return Delete
}

// Step is the write to one key.
type Step struct {
	Key    string
	Effect Effect
	// Leased means that the key goes back to a lease that is still alive, or is taken from one.
	Leased bool

	// guards hold while the key is as the plan found it.
	guards []clientv3.Cmp
	ops    []clientv3.Op
}

// Skip is a key that stays as it is.
type Skip struct{ Key, Why string }

const leaseHasEnded = "its lease has ended"

// Plan is all that differs between the prefix as it was and as it is.
type Plan struct {
	// v3 may be applied in any order, and many in one transaction. v2 may not.
	v3, v2  []Step
	Skipped []Skip
	// Keys is how many there were under the prefix.
	Keys int
}

// Steps returns them all.
func (p Plan) Steps() []Step { return slices.Concat(p.v3, p.v2) }

// Scope is the keys that a plan is about.
type Scope struct {
	Prefix string
	// DropLeased skips every key that had a lease or a TTL.
	DropLeased bool
}

func isV2(key []byte) bool { return bytes.HasPrefix(key, []byte(v2api.Prefix)) }

func (s Scope) hasV2() bool {
	shorter := min(len(s.Prefix), len(v2api.Prefix))
	return s.Prefix[:shorter] == v2api.Prefix[:shorter]
}

// Needs reports whether a plan depends on a key. A v2 subtree depends on the rest of its tree.
func (s Scope) Needs(key []byte) bool {
	return bytes.HasPrefix(key, []byte(s.Prefix)) || s.hasV2() && isV2(key)
}

// compare makes the plan, with no I/O. then and now are the keys that it needs, in order. alive are the leases that are.
func (s Scope) compare(then, now []*mvccpb.KeyValue, alive map[int64]bool, clock time.Time) (p Plan, err error) {
	var v2Then, v2Now []*mvccpb.KeyValue
	for len(then)+len(now) > 0 {
		var was, is *mvccpb.KeyValue
		if len(now) == 0 || len(then) > 0 && bytes.Compare(then[0].Key, now[0].Key) <= 0 {
			was, then = then[0], then[1:]
		}
		if len(now) > 0 && (was == nil || bytes.Equal(was.Key, now[0].Key)) {
			is, now = now[0], now[1:]
		}
		if was != nil && bytes.HasPrefix(was.Key, []byte(s.Prefix)) {
			p.Keys++
		}
		switch {
		case isV2(was.GetKey()) || isV2(is.GetKey()):
			v2Then, v2Now = append(v2Then, was), append(v2Now, is)
		case was != nil && is != nil && was.Lease == is.Lease && bytes.Equal(was.Value, is.Value):
		case was.GetLease() != 0 && s.DropLeased:
			p.Skipped = append(p.Skipped, Skip{string(was.Key), "it had a lease"})
		case was.GetLease() != 0 && !alive[was.Lease]:
			p.Skipped = append(p.Skipped, Skip{string(was.Key), leaseHasEnded})
		default:
			p.v3 = append(p.v3, stepFor(was, is))
		}
	}
	return p, s.compareV2(&p, v2Then, v2Now, clock)
}

func stepFor(was, is *mvccpb.KeyValue) Step {
	step := Step{Effect: effectOf(was != nil, is != nil), Leased: was.GetLease() != is.GetLease()}
	if was == nil {
		step.Key = string(is.Key)
		step.ops = []clientv3.Op{clientv3.OpDelete(step.Key)}
	} else {
		step.Key = string(was.Key)
		step.ops = []clientv3.Op{clientv3.OpPut(step.Key, string(was.Value), clientv3.WithLease(clientv3.LeaseID(was.Lease)))}
	}
	step.guards = []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(step.Key), "=", is.GetModRevision())}
	return step
}

func (s Scope) compareV2(p *Plan, then, now []*mvccpb.KeyValue, clock time.Time) error {
	if s.DropLeased {
		clock = clock.AddDate(1000, 0, 0) // beyond any TTL
	}
	absent := func(kv *mvccpb.KeyValue) bool { return kv == nil }
	reversals, err := v2api.Revert(slices.DeleteFunc(then, absent), slices.DeleteFunc(now, absent), s.Prefix, clock)
	if err != nil {
		return fmt.Errorf("the v2 keys cannot be compared: %w", err)
	}
	for _, r := range reversals {
		if r.Obstacle != "" {
			p.Skipped = append(p.Skipped, Skip{r.Key, r.Obstacle})
		} else {
			p.v2 = append(p.v2, Step{Key: r.Key, Effect: effectOf(r.Existed, r.Exists), guards: r.Guards, ops: r.Ops})
		}
	}
	return nil
}
