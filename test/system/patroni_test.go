//go:build system && linux

package system

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

// patroni is Debian's, with the PostgreSQL that it runs.
type patroni struct {
	*harness.Process
	t   *testing.T
	api string
}

const leadsAgain = "the leader with the lock"

// startPatroni uses the section "etcd" for the v2 API, and "etcd3" for the JSON gateway.
func startPatroni(t *testing.T, c *harness.Cluster, section string) *patroni {
	t.Helper()
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(programs) == 0 {
		t.Fatal("install Debian's postgresql and patroni")
	}
	// Unlike the test's own directories, this one is in reach of another user.
	dir, err := os.MkdirTemp("", "patroni")
	harness.Must(t, errors.Join(err, os.Chmod(dir, 0o777)))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	type object = map[string]any
	store, port := object{"hosts": c.ClientAddresses()}, harness.Ports(t, 1)
	if c.User != "" {
		// This Patroni would list the members before it logs in, which etcd refuses.
		store["username"], store["password"], store["use_proxies"] = c.User, c.Password, true
	}
	api, database := harness.Loopback(port), harness.Loopback(port+1)
	config, err := json.Marshal(object{
		"scope": "test", "name": "primary", section: store,
		"restapi":   object{"listen": api, "connect_address": api},
		"bootstrap": object{"dcs": object{"ttl": 30, "loop_wait": 1, "retry_timeout": 10}, "initdb": []string{"no-sync"}},
		"postgresql": object{
			"listen": database, "connect_address": database, "data_dir": dir + "/data", "bin_dir": programs[0], "pgpass": dir + "/pgpass",
			"authentication": object{"superuser": object{"username": "postgres"}, "replication": object{"username": "replicator"}},
			"parameters":     object{"unix_socket_directories": dir, "fsync": "off", "shared_buffers": "16MB", "dynamic_shared_memory_type": "mmap"},
		},
	})
	harness.Must(t, errors.Join(err, os.WriteFile(dir+"/patroni.yaml", config, 0o644)))
	// PostgreSQL leaves its parent, so the two get a PID namespace that ends with the test.
	cmd := harness.Command("unshare", "--pid", "--kill-child", "setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", "--pdeathsig=keep",
		"/usr/bin/patroni", dir+"/patroni.yaml")
	cmd.Dir = dir
	p := &patroni{Process: harness.Spawn(t, "patroni", cmd), t: t, api: "http://" + api}
	p.AwaitLog(leadsAgain)
	return p
}

// member returns the host that it has chosen to call.
func (p *patroni) member(c *harness.Cluster) *harness.Host {
	chosen := captures(`Selected new etcd server (\S+)`, p.Log())
	return c.Hosts[slices.IndexFunc(c.Hosts, func(h *harness.Host) bool { return h.ClientURL() == chosen[len(chosen)-1] })]
}

// expectPrimary waits until it has renewed its lock twice more, without ever having let go.
func (p *patroni) expectPrimary(through string) {
	p.t.Helper()
	renewals := strings.Count(p.Log(), leadsAgain)
	harness.Eventually(p.t, "Patroni to renew its lock through "+through, func() error {
		log := p.Log()
		if lapses := captures(`(?i)(.*(demot|acquired session lock|promoted self).*)`, log); len(lapses) > 0 {
			p.t.Fatalf("through %s, Patroni said %q", through, lapses)
		}
		if strings.Count(log, leadsAgain) < renewals+2 {
			return errors.New("it has not")
		}
		return nil
	})
	if code, body, err := harness.Fetch(p.api + "/primary"); code != http.StatusOK {
		p.t.Fatalf("after %s, /primary gives %d %s (%v)", through, code, body, err)
	}
}

func TestPatroniKeepsItsPrimary(t *testing.T) {
	t.Parallel()
	// The v2 API is off while auth is on.
	for _, way := range []struct {
		section string
		auth    bool
	}{{"etcd", false}, {"etcd3", false}, {"etcd3", true}} {
		t.Run(fmt.Sprintf("%s auth %t", way.section, way.auth), func(t *testing.T) {
			t.Parallel()
			n, caDir := newNetwork(t, 3), harness.NewCADir(t)
			// etcd's default tokens are lost when a member restarts, and this Patroni takes a refused keep-alive for a lost lease.
			tokens := "--auth-token=jwt,sign-method=HS256,ttl=1h,priv-key=" + harness.WriteFile(t, t.TempDir()+"/key", "only the test knows")
			for _, h := range n.Hosts {
				h.Argv = append(slices.DeleteFunc(h.Argv, func(arg string) bool { return arg == "--insecure" }), "--ca-dir", caDir,
					"--listen-client-urls", h.ClientURL(), "--advertise-client-urls", h.ClientURL(), harness.EnableV2, harness.SmallQuota, "--bcrypt-cost=4", tokens)
			}
			n.ControlSyncs().Start()
			if n.AwaitHealthy(); way.auth {
				n.EnableAuth()
			}
			p := startPatroni(t, n.Cluster, way.section)
			harness.Run(t, "pki", "rotate", "--ca-dir", caDir).Expect(0)
			n.MakeWaste()
			n.AwaitDefrag()
			p.expectPrimary("a compaction, defrags and a transfer of leadership")
			for _, h := range n.Hosts {
				h.Process.AwaitLog("it reads its CAs only when it starts")
			}
			p.expectPrimary("a rotation of the CAs")

			// Each strikes the member that Patroni is using.
			for _, trouble := range []struct {
				name  string
				begin func(*harness.Host) (end func())
			}{
				{"a restart", func(h *harness.Host) func() { h.Stop(); return func() { h.Start() } }},
				{"a rejoin", func(h *harness.Host) func() { h.Kill().Wipe().Start(); return func() {} }},
				{"a stalled disk", func(h *harness.Host) func() { return h.Syncs.Delay(harness.Stalled) }},
				{"a slow disk", func(h *harness.Host) func() { return h.Syncs.Delay(50 * time.Millisecond) }},
				{"a cut from the peers", n.cutOff},
				{"a freeze", func(h *harness.Host) func() { h.Freeze(); return func() { h.Thaw() } }},
			} {
				n.AwaitHealthy()
				end := trouble.begin(p.member(n.Cluster))
				p.expectPrimary(trouble.name)
				end()
			}
		})
	}
}
