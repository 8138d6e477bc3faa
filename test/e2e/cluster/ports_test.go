package cluster

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

func TestATakenDefaultStatusPortIsAWarning(t *testing.T) {
	t.Parallel()
	h := harness.NewCluster(t, 1).Hosts[0]
	address := strings.TrimPrefix(h.StatusURL(), "http://")
	squatter, err := net.Listen("tcp", address)
	harness.Must(t, err)
	defer squatter.Close()
	h.Start().Put("key", "value")
	h.Admin("status").Expect(0, "healthy", "the status port "+address+" is not open", "in use")
}

func TestCalledAsEtcdItOpensOnlyThePortsThatItWasGiven(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1)
	h := c.Hosts[0]
	h.Argv = append([]string{harness.Link(t, "etcd")}, h.StockFlags(h)...)
	h.Start()
	c.AwaitHealthy()
	h.Admin("status").Expect(0, "healthy")
	for _, port := range []int{h.PeerPort + 1, h.PeerPort + 2} {
		if _, err := net.Dial("tcp", harness.Loopback(port)); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("port %d gives %v", port, err)
		}
	}

	h.Stop()
	h.Argv = append(h.Argv, "--listen-metrics-urls="+h.StatusURL())
	h.Start()
	c.AwaitHealthy()
	if code, _, err := harness.Fetch(h.StatusURL() + "/metrics"); code != http.StatusOK {
		t.Errorf("the metrics give %d, %v", code, err)
	}
}

func TestABlankHostCreatesNoClusterWhileRaftCountsOnIt(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	stock, blank := c.Hosts[0], c.Hosts[1]
	stock.Argv = append([]string{harness.StockEtcd(t)}, stock.StockFlags(c.Hosts...)...)
	stock.Start()
	harness.Eventually(t, "stock etcd to run", func() error {
		_, _, err := harness.Fetch(stock.PeerURL() + "/members")
		return err
	})
	blank.Peers = blank.Address()
	blank.Start().AwaitStatus("name the cause", func(s status.Status) bool { return strings.Contains(s.Reason, "sends Raft messages") })
	c.ExpectNoService(blank)
	harness.ExpectNoData(t, blank)

	stock.Kill()
	c.AwaitHealthy(blank)
}
