package harness

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// batchSize is how many keys PutBatch writes.
const batchSize = 100

// PutBatch writes a hundred keys under a prefix, each at a revision of its own.
func (h *Host) PutBatch(prefix string) {
	h.t.Helper()
	var written [batchSize]bool
	// All go at once, so that a slow disk syncs them together.
	h.Await("put the keys of "+prefix, func(ctx context.Context, client *clientv3.Client) error {
		var puts sync.WaitGroup
		var failures [batchSize]error
		for i := range batchSize {
			if !written[i] {
				puts.Go(func() {
					_, failures[i] = client.Put(ctx, fmt.Sprint(prefix, i), "value")
					written[i] = failures[i] == nil
				})
			}
		}
		puts.Wait()
		return cmp.Or(failures[:]...)
	})
}

// ExpectBatch checks that each of the hosts serves all that PutBatch wrote.
func (c *Cluster) ExpectBatch(prefix string, hosts ...*Host) {
	c.t.Helper()
	for _, h := range c.orRunning(hosts) {
		if found := h.Get(prefix, clientv3.WithPrefix(), clientv3.WithCountOnly()).Count; found != batchSize {
			c.t.Fatalf("%s has %d of the %d keys of %s", h, found, batchSize, prefix)
		}
	}
}

// ExpectBatchKept checks that the hosts' etcd keeps running with all that PutBatch
// wrote, for longer than it takes to found a cluster. It needs no quorum.
func (c *Cluster) ExpectBatchKept(prefix string, hosts ...*Host) {
	c.t.Helper()
	Throughout(c.t, 4*time.Second, "the keys of "+prefix, func() error {
		for _, h := range c.orRunning(hosts) {
			err := h.Try(requestTimeout, func(ctx context.Context, client *clientv3.Client) error {
				found, err := client.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCountOnly(), clientv3.WithSerializable())
				if err == nil && found.Count != batchSize {
					return fmt.Errorf("it has %d of %d", found.Count, batchSize)
				}
				return err
			})
			if err != nil {
				return fmt.Errorf("%s: %w", h, err)
			}
		}
		return nil
	})
}
