package harness

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// Cluster is a set of hosts. Its methods that take hosts mean, when given none,
// all that are running; Start means all that are not.
type Cluster struct {
	Hosts []*Host

	// TLS, User and Password are what new clients present.
	TLS      *tls.Config
	User     string
	Password string
	// AdminFlags and AdminEnv are added to every Host.Admin command.
	AdminFlags []string
	AdminEnv   []string

	t     testing.TB
	flags []string
}

// NewCluster prepares blank hosts that list each other, and starts none of
// them. Every host gets the flags, even one added later.
func NewCluster(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, flags: flags, AdminFlags: []string{"--insecure"}}
	for range size {
		c.Add()
	}
	// The first host has the lowest address, so it proposes the cluster.
	slices.SortFunc(c.Hosts, func(a, b *Host) int { return a.PeerPort - b.PeerPort })
	for i, h := range c.Hosts {
		h.Name = hostName(i)
	}
	c.SetPeers(c.Hosts...)
	return c
}

// StartCluster returns a healthy cluster in which every host is a voter.
func StartCluster(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	c := NewCluster(t, size, flags...)
	c.Start()
	c.AwaitHealthy()
	return c
}

// Add prepares one more blank host, whose roster is the given hosts.
func (c *Cluster) Add(peers ...*Host) *Host {
	c.t.Helper()
	h := &Host{
		Name: hostName(len(c.Hosts)), IP: "127.0.0.1", Dir: filepath.Join(c.t.TempDir(), "data"),
		Peers: List(peers...), Flags: slices.Clone(c.flags), t: c.t, cluster: c,
	}
	c.Hosts = append(c.Hosts, h.Move())
	return h
}

func hostName(i int) string { return fmt.Sprintf("host-%c", 'a'+i) }

// SetPeers gives every host this roster for its next start.
func (c *Cluster) SetPeers(peers ...*Host) {
	for _, h := range c.Hosts {
		h.Peers = List(peers...)
	}
}

// List spells hosts as --peers takes them.
func List(hosts ...*Host) string { return join(hosts, (*Host).Address) }

func join(hosts []*Host, spell func(*Host) string) string {
	words := make([]string, len(hosts))
	for i, h := range hosts {
		words[i] = spell(h)
	}
	return strings.Join(words, ",")
}

// Start starts hosts and does not wait for them.
func (c *Cluster) Start(hosts ...*Host) {
	c.t.Helper()
	if len(hosts) == 0 {
		hosts = slices.DeleteFunc(slices.Clone(c.Hosts), func(h *Host) bool { return h.up })
	}
	for _, h := range hosts {
		h.Start()
	}
}

// Stop sends SIGTERM to hosts all at once, and expects clean exits.
func (c *Cluster) Stop(hosts ...*Host) {
	c.t.Helper()
	hosts = c.orRunning(hosts)
	for _, h := range hosts {
		h.Process.Signal(syscall.SIGTERM)
	}
	for _, h := range hosts {
		h.Wait().Expect(0)
	}
}

// Kill kills hosts all at once.
func (c *Cluster) Kill(hosts ...*Host) {
	c.t.Helper()
	hosts = c.orRunning(hosts)
	var members []int
	for _, h := range hosts {
		members = append(members, h.Process.signalAll(syscall.SIGKILL)...)
	}
	for _, h := range hosts {
		h.Wait()
	}
	AwaitGone(c.t, members...)
}

// Wipe empties the data directories of hosts; given none, of all.
func (c *Cluster) Wipe(hosts ...*Host) {
	c.t.Helper()
	if len(hosts) == 0 {
		hosts = c.Hosts
	}
	for _, h := range hosts {
		h.Wipe()
	}
}

// Running returns the hosts that have been started, and not ended or frozen.
func (c *Cluster) Running() []*Host {
	return slices.DeleteFunc(slices.Clone(c.Hosts), func(h *Host) bool { return !h.up })
}

// Others returns the running hosts, less the given ones.
func (c *Cluster) Others(hosts ...*Host) []*Host {
	return slices.DeleteFunc(c.Running(), func(h *Host) bool { return slices.Contains(hosts, h) })
}

func (c *Cluster) orRunning(hosts []*Host) []*Host {
	c.t.Helper()
	if len(hosts) == 0 {
		hosts = c.Running()
	}
	if len(hosts) == 0 {
		c.t.Fatal("no host is running")
	}
	return hosts
}
