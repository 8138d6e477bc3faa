package harness

import (
	"io"
	"regexp"

	"github.com/autoetcd/autoetcd/internal/api/status"
)

// The exit statuses of recover and restore.
const (
	Done    = 0
	Refused = 1
	Unknown = 3
)

// Question is a command that has shown what it will do, and waits for an answer.
type Question struct {
	*Process
	input io.WriteCloser
}

// Ask starts an autoetcd command as Admin does, and waits until it asks to go ahead.
func (h *Host) Ask(args ...string) *Question {
	h.t.Helper()
	cmd := h.adminCommand(args)
	input, err := cmd.StdinPipe()
	Must(h.t, err)
	q := &Question{Spawn(h.t, "command", cmd), input}
	q.AwaitLog("Go ahead? [y/N]")
	return q
}

// Confirm answers yes, and does not wait for the outcome.
func (q *Question) Confirm() *Process {
	q.t.Helper()
	_, err := io.WriteString(q.input, "y\n")
	Must(q.t, err)
	return q.Process
}

var requestLine = regexp.MustCompile(`Request ID: ([0-9a-f]+)`)

// RequestID returns the ID of the request that the command sent; empty if it sent none.
func (r Result) RequestID() string {
	if match := requestLine.FindStringSubmatch(r.Output); match != nil {
		return match[1]
	}
	return ""
}

// AwaitRequest waits until the hosts are the healthy voters of the generation that a command requested.
func (c *Cluster) AwaitRequest(command Result, hosts ...*Host) Identity {
	c.t.Helper()
	id := command.RequestID()
	if id == "" {
		c.t.Fatalf("the command names no request:\n%s", command.Output)
	}
	for _, h := range c.orRunning(hosts) {
		h.AwaitStatus("serve the request "+id, func(s status.Status) bool { return s.RequestID == id })
	}
	return c.AwaitHealthy(hosts...)
}
