//go:build system && linux

package system

import (
	"encoding/json"
	"errors"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/autoetcd/autoetcd/test/harness"
)

const secretsPath = "/api/v1/namespaces/default/secrets"

func (c *controlPlane) storedCAs() map[string][]byte {
	c.t.Helper()
	var secret struct{ Data map[string][]byte }
	harness.Must(c.t, json.Unmarshal(c.must(http.MethodGet, secretsPath+"/etcd-ca", ""), &secret))
	return secret.Data
}

func (c *controlPlane) emptySecret() { c.apply(secretsPath, "etcd-ca", `"data":{}`) }

func (c *controlPlane) pki(args ...string) harness.Result {
	cmd := harness.Command(slices.Concat([]string{harness.Binary(c.t), "pki"}, args, []string{"--kube-ca-secret", "default/etcd-ca"})...)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+c.kubeconfig)
	return harness.Spawn(c.t, "pki", cmd).Wait()
}

// issueClient gives the test's clients a certificate, once the Secret has CAs.
func (c *controlPlane) issueClient() {
	c.t.Helper()
	out := c.t.TempDir()
	harness.Eventually(c.t, "the Secret to be filled", func() error {
		if len(c.storedCAs()) == 0 {
			return errors.New("it is empty")
		}
		return nil
	})
	c.pki("issue", "--name", "app", "--out", out).Expect(0)
	files := transport.TLSInfo{CertFile: filepath.Join(out, "tls.crt"), KeyFile: filepath.Join(out, "tls.key"), TrustedCAFile: filepath.Join(out, "ca.crt")}
	var err error
	c.n.TLS, err = files.ClientConfig()
	harness.Must(c.t, err)
}

func TestAnEmptiedCASecretNeverGetsNewCAsUnasked(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 3)
	api := newControlPlane(t, n)
	api.addMasters(n.Hosts...)
	api.applyDaemonSet(onMasters)
	api.installWitness()
	api.emptySecret()
	api.grant("apps", "daemonsets", "etcd", "get")
	api.grant("", "nodes", "", "list")
	api.grant("", "secrets", "etcd-ca", "get", "update")
	api.runAsDaemonSet("--kube-ca-secret", "default/etcd-ca")
	for _, h := range n.Hosts {
		h.Argv = slices.DeleteFunc(h.Argv, func(arg string) bool { return arg == "--insecure" })
	}
	n.Start()
	api.issueClient()
	n.AwaitHealthy()
	n.Hosts[0].Put("key", "value")
	original := api.storedCAs()
	holdsOriginal := func() error {
		if !reflect.DeepEqual(api.storedCAs(), original) {
			return errors.New("the Secret does not hold the first CAs")
		}
		return nil
	}

	// The running members refill it for one that restarts, and as they exit.
	api.emptySecret()
	n.Hosts[0].Kill().Start()
	harness.Eventually(t, "a refill", holdsOriginal)
	n.AwaitHealthy()
	n.ExpectKey("key", "value")
	api.emptySecret()
	n.Stop()
	harness.Must(t, holdsOriginal())

	// With nobody left to refill it, a blank host goes by the witness, or else by the others.
	api.emptySecret()
	blank := n.Hosts[0].Wipe().Start()
	awaitComplaint(blank, "etcd-witness records that the cluster exists", "pki init")
	n.Start()
	for _, h := range n.Others(blank) {
		awaitComplaint(h, "this host holds the cluster's data", "pki init")
	}
	api.installWitness()
	awaitComplaint(blank, "knows of a cluster")
	harness.Throughout(t, 2*time.Second, "an empty Secret", func() error {
		if len(api.storedCAs()) > 0 {
			return errors.New("it has new CAs")
		}
		return nil
	})

	api.pki("init").Expect(0)
	api.pki("init").Expect(1, "already has CAs")
	api.issueClient()
	n.AwaitHealthy()
	n.ExpectKey("key", "value")
}

func TestNewCAsOverRestoredDataAreNamed(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	api := newControlPlane(t, n)
	api.addMasters(n.Hosts...)
	api.applyDaemonSet(onMasters)
	api.grant("apps", "daemonsets", "etcd", "get")
	api.grant("", "nodes", "", "list")
	api.grant("", "secrets", "etcd-ca", "get", "update")
	api.runAsDaemonSet("--kube-ca-secret", "default/etcd-ca", "--backup", "file://"+t.TempDir(), "--recover-after", "1s")
	h := n.Hosts[0]
	h.Argv = slices.DeleteFunc(h.Argv, func(arg string) bool { return arg == "--insecure" })
	install := func() {
		api.installWitness()
		api.emptySecret()
		h.Start()
		api.issueClient()
		n.AwaitHealthy()
	}
	install()
	h.Put("key", "value")
	n.AwaitBackup()
	if s := h.Status(); harness.WarnsOf("CAs are new")(s) {
		t.Errorf("a first install warns: %q", s.Warnings)
	}

	h.Stop().Wipe()
	install()
	n.ExpectKey("key", "value")
	awaitComplaint(h, "the CAs are new", "pki issue")
}
