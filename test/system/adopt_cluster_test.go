//go:build system && linux

package system

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

func TestAdoptALongLivedCluster(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		version  string
		signal   syscall.Signal
		snapshot bool
	}{
		{"3.3", syscall.SIGTERM, false},
		{"3.3", syscall.SIGKILL, true},
		{"3.4", syscall.SIGTERM, true},
		{"3.4", syscall.SIGKILL, false},
		{"3.5", syscall.SIGKILL, true},
		{"3.5", syscall.SIGTERM, false},
		{"3.6", syscall.SIGTERM, true},
		{"3.6", syscall.SIGKILL, false},
	} {
		t.Run(fmt.Sprintf("%s %s snapshot=%t", test.version, test.signal, test.snapshot), func(t *testing.T) {
			t.Parallel()
			var flags []string
			if test.snapshot {
				flags = []string{"--snapshot-count=10"}
			}
			c := startOldCluster(t, test.version, 3, flags...)
			first := c.Hosts[0]
			c.replace(c.Hosts[2])
			writer := c.StartWriter()
			c.forceSnapshot()
			writer.Stop()
			var lease clientv3.LeaseID
			first.Await("put a leased key", func(ctx context.Context, client *clientv3.Client) error {
				granted, err := client.Grant(ctx, 600)
				if err == nil {
					lease = granted.ID
					_, err = client.Put(ctx, "leased", "value", clientv3.WithLease(lease))
				}
				return err
			})
			// From here on no key is written, so the index in an old database stays behind.
			first.Await("grant a lease", func(ctx context.Context, client *clientv3.Client) error {
				_, err := client.Grant(ctx, 600)
				return err
			})
			c.replace(c.Hosts[1])
			ids := c.memberIDs()
			c.EnableAuth()
			c.ExpectKey("key", "value")
			c.end(test.signal, c.Hosts...)

			c.Start()
			c.AwaitHealthy()
			if after := c.memberIDs(); !slices.Equal(after, ids) {
				t.Fatalf("the members were %x, and are %x", ids, after)
			}
			for _, h := range c.Hosts {
				expectOneCopy(t, h)
			}
			first.AwaitWarning("auth is on", "logged in")
			first.Kill().Wipe().Start()
			c.AwaitHealthy()
			writer.Verify()

			first.Await("revoke the lease", func(ctx context.Context, client *clientv3.Client) error {
				_, err := client.Revoke(ctx, lease)
				return err
			})
			for _, h := range c.Hosts {
				if left := h.Get("leased").Kvs; len(left) != 0 {
					t.Errorf("%s has kept %v beyond its lease", h, left)
				}
			}
			c.User, c.Password = "", ""
			if err := first.Try(harness.Patience, harness.Read); err == nil || !strings.Contains(err.Error(), "user name is empty") {
				t.Errorf("a read without a password gives %v", err)
			}
		})
	}
}

// etcd 3.3 can be killed after it has noted a snapshot in its WAL, and before it has written the file.
func TestAdoptMembersWhoseLastSnapshotsAreMissing(t *testing.T) {
	t.Parallel()
	c := startOldCluster(t, "3.3", 3, "--snapshot-count=10")
	c.forceSnapshot()
	c.Hosts[0].Put("key", "later")
	c.ExpectKey("key", "later")
	ids := c.memberIDs()
	c.end(syscall.SIGTERM, c.Hosts...)
	for i, h := range c.Hosts {
		removeLastSnapshots(t, h, 1+i)
	}

	c.Start()
	c.AwaitHealthy()
	c.ExpectKey("key", "later")
	if after := c.memberIDs(); !slices.Equal(after, ids) {
		t.Fatalf("the members were %x, and are %x", ids, after)
	}
}

func TestAdoptionFindsV2KeysThatOnlyAMissingSnapshotHeld(t *testing.T) {
	t.Parallel()
	c := startOldCluster(t, "3.3", 1, "--snapshot-count=10")
	h := c.Hosts[0]
	c.v2(http.MethodPut, "/contiv.io/state/net?value=1")
	c.forceSnapshot()
	c.end(syscall.SIGTERM, h)
	removeLastSnapshots(t, h, math.MaxInt)
	awaitReason(h.Start(), `v2 keys ("/contiv.io")`)
}

func removeLastSnapshots(t *testing.T, h *harness.Host, atMost int) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(h.Dir, "member", "snap", "*.snap"))
	if len(files) == 0 {
		t.Fatalf("%s has the snapshots %v: %v", h, files, err)
	}
	for _, file := range files[max(0, len(files)-atMost):] {
		harness.Must(t, os.Remove(file))
	}
}

// etcdctl 3.3 and 3.4 leave the former members in the database that they restore.
func TestAdoptAMemberThatWasRestoredFromASnapshot(t *testing.T) {
	t.Parallel()
	c := startOldCluster(t, "3.4", 3)
	h, snapshot := c.Hosts[0], filepath.Join(t.TempDir(), "snapshot")
	etcdctl := filepath.Join(filepath.Dir(oldEtcd(t, "3.4")), "etcdctl")
	harness.Exec(t, etcdctl, "--endpoints", h.ClientURL(), "snapshot", "save", snapshot).Expect(0)
	c.end(syscall.SIGKILL, c.Hosts...)
	h.Dir += "-restored"
	harness.Exec(t, etcdctl, "snapshot", "restore", snapshot, "--data-dir", h.Dir, "--name", h.Name, "--initial-cluster-token", "restored",
		"--initial-cluster", h.Name+"="+h.PeerURL(), "--initial-advertise-peer-urls", h.PeerURL()).Expect(0)
	c.startOld(h)
	h.Put("after", "the restore")
	c.end(syscall.SIGTERM, h)

	h.Start()
	c.AwaitHealthy()
	c.ExpectKey("key", "value")
	c.ExpectKey("after", "the restore")
}

func TestAdoptMemberByMemberUnderLoad(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"3.5", "3.6", "3.7"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			c := startOldCluster(t, version, 3, "--snapshot-count=50")
			ids := c.memberIDs()
			writer := c.StartWriter()
			for i, h := range c.Hosts {
				if i > 0 {
					c.Hosts[0].AwaitState("degraded", h)
				}
				c.end(syscall.SIGTERM, h)
				writer.AwaitProgress()
				h.Start()
				c.ExpectKey("key", "value")
				writer.AwaitProgress()
			}
			c.AwaitHealthy()
			writer.Verify()
			if after := c.memberIDs(); !slices.Equal(after, ids) {
				t.Fatalf("the members were %x, and are %x", ids, after)
			}
		})
	}
}

func TestAdoptionSparesOldPeers(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"3.3", "3.4"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			c := startOldCluster(t, version, 3)
			first, second, last := c.Hosts[0], c.Hosts[1], c.Hosts[2]
			c.end(syscall.SIGTERM, first)
			expectUntouched := harness.Unchanged(t, filepath.Join(first.Dir, "member"))
			first.Start().AwaitState("waiting", second, last)
			awaitReason(first, last.Address()+" runs etcd "+version)
			second.Put("old peers", "live")

			// Two of three are a quorum, but the third is only down.
			c.end(syscall.SIGKILL, second, last)
			second.Start()
			awaitReason(first, "no agent answers for "+last.Address()+":")
			awaitReason(second, "no agent answers for "+last.Address()+":")
			c.startOld(last)
			awaitReason(first, last.Address()+" runs etcd "+version)
			harness.Throughout(t, time.Second, "the old member to live, and etcd to stay stopped", func() error {
				if last.Process.Exited() || strings.Contains(first.Process.Log()+second.Process.Log(), "start etcd") {
					return fmt.Errorf("its log is %s", last.Process.Log())
				}
				return nil
			})
			expectUntouched()

			c.end(syscall.SIGKILL, last)
			last.Wipe().Start()
			c.AwaitHealthy()
			c.ExpectKey("old peers", "live")
		})
	}
}

func awaitReason(h *harness.Host, text string) {
	h.AwaitStatus("say "+text, func(s status.Status) bool { return strings.Contains(s.Reason, text) })
}

func TestAdoptionRefusesV2KeysUntilTheyAreDeleted(t *testing.T) {
	t.Parallel()
	for version, inSnapshot := range map[string]bool{"3.3": false, "3.4": true, "3.5": true} {
		t.Run(fmt.Sprintf("%s snapshot=%t", version, inSnapshot), func(t *testing.T) {
			t.Parallel()
			c := startOldCluster(t, version, 1, "--snapshot-count=10")
			h := c.Hosts[0]
			c.v2(http.MethodPut, "/contiv.io/state/net?value=1")
			c.v2(http.MethodPut, "/_hidden?value=1&ttl=600")
			if inSnapshot {
				c.forceSnapshot()
			}
			c.end(syscall.SIGTERM, h)
			expectUntouched := harness.Unchanged(t, filepath.Join(h.Dir, "member"))
			awaitReason(h.Start(), `v2 keys ("/_hidden", "/contiv.io")`)
			h.Stop()
			expectUntouched()

			c.flags = append(c.flags, "--snapshot-count=10000")
			c.startOld(h)
			c.v2(http.MethodGet, "/contiv.io?quorum=true")
			c.v2(http.MethodDelete, "/contiv.io?recursive=true")
			h.Put("between", "deletes")
			c.v2(http.MethodPut, "/_hidden?value=2&prevValue=1")
			c.v2(http.MethodDelete, "/_hidden")
			c.end(syscall.SIGKILL, h)
			h.Start()
			c.AwaitHealthy()
			h.Put("after", "adoption")
			h.Kill().Start()
			c.ExpectKey("between", "deletes")
			c.ExpectKey("after", "adoption")

			// The copy is the way back.
			h.Dir = expectOneCopy(t, h)
			h.Stop()
			c.startOld(h)
			c.ExpectKey("between", "deletes")
		})
	}
}

func TestAdoptionWaitsForRoom(t *testing.T) {
	t.Parallel()
	c := startOldCluster(t, "3.4", 1)
	h := c.Hosts[0]
	c.end(syscall.SIGTERM, h)
	small := t.TempDir()
	harness.Must(t, syscall.Mount("tmpfs", small, "tmpfs", 0, "size=160m"))
	t.Cleanup(func() { _ = syscall.Unmount(small, syscall.MNT_DETACH) })
	harness.Exec(t, "cp", "-a", "--sparse=never", filepath.Join(h.Dir, "member"), small).Expect(0)
	h.Dir = small

	awaitReason(h.Start(), "no room")
	if aside := h.Status().SetAside; len(aside) != 0 {
		t.Fatalf("it has set aside %+v", aside)
	}
	harness.Must(t, syscall.Mount("tmpfs", small, "tmpfs", syscall.MS_REMOUNT, "size=512m"))
	c.ExpectKey("key", "value")
	expectOneCopy(t, h)
}

// The old manifests run one member, whose plain peer URL names no other host.
func TestAdoptASingleMemberAndGrowItUnderTLS(t *testing.T) {
	t.Parallel()
	for name, old := range map[string]struct {
		version string
		flags   []string
	}{
		"calico":  {"3.3", []string{"--name=calico"}},
		"karmada": {"3.5", []string{"--name=etcd0", "--initial-cluster=etcd0=http://localhost:2380", "--initial-cluster-state=new"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := &oldCluster{Cluster: harness.NewCluster(t, 3), t: t}
			h := c.Hosts[1]
			h.Argv = append([]string{
				oldEtcd(t, old.version), "--data-dir=" + h.Dir, "--listen-peer-urls=" + h.PeerURL(),
				"--listen-client-urls=" + h.ClientURL(), "--advertise-client-urls=" + h.ClientURL(),
				"--initial-advertise-peer-urls=http://localhost:2380",
			}, old.flags...)
			h.Start().Put("key", "value")
			before := h.Get("key").Header
			c.end(syscall.SIGTERM, h)

			useOwnCAs(t, c.Cluster)
			c.Start()
			c.AwaitHealthy()
			c.ExpectKey("key", "value")
			if after := h.Get("key").Header; after.GetClusterId() != before.GetClusterId() || after.GetMemberId() != before.GetMemberId() {
				t.Fatalf("the member was %v, and is %v", before, after)
			}
			for _, m := range h.Members().Members {
				if !strings.HasPrefix(m.GetPeerURLs()[0], "https://127.0.0.1:") {
					t.Errorf("a member is left at %v", m.GetPeerURLs())
				}
			}
		})
	}
}

func useOwnCAs(t *testing.T, c *harness.Cluster) {
	t.Helper()
	cas, client := t.TempDir(), t.TempDir()
	harness.Run(t, "pki", "init", "--ca-dir", cas).Expect(0)
	harness.Run(t, "pki", "issue", "--ca-dir", cas, "--name", "test", "--out", client).Expect(0)
	var err error
	c.TLS, err = transport.TLSInfo{
		TrustedCAFile: filepath.Join(client, "ca.crt"), CertFile: filepath.Join(client, "tls.crt"), KeyFile: filepath.Join(client, "tls.key"),
	}.ClientConfig()
	harness.Must(t, err)
	for _, h := range c.Hosts {
		h.Flags = append(h.Flags, "--ca-dir", cas)
	}
}
