package compat

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

// awaitKeyThrough waits until a new connection to the gateway at address reads the key.
func awaitKeyThrough(t *testing.T, c *harness.Cluster, address, key string) {
	t.Helper()
	harness.Eventually(t, "a read through the gateway", func() error {
		config := c.ClientConfig()
		config.Endpoints = []string{address}
		client, err := clientv3.New(config)
		if err != nil {
			return err
		}
		defer func() { _ = client.Close() }()
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		response, err := client.Get(ctx, key)
		if err == nil && response.Count != 1 {
			t.Fatalf("the gateway leads to a cluster without the key %s", key)
		}
		return err
	})
}

func TestGatewayOutlivesItsSeedAndShunsAStray(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	seed := c.Hosts[0]
	seed.Put("ours", "yes")
	address, dir := harness.Loopback(harness.Ports(t, 1)), t.TempDir()
	start := func() *harness.Process {
		return harness.Spawn(t, "gateway", harness.Command(harness.Binary(t), "gateway", "--peers", seed.Address(), "--listen", address, "--data-dir", dir))
	}
	gateway := start()
	awaitKeyThrough(t, c, address, "ours")

	seed.Kill()
	awaitKeyThrough(t, c, address, "ours")
	gateway.Signal(syscall.SIGTERM)
	gateway.Wait().Expect(0)
	gateway = start()
	awaitKeyThrough(t, c, address, "ours")

	// Frozen, the others cannot call the blank host back into their cluster.
	c.Hosts[1].Freeze()
	c.Hosts[2].Freeze()
	seed.Peers, seed.Flags = seed.Address(), []string{"--cluster=stray"}
	seed.Wipe().Start()
	gateway.AwaitLog("hosts of another cluster get no clients")
	c.Hosts[1].Thaw()
	c.Hosts[2].Thaw()
	for range 6 {
		awaitKeyThrough(t, c, address, "ours")
	}
}

func TestProxyModeFollowsStockEtcdThroughItsAdoption(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1)
	h := c.Hosts[0]
	h.Argv = append([]string{harness.StockEtcd(t)}, h.StockFlags(h)...)
	h.Start().Put("ours", "yes")

	address := harness.Loopback(harness.Ports(t, 1))
	cmd := harness.Command(harness.Link(t, "etcd"))
	cmd.Dir = t.TempDir()
	cmd.Env = append(cmd.Env, "ETCD_PROXY=on", "ETCD_LISTEN_CLIENT_URLS=http://"+address, "ETCD_INITIAL_CLUSTER=a="+h.PeerURL())
	proxy := harness.Spawn(t, "proxy", cmd)
	awaitKeyThrough(t, c, address, "ours")

	h.Kill()
	h.Argv[0] = harness.Link(t, "etcd")
	h.Start()
	c.AwaitHealthy()
	awaitKeyThrough(t, c, address, "ours")
	proxy.Signal(syscall.SIGTERM)
	proxy.Wait().Expect(0)
	_, err := os.Stat(filepath.Join(cmd.Dir, "default.etcd", "gateway.json"))
	harness.Must(t, err)
}

func TestGatewayServesWithoutItsDirectory(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1)
	c.Hosts[0].Put("ours", "yes")
	address, notADir := harness.Loopback(harness.Ports(t, 1)), harness.WriteFile(t, filepath.Join(t.TempDir(), "file"), "")
	gateway := harness.Spawn(t, "gateway", harness.Command(harness.Binary(t), "gateway",
		"--peers", c.Hosts[0].Address(), "--listen", address, "--data-dir", notADir, "--cluster", "default"))
	gateway.AwaitLog("cannot be remembered")
	awaitKeyThrough(t, c, address, "ours")
}

func TestGatewayRefusesBadOptions(t *testing.T) {
	t.Parallel()
	address := harness.Loopback(harness.Ports(t, 1))
	harness.Run(t, "gateway", "--listen", address).Expect(2, "--peers")
	harness.Run(t, "gateway", "--peers", address).Expect(2, "--listen is missing")
	harness.Run(t, "gateway", "--peers", address, "--listen", "2379").Expect(2, "host:port")
	harness.Run(t, "run", "--proxy=on").Expect(2, "autoetcd gateway")

	etcd, dir := harness.Link(t, "etcd"), "--data-dir="+t.TempDir()
	harness.Exec(t, etcd, dir, "--proxy=readonly").Expect(2, "read-only")
	harness.Exec(t, etcd, dir, "--proxy=on").Expect(2, "ETCD_INITIAL_CLUSTER")
	harness.Exec(t, etcd, dir, "--proxy=on", "--initial-cluster=a=http://"+address, "--auto-tls").Expect(2, "passes TLS through")
}
