package cluster

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// k3s-io/k3s#5991
func TestAddressesChange(t *testing.T) {
	t.Parallel()
	changes := map[string]func(*harness.Cluster){
		"one": func(c *harness.Cluster) { c.Hosts[2].Stop().Move() },
		"all": func(c *harness.Cluster) {
			c.Kill()
			for _, h := range c.Hosts {
				h.Move()
			}
		},
		"two swap": func(c *harness.Cluster) {
			a, b := c.Hosts[0], c.Hosts[1]
			c.Stop(a, b)
			a.ClientPort, b.ClientPort = b.ClientPort, a.ClientPort
			a.PeerPort, b.PeerPort = b.PeerPort, a.PeerPort
		},
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.WithAndWithoutAuth(t, func(t *testing.T, c *harness.Cluster) {
				before := c.AwaitHealthy()
				writer := c.StartWriter()
				change(c)
				writer.Stop()
				c.SetPeers(c.Hosts...)
				c.Start()

				harness.ExpectSameMembers(t, before, c.AwaitHealthy())
				awaitRecordedURLs(t, c, before)
				writer.Verify()
			})
		})
	}
}

// awaitRecordedURLs waits until etcd's own membership, which clients sync their
// endpoints from, has every host where it now is.
func awaitRecordedURLs(t *testing.T, c *harness.Cluster, identity harness.Identity) {
	t.Helper()
	want := map[string]string{}
	for h, id := range identity.Voters {
		want[id] = h.PeerURL() + " " + h.ClientURL()
	}
	harness.Eventually(t, "etcd to record the new URLs", func() error {
		got := map[string]string{}
		for _, m := range c.Hosts[0].Members().Members {
			got[strconv.FormatUint(m.GetID(), 16)] = strings.Join(slices.Concat(m.GetPeerURLs(), m.GetClientURLs()), " ")
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("it has %v, want %v", got, want)
		}
		return nil
	})
}

func TestHostsGoByIPv6AddressesAndByNames(t *testing.T) {
	t.Parallel()
	for _, address := range []string{"::1", "localhost"} {
		t.Run(address, func(t *testing.T) {
			t.Parallel()
			if address == "::1" {
				listener, err := net.Listen("tcp", "[::1]:0")
				if err != nil {
					t.Skipf("this machine has no ::1: %v", err)
				}
				harness.Must(t, listener.Close())
			}
			c := harness.NewCluster(t, 3)
			for _, h := range c.Hosts {
				h.IP = address
			}
			c.SetPeers(c.Hosts...)
			c.Start()
			before := c.AwaitHealthy()
			c.Hosts[0].Put("key", "value")

			wiped := c.Hosts[1].Kill().Wipe().Start()
			harness.ExpectRenewed(t, before, c.AwaitHealthy(), wiped)
			c.ExpectKey("key", "value")
		})
	}
}
