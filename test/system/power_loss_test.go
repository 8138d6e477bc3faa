//go:build system && linux

package system

import (
	"testing"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// A host without power closes no connection, so the survivor's Raft links to it stay open.
func TestRecoverGoesOnWithoutAVoterThatLostPower(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 3)
	n.Start()
	n.AwaitHealthy()
	off := n.Leader()
	survivor, wiped := n.Others(off)[0], n.Others(off)[1]
	survivor.PutBatch("/kept/")
	wiped.Kill().Wipe()
	n.cutOff(off)
	off.Kill()
	wiped.Start().AwaitState(status.NoQuorum, off)

	survivor.Admin("recover", "--yes").Expect(harness.Done)
	n.ExpectBatch("/kept/")
}
