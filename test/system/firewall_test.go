//go:build system && linux

package system

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

const onlyEtcdsPorts = `
table inet firewall {
	chain input {
		type filter hook input priority 0; policy drop;
		iifname "lo" accept
		ct state established accept
		tcp dport { 2379, 2380 } accept
	}
}
`

// firewalled is a network whose hosts admit only the client and peer ports, even from the test.
type firewalled struct{ *network }

func newFirewalled(t *testing.T, withTLS bool) firewalled {
	t.Helper()
	n := firewalled{newNetwork(t, 3)}
	if withTLS {
		caDir := harness.NewCADir(t)
		n.TLS, n.AdminFlags = harness.IssueClient(t, caDir, "root"), []string{"--ca-dir", caDir}
	}
	rules := harness.WriteFile(t, t.TempDir()+"/rules.nft", onlyEtcdsPorts)
	for _, h := range n.Hosts {
		n.ip("netns exec %s nft -f %s", n.namespace(h), rules)
		h.Argv = slices.DeleteFunc(h.Argv, func(arg string) bool { return arg == "--insecure" })
		h.Argv = slices.Concat(h.Argv, n.AdminFlags, []string{"--recover-after=1s"})
	}
	return n
}

// await waits until `autoetcd status` shows a state, and returns what it showed.
func (n firewalled) await(h *harness.Host, state string, check func(status.Status) bool) (s status.Status) {
	n.t.Helper()
	argv := slices.Concat([]string{harness.Binary(n.t), "status", "-o", "json", "--member", h.IP}, n.AdminFlags)
	tick := time.Tick(250 * time.Millisecond) // each poll starts a process
	harness.Eventually(n.t, fmt.Sprintf("%s to be %s", h, state), func() error {
		<-tick
		var stderr strings.Builder
		cmd := harness.Command(argv...)
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		s = status.Status{}
		if json.Unmarshal(out, &s) != nil || s.State != state || !check(s) {
			return fmt.Errorf("status prints %s%s", out, &stderr)
		}
		if (err == nil) != (state == status.Healthy) {
			n.t.Fatalf("status shows %s, and ends with %v", state, err)
		}
		return nil
	})
	return s
}

// awaitGeneration waits until the hosts are the healthy voters of one cluster of that generation.
func (n firewalled) awaitGeneration(generation uint64, hosts ...*harness.Host) harness.Identity {
	n.t.Helper()
	var agreed harness.Identity
	for i, h := range hosts {
		s := n.await(h, status.Healthy, func(s status.Status) bool {
			return s.Generation == generation && len(s.Members) == len(hosts) &&
				!slices.ContainsFunc(s.Members, func(m status.Member) bool { return m.Role != status.Leader && m.Role != status.Voter })
		})
		seen := harness.Identity{ClusterID: s.ClusterID, Lineage: s.Lineage, Generation: s.Generation, Voters: map[*harness.Host]string{}}
		for _, voter := range hosts {
			seen.Voters[voter] = harness.MemberAt(n.t, s, voter).ID
		}
		if i > 0 {
			harness.ExpectSameMembers(n.t, agreed, seen)
		}
		agreed = seen
	}
	return agreed
}

func anyStatus(status.Status) bool { return true }

func TestTheClientAndPeerPortsAreEnough(t *testing.T) {
	t.Parallel()
	for _, withTLS := range []bool{false, true} {
		t.Run(fmt.Sprint("tls=", withTLS), func(t *testing.T) {
			t.Parallel()
			n := newFirewalled(t, withTLS)
			a, b, c := n.Hosts[0], n.Hosts[1], n.Hosts[2]

			t.Log("a new cluster")
			n.Start()
			first := n.awaitGeneration(1, a, b, c)
			if _, err := net.DialTimeout("tcp", net.JoinHostPort(a.IP, "2381"), 300*time.Millisecond); !isTimeout(err) {
				t.Fatalf("the firewall should drop a call to the status port, which ended with %v", err)
			}
			a.PutBatch("/first/")
			snapshot := n.saveSnapshot(a)

			t.Log("a wiped member")
			writer := n.StartWriter()
			a.Kill().Wipe().Start()
			harness.ExpectRenewed(t, first, n.awaitGeneration(1, a, b, c), a)
			writer.Verify()

			t.Log("an automatic recovery")
			n.Kill()
			n.Wipe(a, b)
			n.Start()
			n.awaitGeneration(2, a, b, c)
			writer.Verify()

			t.Log("recover")
			n.Kill()
			n.Wipe(b, c)
			n.Start(a, b)
			n.await(a, "no-quorum", func(s status.Status) bool { return strings.Contains(s.Next, "autoetcd recover") })
			b.Admin("recover", "--yes").Expect(harness.Done)
			c.Start()
			n.awaitGeneration(3, a, b, c)
			writer.Verify()

			t.Log("restore")
			c.Admin("restore", "--backup", snapshot, "--yes").Expect(harness.Done)
			restored := n.awaitGeneration(4, a, b, c)
			n.ExpectBatch("/first/")
			if left := a.Get(writer.Acknowledged()[0].Key).Kvs; len(left) > 0 {
				t.Fatalf("%v was written after the snapshot", left)
			}

			t.Log("member remove")
			harness.RemoveMember(a, c.Address()).Expect(0)
			n.await(c, "retired", anyStatus)
			harness.ExpectRenewed(t, restored, n.awaitGeneration(4, a, b))
		})
	}
}

func isTimeout(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout()
}

func (n firewalled) saveSnapshot(h *harness.Host) (path string) {
	n.t.Helper()
	path = n.t.TempDir() + "/snapshot.db"
	h.Await("send a snapshot", func(ctx context.Context, client *clientv3.Client) error {
		stream, err := client.SnapshotWithVersion(ctx)
		if err != nil {
			return err
		}
		defer stream.Snapshot.Close()
		content, err := io.ReadAll(stream.Snapshot)
		return errors.Join(err, os.WriteFile(path, content, 0o600))
	})
	return path
}
