package tls

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

const year = 365 * 24 * time.Hour

// ownFiles are certificates that some other tool has issued.
type ownFiles struct {
	cert, key, ca string

	issuer tls.Certificate
	signer *ecdsa.PrivateKey
}

func newOwnFiles(t *testing.T, caDir string, lifetime time.Duration, ip string) *ownFiles {
	t.Helper()
	dir := t.TempDir()
	f := &ownFiles{cert: filepath.Join(dir, "own.crt"), key: filepath.Join(dir, "own.key"), ca: filepath.Join(caDir, "ca.crt")}
	var err error
	f.issuer, err = tls.LoadX509KeyPair(f.ca, filepath.Join(caDir, "ca.key"))
	harness.Must(t, err)
	f.signer, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	der, err := x509.MarshalECPrivateKey(f.signer)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(f.key, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600))
	f.renew(t, lifetime, ip)
	return f
}

func (f *ownFiles) renew(t *testing.T, lifetime time.Duration, ip string) {
	t.Helper()
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "own"}, IPAddresses: []net.IP{net.ParseIP(ip)},
		NotBefore: time.Now().Add(-year), NotAfter: time.Now().Add(lifetime),
	}, f.issuer.Leaf, f.signer.Public(), f.issuer.PrivateKey)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(f.cert+".new", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	harness.Must(t, os.Rename(f.cert+".new", f.cert))
}

// useOn has the host serve both ports with the files, by stock flags alone.
func (f *ownFiles) useOn(t *testing.T, c *harness.Cluster, h *harness.Host) {
	t.Helper()
	c.TLS = &tls.Config{}
	h.Argv = []string{harness.Binary(t), "run"}
	for _, flag := range h.StockFlags(c.Hosts...) {
		h.Argv = append(h.Argv, strings.ReplaceAll(flag, "http://", "https://"))
	}
	for _, prefix := range []string{"--", "--peer-"} {
		h.Argv = append(h.Argv, prefix+"cert-file="+f.cert, prefix+"key-file="+f.key, prefix+"trusted-ca-file="+f.ca)
	}
}

func TestOwnCertificatesWorkAndWarnBeforeTheyExpire(t *testing.T) {
	t.Parallel()
	caDir, c := harness.NewCADir(t), harness.NewCluster(t, 3)
	lasting, ending := newOwnFiles(t, caDir, year, "127.0.0.1"), newOwnFiles(t, caDir, 24*time.Hour, "127.0.0.1")
	for i, files := range []*ownFiles{ending, lasting, lasting} {
		files.useOn(t, c, c.Hosts[i])
	}
	c.TLS = harness.IssueClient(t, caDir, "app")
	c.AdminFlags = []string{"--cacert", lasting.ca, "--cert", lasting.cert, "--key", lasting.key}
	c.Start()
	c.AwaitHealthy()
	h := c.Hosts[0]
	h.Put("key", "value")
	c.ExpectKey("key", "value")

	h.AwaitStatus("warn of the expiry", harness.WarnsOf(ending.cert, "expires"))
	if s := c.Hosts[1].Status(); harness.WarnsOf(lasting.cert)(s) {
		t.Errorf("a sound certificate draws %q", s.Warnings)
	}
	ending.renew(t, year, h.IP)
	if end := servedCertificate(t, c, h).NotAfter; time.Until(end) < year/2 {
		t.Errorf("the renewed certificate is not served; this one ends %s", end)
	}
	h.AwaitStatus("stop warning", func(s status.Status) bool { return !harness.WarnsOf(ending.cert)(s) })
	harness.RemoveMember(h, c.Hosts[2].Address()).Expect(0)
}

func TestAMissingSANIsNamed(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1)
	files, h := newOwnFiles(t, harness.NewCADir(t), year, "127.0.0.9"), c.Hosts[0]
	files.useOn(t, c, h)
	h.Start().AwaitStatus("name the SAN", harness.WarnsOf(files.cert, "SAN", h.IP))
}

func TestUnusableCertificatesAreNamedAtStart(t *testing.T) {
	t.Parallel()
	caDir := harness.NewCADir(t)
	expired, mismatched := newOwnFiles(t, caDir, -time.Minute, "127.0.0.1"), newOwnFiles(t, caDir, year, "127.0.0.1")
	mismatched.key = expired.key
	for cause, files := range map[string]*ownFiles{"expired": expired, "does not match": mismatched} {
		c := harness.NewCluster(t, 1)
		h := c.Hosts[0]
		files.useOn(t, c, h)
		h.Start().Process.AwaitLog(cause)
		harness.Mentions(t, h.Process.Log(), files.cert)
		h.AwaitStatus("name the file", func(s status.Status) bool {
			return harness.WarnsOf(files.cert, cause)(s) || strings.Contains(s.Reason, files.cert)
		})
	}
}

func TestAnUnusableCADirectoryIsNamedAtStart(t *testing.T) {
	t.Parallel()
	mixed := harness.NewCADir(t)
	harness.Must(t, os.Rename(filepath.Join(harness.NewCADir(t), "ca.key"), filepath.Join(mixed, "ca.key")))
	for cause, dir := range map[string]string{"pki init": t.TempDir(), "ca.key does not match": mixed} {
		h := harness.NewCluster(t, 1, "--ca-dir", dir).Hosts[0]
		h.Start().Process.AwaitLog(cause)
		harness.ExpectNoData(t, h)
	}
}
