package recovery

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

// crashPoint is a moment in the making of a new generation.
type crashPoint struct {
	// lines are what a host has logged by then, in order.
	lines []string
	// arrival picks the first, second or third host to get there.
	arrival int
	// powerCut kills the other hosts too.
	powerCut bool
}

func (p crashPoint) String() string {
	return fmt.Sprintf("%q, arrival %d, power cut %t", p.lines, p.arrival, p.powerCut)
}

func (p crashPoint) reachedIn(log string) bool {
	for _, line := range p.lines {
		var found bool
		if _, log, found = strings.Cut(log, line); !found {
			return false
		}
	}
	return true
}

var (
	firstToStop = crashPoint{lines: []string{"stop etcd"}, arrival: 1}
	lastToStop  = crashPoint{lines: []string{"stop etcd"}, arrival: 3}

	afterStopping = []crashPoint{
		{lines: []string{"promise to"}, arrival: 1},
		{lines: []string{"promise to"}, arrival: 3},
		{lines: []string{"write the seed member"}, arrival: 1},
		{lines: []string{"write the seed member", "start etcd"}, arrival: 1},
		{lines: []string{"copy data from"}, arrival: 1},
		{lines: []string{"copy data from", "start etcd"}, arrival: 1},
		{lines: []string{"copy data from"}, arrival: 1, powerCut: true},
	}
)

// crashAt calls begin, which must leave every host running, and then kills and
// restarts the host that reaches the point.
func crashAt(t *testing.T, c *harness.Cluster, point crashPoint, begin func()) {
	t.Helper()
	t.Log("crash at", point)
	known := map[*harness.Process]int{}
	for _, h := range c.Running() {
		known[h.Process] = len(h.Process.Log())
	}
	begin()
	members := map[*harness.Host]int{}
	for _, h := range c.Hosts {
		members[h] = h.MemberPID()
	}

	// A step takes milliseconds, so this polls faster than harness.Eventually.
	var arrived []*harness.Host
	for deadline := time.Now().Add(harness.Patience); len(arrived) < point.arrival; time.Sleep(500 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Fatalf("only %v reached %s", arrived, point)
		}
		for _, h := range c.Hosts {
			if !slices.Contains(arrived, h) && point.reachedIn(h.Process.Log()[known[h.Process]:]) {
				arrived = append(arrived, h)
			}
		}
	}
	victims := arrived[point.arrival-1 : point.arrival]
	if point.powerCut {
		victims = c.Hosts
	}
	for _, h := range victims {
		_ = syscall.Kill(members[h], syscall.SIGKILL)
	}
	c.Kill(victims...)
	c.Start(victims...)
}

func TestACrashAtEachStepOfARecovery(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, recoverSoon)
	for i, point := range append([]crashPoint{firstToStop}, afterStopping...) {
		before, survivor := c.AwaitHealthy(), c.Hosts[i%len(c.Hosts)]
		writer := c.StartWriter(survivor)
		lost := c.Others(survivor)
		c.Kill(lost...)
		writer.Stop()
		c.Wipe(lost...)

		crashAt(t, c, point, func() { c.Start() })
		c.AwaitSuccessor(before)
		writer.Verify()
	}
}

func TestACrashAtEachStepOfARestoreToBlankHosts(t *testing.T) {
	t.Parallel()
	c, _ := startWithBackup(t, 3)
	for _, point := range afterStopping {
		before := c.AwaitHealthy()
		writer := c.StartWriter()
		writer.Stop()
		c.AwaitBackup()
		c.Kill()
		c.Wipe()

		crashAt(t, c, point, func() { c.Start() })
		c.AwaitSuccessor(before)
		writer.Verify()
	}
}

// A crash may call a rollback off, but only if the command says so, and for every host alike.
func TestACrashAtEachStepOfARollback(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 3)
	for i, point := range append([]crashPoint{firstToStop, lastToStop}, afterStopping...) {
		before, asked := c.AwaitHealthy(), c.Hosts[i%len(c.Hosts)]
		asked.Put("key", fmt.Sprint("good ", i))
		good := asked.Get("key").Header.GetRevision()
		asked.Put("key", "bad")
		c.AwaitBackup()

		var command *harness.Process
		crashAt(t, c, point, func() {
			command = asked.StartAdmin("restore", "--backup", url, "--to-revision", fmt.Sprint(good), "--yes")
		})
		result := command.Wait()
		if after := c.AwaitHealthy(); after.SameCluster(before) && result.Code != 0 {
			c.ExpectKey("key", "bad")
			continue
		}
		c.AwaitSuccessor(before)
		c.ExpectKey("key", fmt.Sprint("good ", i))
	}
}
