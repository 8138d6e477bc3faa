//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

// resultsVariable names the file in which TestCutInNamespace leaves its figures.
const resultsVariable = "BENCH_CUT_RESULTS"

var cut = &experiment{run: runInNamespace}

// runInNamespace runs this program again in a user and a network namespace of
// its own, where it can make and cut links without root.
func runInNamespace(t *testing.T, _ [2]side) (results [2]figures) {
	const script = "ip link add probe type bridge && ip link add near type veth peer name far && nsenter --version"
	if out, err := harness.Command("unshare", "-Urn", "sh", "-c", script).CombinedOutput(); err != nil {
		fmt.Printf("the cut rows need user namespaces, unshare, nsenter and ip: %v: %s\n", err, out)
		t.SkipNow()
	}
	self, err := os.Executable()
	harness.Must(t, err)
	path := filepath.Join(t.TempDir(), "results.json")
	cmd := harness.Command("unshare", "-Urn", self, "-test.run=^TestCutInNamespace$", fmt.Sprint("-runs=", *runs))
	cmd.Env = append(cmd.Env, resultsVariable+"="+path, "AUTOETCD_TEST_BINARY="+harness.Binary(t))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	harness.Must(t, json.Unmarshal(text, &results))
	return results
}

func TestCutInNamespace(t *testing.T) {
	path := os.Getenv(resultsVariable)
	if path == "" {
		t.Skip("the cut rows of TestBench run this")
	}
	shell(t, "ip link set lo up")
	harness.Binary(t)
	harness.StockEtcd(t)
	text, err := json.Marshal(together(measureCut).run(t, besideStock))
	harness.Must(t, err)
	harness.WriteFile(t, path, string(text))
}

func shell(t *testing.T, format string, args ...any) {
	t.Helper()
	harness.Exec(t, "sh", "-ec", fmt.Sprintf(format, args...)).Expect(0)
}

// measureCut gives each host a network namespace on a bridge. A link that is
// taken off the bridge stays up, so packets vanish and neither end is told.
func measureCut(t *testing.T, s side) figures {
	subnet := map[side]string{ours: "10.77.1", stock: "10.77.2"}[s]
	bridge := string(s)
	link := func(h *harness.Host) string { return fmt.Sprint("link", h.PeerPort) }
	// Without an address of its own, a bridge would change it as links come and go.
	shell(t, "ip link add %[1]s address 02:00:00:00:00:01 type bridge; ip address add %[2]s.254/24 dev %[1]s; ip link set %[1]s up", bridge, subnet)

	// Plain text, like stock: nothing outside the namespace can reach these addresses.
	c := harness.NewCluster(t, 3, "--insecure")
	for i, h := range c.Hosts {
		holder := harness.Spawn(t, "namespace", harness.Command("unshare", "-n", "sh", "-c", "echo ready; exec sleep infinity"))
		holder.AwaitLog("ready")
		h.IP = fmt.Sprint(subnet, ".", i+1)
		h.Wrapper = []string{"nsenter", "-n", "-t", strconv.Itoa(holder.PID())}
		shell(t, "ip link add %[1]s type veth peer name eth0 netns %[2]d; ip link set %[1]s master %[3]s up", link(h), holder.PID(), bridge)
		shell(t, "nsenter -n -t %d sh -ec 'ip link set lo up; ip address add %s/24 dev eth0; ip link set eth0 up'", holder.PID(), h.IP)
	}
	c.SetPeers(c.Hosts...)
	s.install(t, c)
	c.Start()
	s.awaitWhole(c)
	time.Sleep(settleTime)
	found := measureSilence(t, s, c, func(h *harness.Host) func() {
		shell(t, "ip link set %s nomaster", link(h))
		return func() { shell(t, "ip link set %s master %s", link(h), bridge) }
	})
	// Packets to a hardware address that nobody has are lost too. Clients still reach the host.
	maps.Copy(found, failedAfter(t, c, func(h *harness.Host) func() {
		const lose = "%s ip neighbour replace %s dev eth0 lladdr 02:00:00:00:00:02 nud permanent"
		for _, other := range c.Others(h) {
			shell(t, lose, strings.Join(h.Wrapper, " "), other.IP)
			shell(t, lose, strings.Join(other.Wrapper, " "), h.IP)
		}
		return func() {}
	}))
	return found
}
