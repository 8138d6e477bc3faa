package cluster

import (
	"os"
	"strconv"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestDevRunsThreeMembersAndKeepsItsDirectory(t *testing.T) {
	t.Parallel()
	port, dir := harness.Ports(t, 3), t.TempDir()
	endpoints := []string{harness.Loopback(port), harness.Loopback(port + 10), harness.Loopback(port + 20)}
	start := func() *harness.Process {
		dev := harness.Spawn(t, "dev", harness.Command(harness.Binary(t), "dev", "--dir", dir, "--client-port", strconv.Itoa(port)))
		for _, text := range append(endpoints, "etcdctl") {
			dev.AwaitLog(text)
		}
		return dev
	}
	etcdctl := func(endpoint string, args ...string) harness.Result {
		return harness.Run(t, append([]string{"etcdctl", "--command-timeout=60s", "--endpoints", endpoint}, args...)...)
	}

	dev := start()
	etcdctl(endpoints[0], "put", "greeting", "hello").Expect(0, "OK")
	etcdctl(endpoints[1], "member", "list").Expect(0, endpoints[0])
	members := dev.Descendants()
	dev.Signal(os.Interrupt)
	dev.Wait().Expect(0)
	harness.AwaitGone(t, members...)

	start()
	for _, endpoint := range endpoints {
		etcdctl(endpoint, "get", "greeting").Expect(0, "hello")
	}
}
