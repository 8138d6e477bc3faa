package harness

import (
	"context"
	"fmt"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

// Tenant is a client that holds all that upkeep must not end: a quiet watch, a
// lock and an election with a waiter each, their leases, and its login.
type Tenant struct {
	t       testing.TB
	name    string
	client  *clientv3.Client
	events  clientv3.WatchChan
	holder  *concurrency.Session
	waiters chan error
}

// StartTenant returns once its waiters wait. It uses clientv3's defaults.
func (c *Cluster) StartTenant(name string, endpoints ...string) *Tenant {
	t := c.t
	t.Helper()
	config := c.ClientConfig()
	config.Endpoints, config.DialTimeout, config.DialOptions = endpoints, Patience, config.DialOptions[:1]
	client, err := clientv3.New(config)
	Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	tenant := &Tenant{t: t, name: "/" + name, client: client, waiters: make(chan error, 2)}
	tenant.events = client.Watch(t.Context(), tenant.name+"/quiet", clientv3.WithCreatedNotify())
	<-tenant.events

	session := func() *concurrency.Session {
		s, err := concurrency.NewSession(client, concurrency.WithTTL(20), concurrency.WithContext(t.Context()))
		Must(t, err)
		return s
	}
	claims := func(s *concurrency.Session) []func(context.Context) error {
		return []func(context.Context) error{
			concurrency.NewMutex(s, tenant.name+"/claim/lock").Lock,
			func(ctx context.Context) error {
				return concurrency.NewElection(s, tenant.name+"/claim/election").Campaign(ctx, name)
			},
		}
	}
	tenant.holder = session()
	for _, claim := range claims(tenant.holder) {
		Must(t, claim(t.Context()))
	}
	for _, claim := range claims(session()) {
		go func() { tenant.waiters <- claim(t.Context()) }()
	}
	Eventually(t, name+"'s waiters to queue", tenant.hasClaims)
	return tenant
}

func (n *Tenant) hasClaims() error {
	ctx, cancel := context.WithTimeout(n.t.Context(), requestTimeout)
	defer cancel()
	claims, err := n.client.Get(ctx, n.name+"/claim/", clientv3.WithPrefix())
	if err == nil && claims.Count != 4 {
		return fmt.Errorf("%d of its 4 claims stand", claims.Count)
	}
	return err
}

// Verify checks that it still has all of it: the watch gives the next event, and the waiters get their turn only now.
func (n *Tenant) Verify() {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), Patience)
	defer cancel()
	Eventually(n.t, n.name+"'s claims", n.hasClaims)
	if len(n.waiters) > 0 {
		n.t.Fatalf("a waiter of %s has ended early, with %v", n.name, <-n.waiters)
	}
	_, err := n.client.Put(ctx, n.name+"/quiet", "no more")
	Must(n.t, err)
	Must(n.t, n.holder.Close())
	for events, pending := n.events, 3; pending > 0; pending-- {
		select {
		case response := <-events:
			if events = nil; len(response.Events) != 1 {
				n.t.Fatalf("the watch of %s gave %v (%v)", n.name, response.Events, response.Err())
			}
		case err := <-n.waiters:
			Must(n.t, err)
		case <-ctx.Done():
			n.t.Fatalf("%s still waits for %d of its event and its two turns", n.name, pending)
		}
	}
}
