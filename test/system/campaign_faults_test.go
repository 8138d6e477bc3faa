//go:build system && linux

package system

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

// work is what the cluster is doing when a fault strikes.
type work struct {
	name string
	// lasts is about how long it takes.
	lasts time.Duration
	begin func(*campaign) (emptied []*harness.Host)
}

var works = []work{
	{"plain load", time.Millisecond, func(*campaign) []*harness.Host { return nil }},
	{"a join", time.Second, func(c *campaign) []*harness.Host { return c.empty(1) }},
	{"a recovery", 3 * time.Second, func(c *campaign) []*harness.Host { return c.empty(len(c.Hosts)/2 + 1) }},
	{"a defrag", 2 * time.Second, (*campaign).leaveWaste},
	{"a rotation of the CAs", 2 * time.Second, func(c *campaign) []*harness.Host {
		harness.Run(c.t, "pki", "rotate", "--ca-dir", c.caDir).Expect(0)
		return nil
	}},
	{"a snapshot for the backup", 200 * time.Millisecond, func(c *campaign) []*harness.Host {
		pickOf(c, c.Hosts...).StartAdmin("backup", "now")
		return nil
	}},
}

// empty restarts hosts on blank disks.
func (c *campaign) empty(count int) []*harness.Host {
	emptied := c.lose(count)
	c.Wipe(emptied...)
	c.Start(emptied...)
	return emptied
}

// lose kills hosts in such an order that each of the rest has every acknowledged write.
func (c *campaign) lose(count int) (lost []*harness.Host) {
	for _, i := range c.Perm(len(c.Hosts))[:count] {
		lost = append(lost, c.Hosts[i])
	}
	c.Kill(lost[:min(count, len(c.Hosts)/2)]...)
	for _, h := range c.Running() {
		h.Get("any")
	}
	for _, h := range lost {
		if slices.Contains(c.Running(), h) {
			h.Kill()
		}
	}
	return lost
}

// leaveWaste is Cluster.MakeWaste for a cluster that may be restarting.
func (c *campaign) leaveWaste() []*harness.Host {
	h := c.Leader()
	for range 12 {
		h.Put("/waste", strings.Repeat("w", 1<<20))
	}
	h.Await("drop the waste", func(ctx context.Context, client *clientv3.Client) error {
		last, err := client.Put(ctx, "/waste", "")
		if err == nil {
			_, err = client.Compact(ctx, last.Header.Revision)
		}
		return err
	})
	return nil
}

type fault struct {
	name string
	// destroys means that the victim's data is lost.
	destroys bool
	inject   func(c *campaign, victim *harness.Host) (end func())
}

const damagedFiles = "damaged files"

var faults = []fault{
	{"kill", false, func(_ *campaign, h *harness.Host) func() { h.Kill(); return func() { h.Start() } }},
	{"kill of every host", false, func(c *campaign, _ *harness.Host) func() { c.Kill(); return func() { c.Start() } }},
	{"kill of etcd under its keeper", false, func(_ *campaign, h *harness.Host) func() {
		_ = syscall.Kill(h.MemberPID(), syscall.SIGKILL)
		return func() {}
	}},
	{"clean stop", false, func(_ *campaign, h *harness.Host) func() {
		h.Process.Signal(syscall.SIGTERM)
		h.Wait()
		return func() { h.Start() }
	}},
	{"freeze", false, func(_ *campaign, h *harness.Host) func() { h.Freeze(); return func() { h.Thaw() } }},
	{"partition", false, func(c *campaign, h *harness.Host) func() { return c.cutOff(h) }},
	{"cut between two hosts", false, func(c *campaign, h *harness.Host) func() { return c.cutBetween(h, pickOf(c, c.Others(h)...)) }},
	{"full disk", false, func(c *campaign, h *harness.Host) func() { return fillDisk(c.t, filepath.Dir(h.Dir), 0) }},
	{"stalled disk", false, func(_ *campaign, h *harness.Host) func() { return h.Syncs.Delay(harness.Stalled) }},
	{"slow disk", false, func(_ *campaign, h *harness.Host) func() { return h.Syncs.Delay(50 * time.Millisecond) }},
	{"store outage", false, func(c *campaign, _ *harness.Host) func() {
		c.store.down.Store(true)
		return func() { c.store.down.Store(false) }
	}},
	{"wipe", true, func(_ *campaign, h *harness.Host) func() { h.Kill().Wipe(); return func() { h.Start() } }},
	{damagedFiles, true, func(c *campaign, h *harness.Host) func() {
		h.Kill()
		harm := pickOf(c, os.Remove, func(path string) error { return os.Truncate(path, 5000) }, scribbleOver)
		pattern := pickOf(c, "snap/db", "wal/*.wal", "autoetcd.json")
		if pattern == "wal/*.wal" {
			harm = pickOf(c, os.Remove, scribbleOver) // a cut WAL that still opens breaks Raft's own promise
		}
		paths, _ := filepath.Glob(filepath.Join(h.Dir, "member", pattern))
		for _, path := range paths {
			harness.Must(c.t, harm(path))
		}
		h.Start()
		return func() {}
	}},
}

func scribbleOver(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(strings.Repeat("scribble", 2048))
	return errors.Join(err, f.Close())
}

// outageRelay brings a server on the test's loopback to a bridge, and breaks its connections while down.
type outageRelay struct {
	url  string
	down atomic.Bool
}

func startOutageRelay(t *testing.T, ip, target string) *outageRelay {
	listener, err := net.Listen("tcp", net.JoinHostPort(ip, "0"))
	harness.Must(t, err)
	behind, err := url.Parse(target)
	harness.Must(t, err)
	relay := &outageRelay{url: fmt.Sprint("http://", listener.Addr())}
	proxy := httputil.NewSingleHostReverseProxy(behind)
	proxy.Transport = &http.Transport{}
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	// The request is carried out and its answer lost, which is the harder kind of outage.
	proxy.ModifyResponse = func(*http.Response) error {
		if relay.down.Load() {
			return errors.New("down")
		}
		return nil
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: proxy, ReadHeaderTimeout: harness.Patience}}
	server.Start()
	t.Cleanup(func() { _ = server.Config.Close() })
	return relay
}
