package tls

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"sigs.k8s.io/yaml"

	"github.com/autoetcd/autoetcd/test/harness"
)

// getOverTLS makes a whole request, since under TLS 1.3 a client's handshake ends
// before the server has judged its certificate. It returns the server's.
func getOverTLS(h *harness.Host, port int, config *tls.Config) (*x509.Certificate, error) {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	response, err := client.Get("https://" + net.JoinHostPort(h.IP, strconv.Itoa(port)) + "/version")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.TLS.PeerCertificates[0], err
}

func servedCertificate(t *testing.T, c *harness.Cluster, h *harness.Host) *x509.Certificate {
	t.Helper()
	cert, err := getOverTLS(h, h.ClientPort, c.TLS)
	harness.Must(t, err)
	return cert
}

func TestEachPortAdmitsOnlyItsOwnCertificates(t *testing.T) {
	t.Parallel()
	c, caDir := harness.NewTLSCluster(t, 1)
	c.Start()
	c.AwaitHealthy()
	h := c.Hosts[0]

	// With the CAs exchanged, `pki issue` makes a peer's certificate.
	exchanged := t.TempDir()
	for from, to := range map[string]string{"ca.crt": "peer-ca.crt", "ca.key": "peer-ca.key", "peer-ca.crt": "ca.crt", "peer-ca.key": "ca.key"} {
		harness.Must(t, os.Symlink(filepath.Join(caDir, from), filepath.Join(exchanged, to)))
	}
	client, peer := c.TLS, harness.IssueClient(t, exchanged, "peer")
	callers := map[string]*tls.Config{"a client": client, "a peer": peer, "nobody": {}, "a stranger": harness.IssueClient(t, harness.NewCADir(t), "root")}
	for port, admitted := range map[int]*tls.Config{h.ClientPort: client, h.PeerPort: peer} {
		for name, caller := range callers {
			config := caller.Clone()
			config.RootCAs = admitted.RootCAs // so that any refusal is the server's
			if _, err := getOverTLS(h, port, config); (err == nil) != (caller == admitted) {
				t.Errorf("%s at port %d of %s: %v", name, port, h, err)
			}
		}
	}
}

func TestAdminCommandsUseTheCADirectory(t *testing.T) {
	t.Parallel()
	c, _ := harness.NewTLSCluster(t, 3)
	c.Start()
	before := c.AwaitHealthy()
	h, leaver := c.Hosts[0], c.Hosts[2]
	h.Admin("status").Expect(0, "healthy")

	removal := []string{"member", "remove", leaver.Address(), "--yes", "--member", h.Address()}
	harness.Run(t, append(removal, "--insecure")...).Expect(1, "TLS")
	harness.Run(t, append(removal, "--ca-dir", harness.NewCADir(t))...).Expect(1, "peer-ca.crt")
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())

	harness.RemoveMember(h, leaver.Address()).Expect(0)
	leaver.AwaitState("retired")
	leaver.Stop().Wipe().Start()
	harness.ExpectRenewed(t, before, c.AwaitHealthy(), leaver)
}

// On loopback every connection comes from 127.0.0.1, which these hosts do not
// advertise, and their addresses have no names. Stock etcd rejects such peers.
func TestPeersConnectFromAddressesTheyDoNotAdvertise(t *testing.T) {
	t.Parallel()
	c, _ := harness.NewTLSCluster(t, 3, "--cert-names", "etcd.invalid")
	spreadOverLoopback(t, c)
	c.Start()
	c.AwaitHealthy()
	c.Hosts[0].Put("key", "value")
	c.ExpectKey("key", "value")
	harness.Must(t, servedCertificate(t, c, c.Hosts[1]).VerifyHostname("etcd.invalid"))
}

// spreadOverLoopback gives each host an address of its own, so that a
// certificate for one does not fit the others.
func spreadOverLoopback(t *testing.T, c *harness.Cluster) {
	t.Helper()
	for i, h := range c.Hosts {
		h.IP = fmt.Sprint("127.0.0.", 11+i)
	}
	listener, err := net.Listen("tcp", c.Hosts[0].IP+":0")
	if err != nil {
		t.Skipf("this system has one loopback address: %v", err)
	}
	harness.Must(t, listener.Close())
	c.SetPeers(c.Hosts...)
}

func TestAClientThroughASpareVerifiesTheName(t *testing.T) {
	t.Parallel()
	c, _ := harness.NewTLSCluster(t, 3, "--max-voters=1")
	spreadOverLoopback(t, c)
	late := c.Hosts[2]
	c.SetPeers(c.Hosts[:2]...)
	late.Peers = harness.List(c.Hosts...) // it is on no roster but its own
	c.Start(c.Hosts[:2]...)
	c.AwaitVoters(1)
	late.Start()
	c.AwaitVoters(1)
	for _, h := range c.Hosts {
		h.Put("through", h.Name)
		c.ExpectKey("through", h.Name)
		if _, err := getOverTLS(h, h.ClientPort, &tls.Config{RootCAs: c.TLS.RootCAs}); err == nil {
			t.Errorf("%s lends its identity to a caller that has none", h)
		}
	}
}

// kubernetes/kops#8959
func TestShortCertificatesAreRenewed(t *testing.T) {
	t.Parallel()
	c, _ := harness.NewTLSCluster(t, 3, "--cert-lifetime=9s")
	c.Start()
	before := c.AwaitHealthy()
	absent := c.Others(c.Leader())[0]
	expiry := servedCertificate(t, c, absent).NotAfter
	absent.Stop()

	// Each write has a new connection, and so meets the certificate of the moment.
	serials := map[string]bool{}
	harness.Eventually(t, "several renewals, and the absent host's certificate to expire", func() error {
		for _, h := range c.Running() {
			harness.Must(t, h.Try(harness.Patience, func(ctx context.Context, client *clientv3.Client) error {
				_, err := client.Put(ctx, "key", "value")
				return err
			}))
		}
		serials[servedCertificate(t, c, c.Running()[0]).SerialNumber.String()] = true
		if len(serials) < 4 || time.Now().Before(expiry) {
			return fmt.Errorf("%d certificates so far", len(serials))
		}
		return nil
	})
	absent.Start()
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	c.ExpectKey("key", "value")
	absent.Admin("status").Expect(0, "the member certificate renews itself", "the CA expires on")
}

// etcd-io/etcd#13415
func TestProbesStayRightWithTLSAndAuth(t *testing.T) {
	t.Parallel()
	c, caDir := harness.NewTLSCluster(t, 3, "--bcrypt-cost=4")
	c.Start()
	c.AwaitHealthy()
	c.EnableAuth()
	h := c.Hosts[0]
	for _, path := range []string{"/livez", "/readyz", "/health", "/metrics"} {
		harness.ExpectProbe(t, h, path, http.StatusOK)
	}

	// A certificate's name is its user, and the JSON gateway lends none of its own.
	c.User, c.Password = "", ""
	h.Put("key", "by root's certificate")
	c.TLS = harness.IssueClient(t, caDir, "unknown")
	harness.Mentions(t, fmt.Sprint(h.Try(harness.Patience, harness.Read)), "permission denied")
	gateway := http.Client{Transport: &http.Transport{TLSClientConfig: harness.IssueClient(t, caDir, "unknown"), DisableKeepAlives: true}}
	response, err := gateway.Post(h.ClientURL()+"/v3/kv/range", "application/json", strings.NewReader(`{"key":"a2V5"}`))
	harness.Must(t, err)
	harness.Must(t, response.Body.Close())
	if response.StatusCode == http.StatusOK {
		t.Error("the JSON gateway served an unknown user")
	}

	c.Kill(c.Others(h)...)
	h.AwaitState("no-quorum")
	harness.ExpectProbe(t, h, "/readyz", http.StatusServiceUnavailable)
	harness.ExpectProbe(t, h, "/livez", http.StatusOK)
	c.Start()
	c.AwaitHealthy()
}

func TestPKICommands(t *testing.T) {
	t.Parallel()
	dir, empty := harness.NewCADir(t), t.TempDir()
	before, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	harness.Must(t, err)
	harness.Run(t, "pki", "init").Expect(2, "--ca-dir")
	harness.Run(t, "pki", "init", "--ca-dir", dir).Expect(1, "already has")
	harness.Run(t, "pki", "rotate", "--ca-dir", empty).Expect(1, "pki init")
	issue := func(args ...string) harness.Result {
		return harness.Run(t, append([]string{"pki", "issue", "--ca-dir", dir}, args...)...)
	}
	issue("--out", empty).Expect(2, "--name")
	issue("--name", "app").Expect(2, "--out")
	issue("--name", "app", "--out", dir).Expect(2, "overwritten")
	issue("--name", "app", "--out", empty, "--lifetime", "0").Expect(2, "--lifetime")
	if after, _ := os.ReadFile(filepath.Join(dir, "ca.crt")); string(after) != string(before) {
		t.Error("a refused command changed the CA")
	}

	var secret struct {
		Kind     string
		Metadata struct{ Name string }
		Data     map[string][]byte
	}
	harness.Must(t, yaml.Unmarshal([]byte(issue("--name", "system:My App", "--out", "-").Expect(0).Stdout), &secret))
	pair, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"])
	harness.Must(t, err)
	if secret.Kind != "Secret" || secret.Metadata.Name != "system-my-app-etcd-tls" || pair.Leaf.Subject.CommonName != "system:My App" {
		t.Errorf("got the %s %q for %s", secret.Kind, secret.Metadata.Name, pair.Leaf.Subject)
	}
}
