//go:build system && linux

package system

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// secondLook is how long advice must stand before the person follows it. It outlasts --recover-after.
const secondLook = 3 * time.Second

// doubts are the reasons that a cluster may have to wait for a person. Without one it must heal by itself.
type doubts struct {
	// damage means that a disk was damaged, perhaps as one of a lost majority.
	damage bool
	// fork means that a voter missed a recovery, and its log may go past the fork.
	fork bool
}

// readStatuses reads the status of each host that answers, and notes the requests that they serve.
func (c *campaign) readStatuses() map[*harness.Host]status.Status {
	statuses := map[*harness.Host]status.Status{}
	for _, h := range c.Running() {
		s, err := h.TryStatus()
		if err != nil {
			continue
		}
		statuses[h] = s
		if harness.AdvisesEmpty(s) {
			c.t.Fatalf("%s is %s (%s), and advises: %s", h, s.State, s.Reason, s.Next)
		}
		if s.RequestID != "" && c.refused[s.RequestID] {
			c.t.Fatalf("%s serves the request %s, which was refused", h, s.RequestID)
		}
		if s.RequestID != "" {
			c.served[s.RequestID] = true
		}
	}
	return statuses
}

// settle waits for health, and acts as the person whom a status calls for.
func (c *campaign) settle(allowed doubts) harness.Identity {
	if asked, command := c.awaitHealthOrAdvice(allowed); asked != nil {
		c.logf("a person runs %q at %s", command, asked.Name)
		c.totals.add("waits for a person", 1)
		c.AwaitRequest(asked.Admin(append(command, "--yes")...).Expect(harness.Done))
	}
	identity := c.AwaitHealthy()
	c.readStatuses()
	for _, h := range c.Hosts {
		harness.Must(c.t, os.RemoveAll(filepath.Join(h.Dir, "autoetcd", "aside")))
	}
	return identity
}

// awaitHealthOrAdvice returns no host if the cluster has healed by itself.
func (c *campaign) awaitHealthOrAdvice(allowed doubts) (asked *harness.Host, command []string) {
	var standing []string
	var since time.Time
	harness.Eventually(c.t, "health", func() error {
		statuses := c.readStatuses()
		if asked, command = c.advice(statuses, allowed); !slices.Equal(command, standing) {
			standing, since = command, time.Now()
		}
		if asked != nil && time.Since(since) > secondLook {
			return nil
		}
		for _, h := range c.Hosts {
			if err := harness.CheckHealthy(statuses[h]); err != nil {
				return fmt.Errorf("%s: %w", h, err)
			}
		}
		return nil
	})
	return asked, command
}

// advice returns the command that the statuses call for, once every host answers.
func (c *campaign) advice(statuses map[*harness.Host]status.Status, allowed doubts) (asked *harness.Host, command []string) {
	if len(statuses) < len(c.Hosts) {
		return nil, nil
	}
	newest := c.Hosts[0]
	for _, h := range c.Hosts {
		if statuses[h].Generation > statuses[newest].Generation {
			newest = h
		}
	}
	for _, h := range c.Hosts {
		switch s := statuses[h]; {
		case !strings.Contains(s.Next, "autoetcd recover"):
		case s.State == status.Conflict && allowed.fork:
			return newest, []string{"recover", "--keep", newest.Address()}
		// A cluster that is merely starting has no quorum either.
		case s.State == status.NoQuorum && allowed.damage && strings.Contains(s.Reason, "is not rebuilt"):
			asked, command = h, []string{"recover"}
		}
	}
	return asked, command
}
