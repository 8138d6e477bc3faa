//go:build system && linux

package system

import (
	"slices"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestDoctorTellsADroppingFirewallFromAStoppedPeer(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 3)
	h, stopped, walled := n.Hosts[0], n.Hosts[1], n.Hosts[2]
	n.cutOff(walled)
	argv := h.CommandLine()
	argv[slices.Index(argv, "run")] = "doctor"
	harness.Exec(t, argv...).Expect(1,
		stopped.Address()+" is not started yet", walled.Address()+" is silent", "allow TCP to port 2380", "1 failure")
}
