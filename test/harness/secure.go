package harness

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
)

// WithAndWithoutAuth runs a test on two healthy clusters of three, one with
// etcd's auth on. autoetcd is never told the password.
func WithAndWithoutAuth(t *testing.T, test func(*testing.T, *Cluster)) {
	t.Helper()
	for _, auth := range []bool{false, true} {
		t.Run(fmt.Sprint("auth=", auth), func(t *testing.T) {
			t.Parallel()
			c := StartCluster(t, 3, "--bcrypt-cost=4")
			if auth {
				c.EnableAuth()
			}
			test(t, c)
		})
	}
}

// SaveAsRoot saves a snapshot with etcdctl and the given login flags, and returns its path.
func SaveAsRoot(t *testing.T, h *Host, asRoot []string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "snapshot.db")
	Run(t, append([]string{"etcdctl", "--endpoints", h.ClientURL(), "snapshot", "save", file}, asRoot...)...).Expect(0)
	return file
}

// NewTLSCluster prepares hosts that share a CA directory, and starts none of them.
func NewTLSCluster(t *testing.T, size int, flags ...string) (c *Cluster, caDir string) {
	t.Helper()
	caDir = NewCADir(t)
	c = NewCluster(t, size, append(flags, "--ca-dir", caDir)...)
	c.TLS, c.AdminFlags = IssueClient(t, caDir, "root"), []string{"--ca-dir", caDir}
	return c, caDir
}

// NewCADir returns a directory that holds a new CA.
func NewCADir(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "ca")
	Run(t, "pki", "init", "--ca-dir", dir).Expect(0)
	return dir
}

// IssueClient returns the settings of a client that checks the server's name.
func IssueClient(t *testing.T, caDir, name string) *tls.Config {
	t.Helper()
	out := t.TempDir()
	Run(t, "pki", "issue", "--ca-dir", caDir, "--name", name, "--out", out).Expect(0)
	return ClientTLS(t, filepath.Join(out, "tls.crt"), filepath.Join(out, "tls.key"), filepath.Join(out, "ca.crt"))
}

// ClientTLS returns the TLS config of a client with these files.
func ClientTLS(t *testing.T, cert, key, ca string) *tls.Config {
	t.Helper()
	config, err := transport.TLSInfo{CertFile: cert, KeyFile: key, TrustedCAFile: ca}.ClientConfig()
	Must(t, err)
	return config
}
