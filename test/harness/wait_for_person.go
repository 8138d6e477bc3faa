package harness

import (
	"fmt"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
)

// AllAtOnce makes a change to every running host before any of them can notice.
func (c *Cluster) AllAtOnce(change func(*Host)) {
	c.t.Helper()
	hosts := c.Running()
	for _, h := range hosts {
		h.Freeze()
	}
	for _, h := range hosts {
		change(h)
	}
	for _, h := range hosts {
		h.Thaw()
	}
}

// AdvisesEmpty reports whether a status tells its reader to begin again without the data.
func AdvisesEmpty(s status.Status) bool {
	for _, words := range []string{"--allow-empty", "begin empty", "begin again", "with no data"} {
		if strings.Contains(s.Next, words) {
			return true
		}
	}
	return false
}

// ExpectWaitForAPerson checks that hosts without a quorum, and with a --recover-after
// of a second, stay as they are and give a next step that keeps the data.
func (c *Cluster) ExpectWaitForAPerson(hosts ...*Host) {
	c.t.Helper()
	hosts = c.orRunning(hosts)
	for _, h := range hosts {
		h.AwaitStatus("judge the loss", func(s status.Status) bool {
			return s.State == status.NoQuorum || s.State == status.Damaged || s.State == status.Healthy
		})
	}
	Throughout(c.t, 5*time.Second, "a wait for a person", func() error {
		for _, h := range hosts {
			if s := h.Status(); s.State == status.Recovering || s.State == status.Healthy || len(s.SetAside) > 0 || AdvisesEmpty(s) {
				return fmt.Errorf("%s is %s: %s; next: %s; set aside: %v", h, s.State, s.Reason, s.Next, s.SetAside)
			}
		}
		return nil
	})
	for _, h := range hosts {
		h.AwaitStatus("give a next step", func(s status.Status) bool {
			return (s.State == status.NoQuorum || s.State == status.Damaged) && s.Next != ""
		})
	}
}
