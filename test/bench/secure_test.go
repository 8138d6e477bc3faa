//go:build bench

package bench

import (
	"context"
	"crypto/x509"
	"fmt"
	"strings"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/autoetcd/autoetcd/test/harness"
)

func (s side) startSecureCluster(t *testing.T) *harness.Cluster {
	t.Helper()
	c := harness.NewCluster(t, 3)
	s.startSecurely(t, c)
	return c
}

// startSecurely has mutual TLS on both ports, with the same flags for every side. It
// returns the one certificate that all present and trust.
func (s side) startSecurely(t *testing.T, c *harness.Cluster) transport.TLSInfo {
	t.Helper()
	names := append(strings.Split(harness.List(c.Hosts...), ","), "127.0.0.1:0") // connections come from the last
	own, err := transport.SelfCert(zap.NewNop(), t.TempDir(), names, 1, x509.ExtKeyUsageClientAuth)
	harness.Must(t, err)
	c.TLS = harness.ClientTLS(t, own.CertFile, own.KeyFile, own.CertFile)
	for _, h := range c.Hosts {
		switch s {
		case stock:
			h.Argv = []string{harness.StockEtcd(t)}
		case tuned:
			h.Argv = []string{"env", "GOGC=400", harness.StockEtcd(t), fmt.Sprintf("--listen-client-http-urls=https://%s:%d", h.IP, h.PeerPort+1)}
		default:
			h.Argv = []string{harness.Binary(t), "run"}
		}
		for _, flag := range h.StockFlags(c.Hosts...) {
			h.Argv = append(h.Argv, strings.ReplaceAll(flag, "http://", "https://"))
		}
		for _, port := range []string{"--", "--peer-"} {
			h.Argv = append(h.Argv, port+"cert-file="+own.CertFile, port+"key-file="+own.KeyFile, port+"trusted-ca-file="+own.CertFile, port+"client-cert-auth")
		}
	}
	c.Start()
	s.awaitWhole(c)
	return own
}

const (
	watchers = 1000
	// watchConnections is a multiple of three, so that each member has its share.
	watchConnections = 12
)

// fanOut counts a put as done when every watcher has its event.
var fanOut = alternated(1, func(t *testing.T, s side) (*harness.Cluster, call) {
	c := s.startSecureCluster(t)
	var clients []*clientv3.Client
	for i := range watchConnections {
		clients = append(clients, defaultClient(t, c.TLS, c.Hosts[i%len(c.Hosts)]))
	}
	var watches []clientv3.WatchChan
	for i := range watchers {
		watch := clients[i%len(clients)].Watch(t.Context(), key(1), clientv3.WithCreatedNotify())
		<-watch
		watches = append(watches, watch)
	}
	client := defaultClient(t, c.TLS, c.Hosts...)
	return c, func(ctx context.Context, key string) (uint64, error) {
		member, err := put(ctx, client, key)
		if err != nil {
			return 0, err
		}
		for _, watch := range watches {
			select {
			case response := <-watch:
				if len(response.Events) != 1 {
					return 0, fmt.Errorf("a watcher got %d events for one put", len(response.Events))
				}
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		}
		return member, nil
	}
})
