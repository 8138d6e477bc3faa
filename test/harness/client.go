package harness

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

const requestTimeout = 5 * time.Second

// Client returns a client of the hosts, which is closed when the test ends.
func (c *Cluster) Client(hosts ...*Host) *clientv3.Client {
	c.t.Helper()
	config := c.ClientConfig(hosts...)
	if c.User != "" {
		config.DialTimeout = Patience // Logging in is part of connecting.
	}
	client, err := clientv3.New(config)
	Must(c.t, err)
	c.t.Cleanup(func() { _ = client.Close() })
	return client
}

// ClientConfig describes a quiet client that redials at once, so that its own
// backoff is not mistaken for an outage.
func (c *Cluster) ClientConfig(hosts ...*Host) clientv3.Config {
	c.t.Helper()
	const redial = 10 * time.Millisecond
	return clientv3.Config{
		Endpoints: strings.Split(join(c.orRunning(hosts), (*Host).ClientURL), ","),
		TLS:       c.TLS, Username: c.User, Password: c.Password,
		Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithNoProxy(), grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: redial, Multiplier: 1, MaxDelay: redial},
			MinConnectTimeout: requestTimeout,
		})},
	}
}

// Request is some work for a client.
type Request func(ctx context.Context, client *clientv3.Client) error

// Try makes one attempt at a request, over a new connection to this host alone.
func (h *Host) Try(timeout time.Duration, request Request) error {
	h.t.Helper()
	h.mustBeAlive()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	config := h.cluster.ClientConfig(h)
	config.Context = ctx
	client, err := clientv3.New(config)
	if err != nil {
		return err
	}
	defer client.Close()
	return request(ctx, client)
}

// Await waits until this host serves a request, which must be safe to repeat.
func (h *Host) Await(what string, request Request) {
	h.t.Helper()
	Eventually(h.t, fmt.Sprintf("%s to %s", h, what), func() error { return h.Try(requestTimeout, request) })
}

// Put writes a key through this host.
func (h *Host) Put(key, value string) {
	h.t.Helper()
	h.Await("put "+key, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Put(ctx, key, value)
		return err
	})
}

// Get returns the first answer that this host gives to a linearizable read.
func (h *Host) Get(key string, options ...clientv3.OpOption) *clientv3.GetResponse {
	h.t.Helper()
	var response *clientv3.GetResponse
	h.Await("get "+key, func(ctx context.Context, client *clientv3.Client) (err error) {
		response, err = client.Get(ctx, key, options...)
		return err
	})
	return response
}

// Members returns the membership as etcd itself has it.
func (h *Host) Members() *clientv3.MemberListResponse {
	h.t.Helper()
	var response *clientv3.MemberListResponse
	h.Await("list the members", func(ctx context.Context, client *clientv3.Client) (err error) {
		response, err = client.MemberList(ctx)
		return err
	})
	return response
}

// ExpectKey checks that a key has this value on each of the hosts.
func (c *Cluster) ExpectKey(key, value string, hosts ...*Host) {
	c.t.Helper()
	for _, h := range c.orRunning(hosts) {
		if found := h.Get(key).Kvs; len(found) != 1 || string(found[0].Value) != value {
			c.t.Fatalf("%s has %v for %q, want %q", h, found, key, value)
		}
	}
}

// ExpectNoService checks that the hosts stay unready and answer no linearizable
// read, for longer than it takes to found a cluster.
func (c *Cluster) ExpectNoService(hosts ...*Host) {
	c.t.Helper()
	hosts = c.orRunning(hosts)
	for _, h := range hosts {
		h.Status()
	}
	Throughout(c.t, 3*time.Second, "no service", func() error {
		for _, h := range hosts {
			if code := h.Probe("/readyz"); code != http.StatusServiceUnavailable && (code != 0 || !h.noStatusPort) {
				return fmt.Errorf("/readyz of %s gives %d", h, code)
			}
			if h.Try(200*time.Millisecond, Read) == nil {
				return fmt.Errorf("%s has served a read", h)
			}
		}
		return nil
	})
}

// Read is a linearizable read, and so a test of whether a host serves.
func Read(ctx context.Context, client *clientv3.Client) error {
	_, err := client.Get(ctx, "any")
	return err
}

// EnableAuth turns etcd's auth on. Clients made from now on log in as root.
func (c *Cluster) EnableAuth() {
	c.t.Helper()
	const user, password = "root", "only the test knows"
	client := c.Client()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	_, err := client.UserAdd(ctx, user, password)
	Must(c.t, err)
	_, err = client.UserGrantRole(ctx, user, "root")
	Must(c.t, err)
	_, err = client.AuthEnable(ctx)
	Must(c.t, err)
	Must(c.t, client.Close())
	c.User, c.Password = user, password
}
