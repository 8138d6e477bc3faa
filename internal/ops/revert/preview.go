package revert

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/autoetcd/autoetcd/internal/compat/v2api"
)

const (
	// requestTimeout is above etcd's own, whose error says more.
	requestTimeout = 30 * time.Second
	pageKeys       = 2000
	inFlight       = 8
)

// Preview compares the keys that the scope needs, as they were and in order, with the cluster's. It changes nothing.
func (s Scope) Preview(ctx context.Context, client *clientv3.Client, then []*mvccpb.KeyValue) (Plan, error) {
	prefix := s.Prefix
	if strings.HasPrefix(prefix, v2api.Prefix) {
		prefix = v2api.Prefix
	}
	now, err := readPrefix(ctx, client, prefix)
	if err != nil {
		return Plan{}, fmt.Errorf("cannot read the prefix from the cluster: %w", err)
	}
	alive, err := aliveLeases(ctx, client, then)
	if err != nil {
		return Plan{}, fmt.Errorf("cannot ask the cluster for its leases: %w", err)
	}
	return s.compare(then, now, alive, time.Now())
}

// readPrefix need not read at one revision, since each key is guarded by its own.
func readPrefix(ctx context.Context, kv clientv3.KV, prefix string) (all []*mvccpb.KeyValue, err error) {
	end, limit := clientv3.GetPrefixRangeEnd(prefix), int64(pageKeys)
	for from := prefix; ; {
		asking, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := kv.Get(asking, from, clientv3.WithRange(end), clientv3.WithLimit(limit))
		cancel()
		switch {
		case status.Code(err) == codes.ResourceExhausted && limit > 1:
			limit /= 2 // the page does not fit in the member's memory
		case err != nil:
			return nil, err
		case !page.More:
			return append(all, page.Kvs...), nil
		default:
			all = append(all, page.Kvs...)
			from = string(all[len(all)-1].Key) + "\x00"
		}
	}
}

func aliveLeases(ctx context.Context, leases clientv3.Lease, kvs []*mvccpb.KeyValue) (map[int64]bool, error) {
	var mu sync.Mutex
	asked, alive := map[int64]bool{0: true}, map[int64]bool{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for _, kv := range kvs {
		if asked[kv.Lease] {
			continue
		}
		asked[kv.Lease] = true
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			lease, err := leases.TimeToLive(ctx, clientv3.LeaseID(kv.Lease))
			mu.Lock()
			defer mu.Unlock()
			alive[kv.Lease] = err == nil && lease.TTL >= 0
			return err
		})
	}
	return alive, group.Wait()
}
