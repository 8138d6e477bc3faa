//go:build system && linux

package system

import (
	"slices"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// projectcalico/calico#1902, cilium/cilium#15432 and k3s-io/k3s#5991. No name resolves here.
func TestOneCommandOnEveryHostWithoutDNS(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 3)
	n.Start()
	before := n.AwaitHealthy()
	for _, h := range n.Hosts {
		h.Put("from", h.Name)
		n.ExpectKey("from", h.Name)
	}
	writer := n.StartWriter()

	n.Kill()
	n.Start()
	if after := n.AwaitHealthy(); !after.Equal(before) {
		t.Fatalf("a cold start changed %+v to %+v", before, after)
	}

	writer.Stop()
	n.Stop()
	for i, h := range n.Hosts {
		n.renumber(h, 103-i)
	}
	n.runEverywhere(n.addresses())
	n.Start()
	if after := n.AwaitHealthy(); !after.Equal(before) {
		t.Fatalf("new addresses changed %+v to %+v", before, after)
	}
	writer.Verify()
}

// rancher/k3k#836 and gardener/etcd-backup-restore#864
func TestAWipedHostThatIsCutOffWaitsAndThenJoins(t *testing.T) {
	t.Parallel()
	for name, i := range map[string]int{"first": 0, "last": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNetwork(t, 3)
			n.Start()
			before := n.AwaitHealthy()
			wiped := n.Hosts[i]
			writer := n.StartWriter(n.Others(wiped)...)

			heal := n.cutOff(wiped.Kill().Wipe())
			wiped.Start().AwaitState("waiting", n.Others(wiped)...)
			n.ExpectNoService(wiped)
			writer.AwaitProgress()

			heal()
			if after := n.AwaitHealthy(); !after.SameCluster(before) || after.Voters[wiped] == before.Voters[wiped] {
				t.Fatalf("want a new ID for %s in the same cluster\nbefore: %+v\nafter:  %+v", wiped, before, after)
			}
			writer.Verify()
		})
	}
}

func TestALeaderThatIsCutOffKeepsItsSeat(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 3)
	n.Start()
	before := n.AwaitHealthy()
	writer := n.StartWriter()
	leader := n.Leader()

	heal := n.cutOff(leader)
	leader.AwaitState("no-quorum", n.Others(leader)...)
	n.ExpectNoService(leader)
	writer.AwaitProgress()

	heal()
	if after := n.AwaitHealthy(); !after.Equal(before) {
		t.Fatalf("a partition changed %+v to %+v", before, after)
	}
	writer.Verify()
}

// etcd-io/etcd#7798
func TestAJoinSucceedsThoughAPeerNameDoesNotResolve(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 5)
	var names []string
	for _, h := range n.Hosts {
		names = append(names, h.Name)
	}
	n.resolve(n.Hosts...)
	n.runEverywhere(names)
	n.Start()
	n.Hosts[0].Put("key", "value")
	n.ExpectKey("key", "value")

	n.Hosts[4].Kill()
	n.resolve(n.Running()...)
	wiped := n.Hosts[1]
	before := wiped.Get("key").Header
	after := wiped.Kill().Wipe().Start().Get("key").Header
	if after.GetClusterId() != before.GetClusterId() || after.GetMemberId() == before.GetMemberId() {
		t.Fatalf("want a new ID in the same cluster\nbefore: %v\nafter:  %v", before, after)
	}
	n.ExpectKey("key", "value")
	harness.Mentions(t, wiped.AwaitState("degraded").Reason, n.Hosts[4].Name)
}

// etcd-io/etcd#8797
func TestCallsMayComeFromAnAddressThatIsNotAdvertised(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 3)
	for i, h := range n.Hosts {
		h.IP = n.address(201 + i) // The kernel goes on sending from the first address.
		n.ip("-n %s address add %s/24 dev eth0", n.namespace(h), h.IP)
	}
	n.runEverywhere(n.addresses())
	n.Start()
	n.AwaitHealthy()
}

func TestAHostThatCannotTellWhichEntryIsItselfIsRefused(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	h, second, absent := n.Hosts[0], n.address(50), n.address(60)
	n.ip("-n %s address add %s/24 dev eth0", n.namespace(h), second)
	expectUntouched := harness.Unchanged(t, h.Dir)

	n.runEverywhere([]string{h.IP, second, absent})
	h.Start().Wait().Expect(1, h.IP, second, "--address")
	n.runEverywhere([]string{absent})
	h.Start().Wait().Expect(1, absent, "--address")
	expectUntouched()
}

func TestPlainHTTPOffLoopbackMustBeAskedFor(t *testing.T) {
	t.Parallel()
	h := newNetwork(t, 1).Hosts[0]
	h.Argv = slices.DeleteFunc(h.Argv, func(arg string) bool { return arg == "--insecure" })
	expectUntouched := harness.Unchanged(t, h.Dir)
	h.Start().Wait().Expect(2, "--insecure")
	expectUntouched()
}
