//go:build system && linux

package system

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

var networks atomic.Int32

// network is a bridge on which each host has a namespace, and the standard
// ports. The test sits at the gateway's address, which forwards nothing.
type network struct {
	*harness.Cluster
	t         *testing.T
	id        int32
	hostsFile string
}

func newNetwork(t *testing.T, size int) *network {
	t.Helper()
	n := &network{Cluster: harness.NewCluster(t, size), t: t, id: networks.Add(1), hostsFile: filepath.Join(t.TempDir(), "hosts")}
	n.ip("link add name %s type bridge", n.bridge())
	n.ip("address add %s/24 dev %s", n.gateway(), n.bridge())
	n.ip("link set %s up", n.bridge())
	n.resolve()
	for i, h := range n.Hosts {
		ns := n.namespace(h)
		n.ip("netns add %s", ns)
		n.ip("link add name %s type veth peer name eth0 netns %[1]s", ns)
		n.ip("link set %s master %s up", ns, n.bridge())
		n.ip("-n %s link set lo up", ns)
		n.ip("-n %s link set eth0 up", ns)
		n.renumber(h, 11+i)
		h.ClientPort, h.PeerPort = 2379, 2380
		h.Wrapper = []string{
			"ip", "netns", "exec", ns, "sh", "-ec", `mount --bind "$1" /etc/hosts; cd "$2"; shift 2; exec "$@"`,
			"sh", n.hostsFile, filepath.Dir(h.Dir),
		}
	}
	n.runEverywhere(n.addresses())
	return n
}

func (n *network) bridge() string                   { return fmt.Sprint("bridge", n.id) }
func (n *network) namespace(h *harness.Host) string { return fmt.Sprint(h.Name, n.id) }
func (n *network) address(last int) string          { return fmt.Sprintf("10.77.%d.%d", n.id, last) }
func (n *network) gateway() string                  { return n.address(1) }

func (n *network) ip(format string, args ...any) {
	n.t.Helper()
	if out, err := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...).CombinedOutput(); err != nil {
		n.t.Fatalf("ip %s: %v: %s", fmt.Sprintf(format, args...), err, out)
	}
}

func (n *network) addresses() []string {
	var addresses []string
	for _, h := range n.Hosts {
		addresses = append(addresses, h.IP)
	}
	return addresses
}

// runEverywhere gives every host the very same command line.
func (n *network) runEverywhere(peers []string) {
	for _, h := range n.Hosts {
		h.Argv = []string{harness.Binary(n.t), "run", "--insecure", "--data-dir", filepath.Base(h.Dir), "--peers", strings.Join(peers, ",")}
	}
}

// renumber replaces a host's address.
func (n *network) renumber(h *harness.Host, last int) {
	n.t.Helper()
	h.IP = n.address(last)
	n.ip("-n %s address flush dev eth0", n.namespace(h))
	n.ip("-n %s address add %s/24 dev eth0", n.namespace(h), h.IP)
	n.ip("-n %s route replace default via %s", n.namespace(h), n.gateway())
}

// resolve makes the names of these hosts, and no others, resolve everywhere.
func (n *network) resolve(hosts ...*harness.Host) {
	n.t.Helper()
	lines := []string{"127.0.0.1 localhost"}
	for _, h := range hosts {
		lines = append(lines, h.IP+" "+h.Name)
	}
	harness.Must(n.t, os.WriteFile(n.hostsFile, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}

// cutOff silently drops all that passes between a host and the others, by
// sending it to a hardware address that nobody has. The test still reaches it.
func (n *network) cutOff(h *harness.Host) (heal func()) { return n.cutBetween(h, n.Hosts...) }

func (n *network) cutBetween(h *harness.Host, others ...*harness.Host) (heal func()) {
	n.t.Helper()
	bothWays := func(command string) {
		for _, other := range others {
			if other != h {
				n.ip(command, n.namespace(h), other.IP)
				n.ip(command, n.namespace(other), h.IP)
			}
		}
	}
	bothWays("-n %s neighbour replace %s dev eth0 lladdr 02:00:00:00:00:01 nud permanent")
	return func() { bothWays("-n %s neighbour delete %s dev eth0") }
}
