package compat

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

// A quota is a setting whose effect a client can read back.
const quota = "123456789"

func expectQuota(t *testing.T, h *harness.Host) {
	t.Helper()
	var got int64
	h.Await("give its status", func(ctx context.Context, client *clientv3.Client) error {
		response, err := client.Status(ctx, h.ClientURL())
		if err == nil {
			got = response.DbSizeQuota
		}
		return err
	})
	if fmt.Sprint(got) != quota {
		t.Fatalf("the quota of %s is %d, want %s", h, got, quota)
	}
}

func TestStockSettingsInEachForm(t *testing.T) {
	t.Parallel()
	forms := map[string]func(t *testing.T, h *harness.Host, flags []string){
		"flags to the etcd link": func(t *testing.T, h *harness.Host, flags []string) {
			h.Argv = append([]string{harness.Link(t, "etcd")}, flags...)
		},
		"flags to run": func(t *testing.T, h *harness.Host, flags []string) {
			h.Argv = append([]string{harness.Binary(t), "run"}, flags...)
		},
		"variables": func(t *testing.T, h *harness.Host, flags []string) {
			h.Argv, h.Env = []string{harness.Link(t, "etcd")}, asVariables("ETCD_", flags)
		},
		"config file": func(t *testing.T, h *harness.Host, flags []string) {
			var config strings.Builder
			for _, setting := range flags {
				fmt.Fprintln(&config, strings.Replace(setting[len("--"):], "=", ": ", 1))
			}
			h.Argv = []string{harness.Link(t, "etcd"), "--config-file", harness.WriteFile(t, h.Dir+".yaml", config.String())}
		},
	}
	for name, configure := range forms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.NewCluster(t, 3)
			for _, h := range c.Hosts {
				configure(t, h, append(h.StockFlags(c.Hosts...), "--quota-backend-bytes="+quota))
			}
			c.Start()
			before := c.AwaitHealthy()
			h := c.Hosts[0]
			expectQuota(t, h)

			// Stock etcd would exit here: "member has already been bootstrapped".
			h.Kill().Wipe().Start()
			harness.ExpectRenewed(t, before, c.AwaitHealthy(), h)
			if m := harness.MemberAt(t, h.Status(), h); m.Name != h.Name {
				t.Errorf("the member is named %q, want %q", m.Name, h.Name)
			}
		})
	}
}

func asVariables(prefix string, flags []string) []string {
	var env []string
	for _, setting := range flags {
		name, value, _ := strings.Cut(setting[len("--"):], "=")
		env = append(env, prefix+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))+"="+value)
	}
	return env
}

func TestOurFlagsAreAlsoVariables(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1)
	h := c.Hosts[0]
	h.Argv = []string{harness.Binary(t), "run", "--client-port", strconv.Itoa(h.ClientPort), "--peer-port", strconv.Itoa(h.PeerPort)}
	h.Env = asVariables("AUTOETCD_", []string{"--address=" + h.IP, "--data-dir=" + h.Dir, "--peers=solo=" + h.Address(), "--cluster=blue"})
	h.Env = append(h.Env, "ETCD_QUOTA_BACKEND_BYTES="+quota)
	h.Start()
	c.AwaitHealthy()
	expectQuota(t, h)
	if s := h.Status(); s.Cluster != "blue" || harness.MemberAt(t, s, h).Name != "solo" {
		t.Errorf("the variables had no effect: %+v", s)
	}
}

func TestFlagsThatEtcdHasDropped(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, "--experimental-initial-corrupt-check=true", "--log-package-levels=etcdserver=WARNING")
	h := c.Hosts[0]
	h.Process.AwaitLog("log-package-levels")

	h.Stop()
	h.Flags = []string{"--discovery=" + h.ClientURL() + "/token"}
	h.Start().Put("a member with data", "needs no discovery")
	harness.ExpectRefusal(t, h.Stop().Wipe(), 2, "discovery")
}

func TestTheEtcdctlLink(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1)
	endpoints := "--endpoints=" + c.Hosts[0].ClientURL()
	harness.Exec(t, harness.Link(t, "etcdctl"), endpoints, "put", "key", "value").Expect(0, "OK")
	harness.Run(t, "etcdctl", endpoints, "get", "key").Expect(0, "value")
	c.ExpectKey("key", "value")
}

func TestStockEtcdOpensOurDataDirectory(t *testing.T) {
	t.Parallel()
	stock := harness.StockEtcd(t)
	c := harness.StartCluster(t, 3)
	writer := c.StartWriter()
	c.Hosts[2].Kill().Wipe().Start() // A joiner's disk is written differently from a founder's.
	before := c.AwaitHealthy()
	writer.Stop()
	c.Stop()

	for _, h := range c.Hosts {
		h.Argv = append([]string{stock}, h.StockFlags(c.Hosts...)...)
	}
	c.Start()
	writer.Verify()
	c.Hosts[0].Put("written by", "stock")
	c.Kill()

	for _, h := range c.Hosts {
		h.Argv = nil
	}
	c.Start()
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	c.ExpectKey("written by", "stock")
}
