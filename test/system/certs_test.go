//go:build system && linux

package system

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
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

// certificates names the files of a CA and of one certificate, which is good for
// both ends of a connection and makes its holder an administrator of Kubernetes.
type certificates struct {
	ca, cert, key string
	// serverOnly has the same key, and is no good for a client.
	serverOnly string
	client     *tls.Config
	// renew writes cert again, with another end.
	renew func(until time.Time)
}

// issue writes them under the names that Karmada uses.
func issue(t *testing.T, dir string, addresses ...string) certificates {
	t.Helper()
	write := func(name, kind string, der []byte, err error) string {
		harness.Must(t, err)
		return harness.WriteFile(t, filepath.Join(dir, name), string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test CA"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test", Organization: []string{"system:masters"}}, NotBefore: from, NotAfter: until,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	for _, address := range addresses {
		leaf.IPAddresses = append(leaf.IPAddresses, net.ParseIP(address))
	}

	var c certificates
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	c.ca = write("etcd-ca.crt", "CERTIFICATE", caDER, err)
	leafDER, err := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey)
	c.cert = write("etcd-server.crt", "CERTIFICATE", leafDER, err)
	renewed := *leaf
	c.renew = func(until time.Time) {
		renewed.NotAfter = until
		der, err := x509.CreateCertificate(rand.Reader, &renewed, ca, key.Public(), caKey)
		harness.Must(t, os.Rename(write("renewed.crt", "CERTIFICATE", der, err), c.cert))
	}
	leaf.ExtKeyUsage = leaf.ExtKeyUsage[:1]
	serverDER, err := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey)
	c.serverOnly = write("server-only.crt", "CERTIFICATE", serverDER, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	c.key = write("etcd-server.key", "EC PRIVATE KEY", keyDER, err)

	root, err := x509.ParseCertificate(caDER)
	harness.Must(t, err)
	c.client = &tls.Config{
		RootCAs:      x509.NewCertPool(),
		Certificates: []tls.Certificate{{Certificate: [][]byte{leafDER}, PrivateKey: key}},
	}
	c.client.RootCAs.AddCert(root)
	return c
}
