//go:build kube

package kube

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/autoetcd/autoetcd/test/harness"
)

// karmadaCertificates returns a directory of the files that Karmada's installer
// puts in its Secret. The client is also an administrator of the API server.
func karmadaCertificates(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	var ca *x509.Certificate
	var caKey *ecdsa.PrivateKey
	issue := func(name string, cert *x509.Certificate) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		harness.Must(t, err)
		if cert.IsCA {
			ca, caKey = cert, key
		}
		cert.Subject.CommonName, cert.NotBefore, cert.NotAfter = name, time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
		certDER, err := x509.CreateCertificate(rand.Reader, cert, ca, key.Public(), caKey)
		harness.Must(t, err)
		keyDER, err := x509.MarshalECPrivateKey(key)
		harness.Must(t, err)
		harness.WriteFile(t, filepath.Join(dir, name+".crt"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})))
		harness.WriteFile(t, filepath.Join(dir, name+".key"), string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})))
	}
	issue("etcd-ca", &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	issue("etcd-server", &x509.Certificate{
		DNSNames:    []string{"localhost", "*.etcd.karmada-system.svc.cluster.local", "*.karmada-system.svc.cluster.local"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	})
	issue("etcd-client", &x509.Certificate{Subject: pkix.Name{Organization: []string{"system:masters"}}})
	return dir
}

// Without its watch cache, which could hide a loss, every read goes to etcd.
const apiServerPod = `
apiVersion: v1
kind: Pod
metadata: {namespace: karmada-system, name: apiserver, labels: {app: apiserver}}
spec:
  terminationGracePeriodSeconds: 0
  tolerations: [{operator: Exists}]
  containers:
    - name: apiserver
      image: %q
      command:
        - kube-apiserver
        - --etcd-servers=` + karmadaEndpoint + `
        - --etcd-cafile=/tls/etcd-ca.crt
        - --etcd-certfile=/tls/etcd-client.crt
        - --etcd-keyfile=/tls/etcd-client.key
        - --watch-cache=false
        - --tls-cert-file=/tls/etcd-server.crt
        - --tls-private-key-file=/tls/etcd-server.key
        - --client-ca-file=/tls/etcd-ca.crt
        - --authorization-mode=RBAC
        - --service-account-issuer=test
        - --service-account-key-file=/tls/etcd-server.key
        - --service-account-signing-key-file=/tls/etcd-server.key
        - --service-cluster-ip-range=10.96.0.0/24
      readinessProbe: {httpGet: {scheme: HTTPS, port: 6443, path: /readyz}, periodSeconds: 1}
      volumeMounts: [{name: tls, mountPath: /tls}]
  volumes:
    - {name: tls, secret: {secretName: ` + karmadaSecret + `}}
`

// startAPIServer runs a kube-apiserver in a pod, as Karmada does.
func startAPIServer(t *testing.T, files string) api {
	t.Helper()
	apply(t, fmt.Sprintf(apiServerPod, *apiServerImage))
	members{namespace: karmada.namespace, selector: "app=apiserver"}.explainFailure(t)
	awaitPod(t, karmada.namespace, "apiserver")
	inner, err := newAPI(&rest.Config{
		Host: "https://" + forward(t, karmada.namespace, "apiserver", 6443),
		TLSClientConfig: rest.TLSClientConfig{
			CAFile:   filepath.Join(files, "etcd-ca.crt"),
			CertFile: filepath.Join(files, "etcd-client.crt"),
			KeyFile:  filepath.Join(files, "etcd-client.key"),
		},
	})
	harness.Must(t, err)
	return inner
}

// forward returns a loopback address that leads to a pod's port.
func forward(t *testing.T, namespace, pod string, port int) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "kubectl", "-n", namespace, "port-forward", "--address=127.0.0.1", pod, fmt.Sprint(":", port))
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	harness.Must(t, err)
	go func() { _, _ = io.Copy(io.Discard, stdout) }()
	return find(t, `Forwarding from (\S+)`, line)
}

const configMaps = "/api/v1/namespaces/default/configmaps"

// creator makes objects without pause, and remembers those acknowledged.
type creator struct {
	api
	mu      sync.Mutex
	created []string
	lastErr error
}

func (a api) keepCreating(t *testing.T) *creator {
	c := &creator{api: a}
	var running sync.WaitGroup
	running.Go(func() { c.create(t.Context()) })
	t.Cleanup(running.Wait)
	return c
}

func (c *creator) create(ctx context.Context) {
	for i := 0; ctx.Err() == nil; i++ {
		name := fmt.Sprint("object-", i)
		err := c.call(http.MethodPost, configMaps, fmt.Sprintf(`{"metadata":{"name":%q}}`, name), new(any))
		c.mu.Lock()
		if c.lastErr = err; err == nil {
			c.created = append(c.created, name)
		}
		c.mu.Unlock()
		time.Sleep(pollInterval / 2)
	}
}

func (c *creator) progress() (created []string, lastErr error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.created), c.lastErr
}

// verify waits for new objects to be acknowledged, and then finds all that ever were.
func (c *creator) verify(t *testing.T) {
	t.Helper()
	earlier, _ := c.progress()
	var created []string
	var stored []object
	eventually(t, "the API server to write and read", func() (err error) {
		if created, err = c.progress(); len(created) < len(earlier)+3 {
			return fmt.Errorf("it has created %d more objects; last error: %w", len(created)-len(earlier), err)
		}
		stored, err = c.list(configMaps, "")
		return err
	})
	found := map[string]bool{}
	for _, o := range stored {
		found[o.Metadata.Name] = true
	}
	if lost := slices.DeleteFunc(slices.Clone(created), func(name string) bool { return found[name] }); len(lost) > 0 {
		t.Fatalf("%d of %d objects are lost: %v", len(lost), len(created), lost)
	}
}
