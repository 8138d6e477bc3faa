package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

func holdsBack(text string) func(status.Status) bool {
	return func(s status.Status) bool { return strings.Contains(strings.Join(s.HeldBack, "\n"), text) }
}

func TestAPauseOutlivesRestartsAndHoldsBackARepair(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--backup", "file://"+t.TempDir())
	before, wiped := c.AwaitHealthy(), c.Hosts[2]
	c.Hosts[0].Admin("pause", "--for", "200h").Expect(2, "168h")
	c.Hosts[0].Admin("pause").Expect(0, "Paused for 1h", wiped.Address())

	c.Kill()
	wiped.Wipe()
	c.Start()
	for _, h := range c.Hosts {
		s := h.AwaitStatus("the removal to be held back", holdsBack("remove "+wiped.Address()))
		if left := s.PausedUntil.Sub(s.Time); left < 50*time.Minute || left > time.Hour+time.Second {
			t.Errorf("%s is paused until %s", h, s.PausedUntil)
		}
	}
	c.Hosts[0].Put("during", "the pause")
	c.AwaitBackup(c.Hosts[:2]...)
	harness.ExpectNoData(t, wiped)
	harness.Mentions(t, c.Hosts[1].Admin("status").Stdout, "Paused until", "held back")

	wiped.Admin("resume").Expect(0, "Resumed")
	harness.ExpectRenewed(t, before, c.AwaitHealthy(), wiped)
	wiped.Admin("resume").Expect(0, "No host in reach was paused")
}

func TestAPauseNeedsNoQuorumAndEndsByItself(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--recover-after=1s")
	before, survivor := c.AwaitHealthy(), c.Hosts[0]
	lost := c.Others(survivor)
	survivor.Put("kept", "yes")
	c.Kill(lost...)
	survivor.Admin("pause").Expect(0, "No answer from", lost[0].Address())

	c.Wipe(lost...)
	c.Start(lost...)
	lost[0].AwaitStatus("the recovery to be held back", holdsBack("rebuilding the quorum"))
	// A new pause takes the place of the last.
	lost[1].Admin("pause", "--for", "2s").Expect(0)
	c.AwaitSuccessor(before)
	c.ExpectKey("kept", "yes")
}
