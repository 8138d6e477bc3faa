//go:build !linux

package harness

import (
	"os/exec"
	"time"
)

// Stalled is a delay that no test outlasts.
const Stalled = time.Hour

// Syncs can be delayed only on Linux.
type Syncs struct{}

func (*Syncs) start(cmd *exec.Cmd) error { return cmd.Start() }

// ControlSyncs skips the test.
func (c *Cluster) ControlSyncs() *Cluster {
	c.t.Skip("only on Linux can syncs be delayed")
	return c
}

// Delay is never reached.
func (*Syncs) Delay(time.Duration) (end func()) { return func() {} }
