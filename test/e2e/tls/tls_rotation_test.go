package tls

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/test/harness"
)

// rotationPause outlasts the 10 s for which a member assumes that old clients exist.
const rotationPause = 13 * time.Second

func copyCADir(t *testing.T, from, to string) {
	t.Helper()
	for _, name := range []string{"ca.crt", "ca.key", "peer-ca.crt", "peer-ca.key"} {
		data, err := os.ReadFile(filepath.Join(from, name))
		harness.Must(t, err)
		harness.Must(t, os.WriteFile(filepath.Join(to, name), data, 0o600))
	}
}

func admitted(client *tls.Config, hosts ...*harness.Host) func() error {
	return func() error {
		for _, h := range hosts {
			if _, err := getOverTLS(h, h.ClientPort, client); err != nil {
				return fmt.Errorf("%s: %w", h, err)
			}
		}
		return nil
	}
}

// awaitShutOut waits until each host has restarted etcd for its CAs, and checks that it then serves
// the new client and refuses the old. To call with the old one any sooner would hold the rotation up.
func awaitShutOut(t *testing.T, old, current *tls.Config, hosts ...*harness.Host) {
	t.Helper()
	for _, h := range hosts {
		h.AwaitStatus("restart etcd for its CAs", func(s status.Status) bool {
			return slices.ContainsFunc(s.Decisions, func(d model.Decision) bool {
				return d.Address == h.Address() && d.Action == "stop etcd" && strings.Contains(d.Reason, "CAs")
			})
		})
		harness.Eventually(t, h.String()+" to drop the old CA", func() error {
			if err := admitted(current, h)(); err != nil {
				return err
			}
			if admitted(old, h)() == nil {
				return errors.New("it admits the old client")
			}
			return nil
		})
	}
}

// etcd-io/etcd#11555
func TestTheCAIsRotatedUnderLoadWithAMemberOff(t *testing.T) {
	t.Parallel()
	source := harness.NewCADir(t)
	c, dirs := harness.NewCluster(t, 3), map[*harness.Host]string{}
	for _, h := range c.Hosts {
		dirs[h] = t.TempDir()
		copyCADir(t, source, dirs[h])
		h.Flags = append(h.Flags, "--ca-dir", dirs[h])
	}
	old := harness.IssueClient(t, source, "app")
	c.TLS = old
	c.Start()
	before := c.AwaitHealthy()
	absent := c.Others(c.Leader())[0].Stop()
	oldIssuer := servedCertificate(t, c, c.Running()[0]).Issuer.String()

	// A new client works at once, even with members that have only the old CA.
	harness.Run(t, "pki", "rotate", "--ca-dir", source).Expect(0, "copy", "reissue")
	c.TLS = harness.IssueClient(t, source, "app")
	writer, tenant := c.StartWriter(c.Hosts...), c.StartTenant("tenant", c.ClientAddresses()...)
	for _, h := range c.Running() {
		copyCADir(t, source, dirs[h])
		harness.Eventually(t, h.String()+" to reissue", func() error {
			if servedCertificate(t, c, h).Issuer.String() == oldIssuer {
				return errors.New("it has its old certificate")
			}
			return nil
		})
	}
	harness.Throughout(t, rotationPause, "the old CA to stay", admitted(old, c.Running()...))
	writer.AwaitProgress()

	// The absent member comes back with only the old CA.
	absent.Start()
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	harness.Must(t, admitted(old, c.Hosts...)())

	copyCADir(t, source, dirs[absent])
	awaitShutOut(t, old, c.TLS, c.Hosts...)
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	writer.AwaitProgress()
	writer.Verify()
	tenant.Verify()

	// A restart does not bring the old CA back, though it is still in the files.
	c.Kill()
	c.Start()
	c.AwaitHealthy()
	for _, h := range c.Hosts {
		if admitted(old, h)() == nil {
			t.Errorf("%s admits the old client again", h)
		}
	}
}

func TestAnOldClientHoldsUpARotation(t *testing.T) {
	t.Parallel()
	c, caDir := harness.NewTLSCluster(t, 1)
	c.Start()
	c.AwaitHealthy()
	h, old := c.Hosts[0], c.TLS

	// A new CA version alone restarts nothing, so even a lone member serves throughout. Each call here has a connection of its own.
	harness.Run(t, "pki", "rotate", "--ca-dir", caDir).Expect(0)
	harness.Throughout(t, rotationPause, "the old CA to stay", admitted(old, h))
	h.AwaitStatus("say what it waits for", harness.WarnsOf(h.Address(), "clients", "reissue"))

	awaitShutOut(t, old, harness.IssueClient(t, caDir, "app"), h)
}

func TestMembersFollowMoreRotationsThanACertificateReaches(t *testing.T) {
	t.Parallel()
	c, caDir := harness.NewTLSCluster(t, 3)
	c.Start()
	before, old := c.AwaitHealthy(), c.TLS
	c.Hosts[0].Put("key", "value")
	// This old client keeps every rotation from finishing.
	<-c.Client().Watch(t.Context(), "key", clientv3.WithCreatedNotify())

	for range 4 {
		harness.Run(t, "pki", "rotate", "--ca-dir", caDir).Expect(0)
	}
	c.TLS = harness.IssueClient(t, caDir, "app")
	awaitShutOut(t, old, c.TLS, c.Hosts...)
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	c.ExpectKey("key", "value")
}
