//go:build system && linux

package system

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

// oldEtcd finds a release that .ci/old-etcds has installed.
func oldEtcd(t *testing.T, version string) string {
	t.Helper()
	if version == "3.7" {
		return harness.StockEtcd(t)
	}
	path := filepath.Join(cmp.Or(os.Getenv("AUTOETCD_TOOLS"), "/var/tmp/autoetcd-tools"), "etcd-"+version, "bin", "etcd")
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("run .ci/old-etcds first: %v", err)
	}
	return path
}

// oldCluster is a cluster whose hosts begin on an old etcd.
type oldCluster struct {
	*harness.Cluster
	t       *testing.T
	version string
	flags   []string
}

func startOldCluster(t *testing.T, version string, size int, flags ...string) *oldCluster {
	t.Helper()
	c := &oldCluster{Cluster: harness.NewCluster(t, size), t: t, version: version}
	c.flags = slices.Concat(flags, []string{"--strict-reconfig-check=false", "--heartbeat-interval=50", "--election-timeout=500"})
	if c.hasV2() {
		c.flags = append(c.flags, "--enable-v2=true")
	}
	for _, h := range c.Hosts {
		c.startOld(h)
	}
	for _, h := range c.Hosts {
		harness.Eventually(t, "the cluster's version to be decided", func() error {
			_, body, err := harness.Fetch(h.ClientURL() + "/version")
			if err == nil && !strings.Contains(body, `"etcdcluster":"`+version) {
				return fmt.Errorf("/version gives %s", body)
			}
			return err
		})
	}
	c.Hosts[0].Put("key", "value")
	return c
}

func (c *oldCluster) hasV2() bool { return c.version < "3.6" }

func (c *oldCluster) startOld(h *harness.Host, flags ...string) {
	h.Argv = slices.Concat([]string{oldEtcd(c.t, c.version)}, h.StockFlags(c.Hosts...), c.flags, flags)
	h.Start()
}

// end signals old members, whose exit status is the signal's, and has them run autoetcd next.
func (c *oldCluster) end(signal syscall.Signal, hosts ...*harness.Host) {
	for _, h := range hosts {
		h.Process.Signal(signal)
		h.Wait()
		h.Argv = nil
	}
}

// replace gives a host a new member by hand, through the first host.
func (c *oldCluster) replace(h *harness.Host) {
	c.t.Helper()
	admin, old := c.Hosts[0], h.Get("key").Header.GetMemberId()
	c.end(syscall.SIGTERM, h)
	admin.Await("remove a member", func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.MemberRemove(ctx, old)
		return unless(err, "member not found")
	})
	admin.Await("add a member", func(ctx context.Context, client *clientv3.Client) error {
		add := client.MemberAddAsLearner
		if c.version == "3.3" {
			add = client.MemberAdd
		}
		_, err := add(ctx, []string{h.PeerURL()})
		return unless(err, "already exists")
	})
	harness.Eventually(c.t, "the others to list the new member", func() error {
		for _, other := range c.Running() {
			_, body, err := harness.Fetch(other.PeerURL() + "/members")
			if err != nil || !strings.Contains(body, h.PeerURL()) || strings.Contains(body, fmt.Sprint(old)) {
				return fmt.Errorf("%s lists %s: %w", other, body, err)
			}
		}
		return nil
	})
	c.startOld(h.Wipe(), "--initial-cluster-state=existing")
	for _, m := range admin.Members().Members {
		if m.GetIsLearner() {
			admin.Await("promote a member", func(ctx context.Context, client *clientv3.Client) error {
				_, err := client.MemberPromote(ctx, m.GetID())
				return unless(err, "only promote a learner member")
			})
		}
	}
	c.ExpectKey("key", "value")
}

// unless forgives the error that a request gives when it is repeated.
func unless(err error, ending string) error {
	if err != nil && strings.HasSuffix(err.Error(), ending) {
		return nil
	}
	return err
}

func (c *oldCluster) v2(method, pathAndQuery string) {
	c.t.Helper()
	harness.Eventually(c.t, method+" "+pathAndQuery, func() error {
		request, err := http.NewRequestWithContext(c.t.Context(), method, c.Hosts[0].ClientURL()+"/v2/keys"+pathAndQuery, nil)
		harness.Must(c.t, err)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("it gives %s", response.Status)
		}
		return nil
	})
}

// forceSnapshot writes enough for a cluster that has --snapshot-count=10.
func (c *oldCluster) forceSnapshot() {
	for i := range 25 {
		c.Hosts[0].Put("filler", fmt.Sprint(i))
	}
}

func (c *oldCluster) memberIDs() (ids []uint64) {
	for _, h := range c.Hosts {
		ids = append(ids, h.Get("key").Header.GetMemberId())
	}
	return ids
}

func expectOneCopy(t *testing.T, h *harness.Host) string {
	t.Helper()
	aside := h.Status().SetAside
	if len(aside) != 1 {
		t.Fatalf("%s has set aside %+v, want one copy", h, aside)
	}
	harness.Mentions(t, aside[0].Reason, "stock etcd")
	return aside[0].Path
}
