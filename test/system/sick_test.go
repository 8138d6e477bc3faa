//go:build system && linux

package system

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

const steppedAside = "send clients to the other members"

func term(h *harness.Host) uint64 { return h.Get("any").Header.RaftTerm }

// awaitCause waits until one host's status gives another that cause, and its metrics too.
func awaitCause(t *testing.T, asked, sick *harness.Host, cause string) status.Status {
	t.Helper()
	s := asked.AwaitStatus("blame "+cause, func(s status.Status) bool { return len(s.Members) > 0 && harness.MemberAt(t, s, sick).Cause == cause })
	harness.Eventually(t, "the metric", func() error {
		_, metrics, err := harness.Fetch(asked.StatusURL() + "/metrics")
		if len(captures(fmt.Sprintf(`(autoetcd_member_problem\{address="%s",cause="%s",.*\} 1)`, sick.Address(), cause), metrics)) != 1 {
			return errors.Join(err, errors.New("it is not 1"))
		}
		return nil
	})
	return s
}

func TestAFollowerThatCannotCommitSendsItsClientsAway(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 3)
	n.ControlSyncs().Start()
	before := n.AwaitHealthy()
	for name, fault := range map[string]func(sick, leader *harness.Host) (end func()){
		"a stalled disk":          func(sick, _ *harness.Host) func() { return sick.Syncs.Delay(harness.Stalled) },
		"cut off from its peers":  func(sick, _ *harness.Host) func() { return n.cutOff(sick) },
		"cut off from the leader": func(sick, leader *harness.Host) func() { return n.cutBetween(sick, leader) },
	} {
		t.Log(name)
		leader := n.Leader()
		sick, termBefore := n.Others(leader)[0], term(leader)
		load, client := n.StartWriter(leader), n.Client()
		var tenants []*harness.Tenant
		for i, h := range n.Hosts {
			tenants = append(tenants, n.StartTenant(fmt.Sprint(name, i), h.ClientURL(), n.Others(h)[0].ClientURL()))
		}
		logged := strings.Count(sick.Process.Log(), steppedAside)

		end := fault(sick, leader)
		harness.Eventually(t, "it to step aside", func() error {
			if strings.Count(sick.Process.Log(), steppedAside) == logged {
				return errors.New("it has not")
			}
			return nil
		})
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		for range 20 {
			_, err := client.Put(ctx, "key", name)
			harness.Must(t, err)
		}
		cancel()
		for _, tenant := range tenants {
			tenant.Verify()
		}
		harness.ExpectProbe(t, sick, "/readyz", http.StatusServiceUnavailable)
		harness.ExpectProbe(t, sick, "/livez", http.StatusOK)

		end()
		harness.ExpectSameMembers(t, before, n.AwaitHealthy())
		load.Verify()
		if moves := term(leader) - termBefore; moves > 2 {
			t.Fatalf("leadership moved %d times", moves)
		}
	}
}

func TestAVoterWhoseDiskHasStalledIsNamedAndReplaced(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 4, "--max-voters=3", "--replace-after=10s").ControlSyncs()
	c.Start()
	before := c.AwaitVoters(3)
	leader := c.Leader()
	stalled, writer := c.Others(leader, c.Hosts[3])[0], c.StartWriter(leader)
	end := stalled.Syncs.Delay(harness.Stalled)
	for _, h := range []*harness.Host{stalled, leader} {
		s := awaitCause(t, h, stalled, "disk-stalled")
		harness.Mentions(t, s.Reason, stalled.Address()+" has a stalled disk")
		harness.Mentions(t, s.Next, "check the disk")
	}
	c.AwaitVoters(3, c.Others(stalled)...)

	end()
	if after := c.AwaitVoters(3); !after.SameCluster(before) || after.Voters[stalled] != "" {
		t.Fatalf("%+v became %+v", before, after)
	}
	writer.Verify()
}

func TestALeaderWithASlowDiskHandsOver(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3).ControlSyncs()
	for _, h := range c.Hosts {
		h.Dir = filepath.Join(smallDisk(t, "300m"), "data") // so that other tests slow no disk
	}
	c.Start()
	c.AwaitHealthy()
	writer := c.StartWriter()
	var slow *harness.Host
	// On a busy machine an election may come first.
	harness.Eventually(t, "a hand-over", func() error {
		if slow != nil {
			if handOver, ok := harness.Decided(slow.Status(), "transfer leadership"); ok {
				harness.Mentions(t, handOver.Reason, "a sync takes")
				return nil
			}
		}
		if leader := c.Leader(); leader != slow {
			for _, h := range c.Hosts {
				h.Syncs.Delay(0)
			}
			slow = leader
			slow.Syncs.Delay(50 * time.Millisecond)
		}
		return errors.New("there has been none")
	})
	awaitCause(t, c.Others(slow)[0], slow, "disk-slow")
	slow.AwaitStatus("follow", func(s status.Status) bool { return harness.MemberAt(t, s, slow).Role == status.Voter })
	writer.Verify()
}

func TestWhenEveryDiskIsSlowNobodyStepsAside(t *testing.T) {
	t.Parallel()
	// The election timeout is raised only so far that Raft itself holds none on a busy machine.
	c := harness.NewCluster(t, 3, "--election-timeout=2000").ControlSyncs()
	c.Start()
	c.AwaitHealthy()
	writer, termBefore := c.StartPatientWriter(), term(c.Hosts[0])
	for _, h := range c.Hosts {
		h.Syncs.Delay(800 * time.Millisecond)
	}
	harness.Throughout(t, 12*time.Second, "every probe to pass", func() error {
		for _, h := range c.Hosts {
			if code, body, err := harness.Fetch(h.StatusURL() + "/readyz"); code != http.StatusOK {
				return errors.Join(err, fmt.Errorf("%s gives %d %s", h, code, body))
			}
		}
		return nil
	})
	writer.AwaitProgress()
	for _, h := range c.Hosts {
		if h.Syncs.Delay(0); strings.Contains(h.Process.Log(), steppedAside) {
			t.Errorf("%s stepped aside", h)
		}
	}
	if now := term(c.Hosts[0]); now != termBefore {
		t.Errorf("the term went from %d to %d", termBefore, now)
	}
	writer.Verify()
}

func TestAOneWayLinkAndAHostThatIsOffAreNamed(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 3)
	n.Start()
	n.AwaitHealthy()
	a, b, c := n.Hosts[0], n.Hosts[1], n.Hosts[2]
	rules := harness.WriteFile(t, t.TempDir()+"/rules.nft", fmt.Sprintf(`table inet one_way {
	chain input {
		type filter hook input priority 0;
		ip saddr %s tcp dport 2380 drop
	}
}
`, a.IP))
	n.ip("netns exec %s nft -f %s", n.namespace(b), rules)
	if s := awaitCause(t, a, b, "one-way-link"); !harness.WarnsOf(b.Address(), "cannot be called", "peer port")(s) {
		t.Fatalf("the warnings are %q", s.Warnings)
	}
	n.ip("netns exec %s nft flush ruleset", n.namespace(b))
	n.AwaitHealthy()

	// A host without power closes no connection.
	n.cutOff(c)
	c.Kill()
	harness.Mentions(t, harness.MemberAt(t, awaitCause(t, a, c, status.Unreachable), c).Note, "does not answer")
}

// etcd-io/etcd#15740
func TestAnExpiredCertificateIsNamed(t *testing.T) {
	t.Parallel()
	c, dir := harness.NewCluster(t, 3), t.TempDir()
	own := issue(t, dir)
	for _, h := range c.Hosts {
		h.Flags = append(h.Flags, "--peer-cert-file", own.cert, "--peer-key-file", own.key, "--peer-trusted-ca-file", own.ca,
			"--listen-peer-urls", "https://"+h.Address(), "--initial-advertise-peer-urls", "https://"+h.Address())
	}
	c.Start()
	before := c.AwaitHealthy()
	own.renew(time.Now().Add(-time.Minute))
	restarted := c.Hosts[0].Stop().Start()
	s := restarted.AwaitStatus("blame the certificates", func(s status.Status) bool { return strings.Contains(s.Reason, "expired certificate") })
	if harness.Mentions(t, s.Next, "renew the peer certificate"); strings.Contains(s.Next, "recover") {
		t.Errorf("it advises to %s", s.Next)
	}
	awaitCause(t, c.Hosts[1], restarted, "certificate-expired")
	c.Hosts[1].AwaitStatus("advise a renewal", func(s status.Status) bool { return strings.HasPrefix(s.Next, "renew") })

	own.renew(time.Now().Add(time.Hour))
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
}
