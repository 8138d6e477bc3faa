//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

const kubernetesObjects = 20_000

// measureKubernetes is the CPU that etcd uses while kube-apiserver creates ConfigMaps and lists them.
func measureKubernetes(t *testing.T, s side) float64 {
	if _, err := exec.LookPath("kube-apiserver"); err != nil {
		t.Skip(err)
	}
	c := harness.NewCluster(t, 3)
	own, port := s.startSecurely(t, c), harness.Ports(t, 1)
	harness.Spawn(t, "kube-apiserver", harness.Command("kube-apiserver",
		"--etcd-servers="+strings.Join(c.ClientConfig().Endpoints, ","),
		"--etcd-cafile="+own.CertFile, "--etcd-certfile="+own.CertFile, "--etcd-keyfile="+own.KeyFile,
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port), "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--tls-cert-file="+own.CertFile, "--tls-private-key-file="+own.KeyFile,
		"--token-auth-file="+harness.WriteFile(t, filepath.Join(t.TempDir(), "tokens"), "token,admin,1,system:masters\n"),
		"--service-account-key-file="+own.KeyFile, "--service-account-signing-key-file="+own.KeyFile,
		"--service-account-issuer=bench", "--service-cluster-ip-range=10.96.0.0/24",
	))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: c.TLS.Clone(), MaxIdleConnsPerHost: inFlight}}
	call := func(method, path, body string) ([]byte, error) {
		request, err := http.NewRequestWithContext(t.Context(), method, "https://"+harness.Loopback(port)+path, strings.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header = http.Header{"Authorization": {"Bearer token"}, "Content-Type": {"application/json"}}
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusMultipleChoices {
			return nil, fmt.Errorf("%s %s: %s", method, path, response.Status)
		}
		return io.ReadAll(response.Body)
	}
	const namespace = "/api/v1/namespaces/default"
	for _, path := range []string{"/readyz", namespace} {
		harness.Eventually(t, "kube-apiserver", func() error {
			_, err := call(http.MethodGet, path, "")
			return err
		})
	}

	before, count := cpuTime(t, c.Hosts...), kubernetesObjects / *shrink
	each(count, inFlight, func(i int) {
		object := fmt.Sprintf(`{"metadata":{"name":"object-%d"},"data":{"value":%q}}`, i, payload)
		if _, err := call(http.MethodPost, namespace+"/configmaps", object); err != nil {
			t.Error(err)
		}
	})
	answer, err := call(http.MethodGet, namespace+"/configmaps", "")
	harness.Must(t, err)
	used := cpuTime(t, c.Hosts...) - before
	var list struct{ Items []struct{} }
	if harness.Must(t, json.Unmarshal(answer, &list)); len(list.Items) != count {
		t.Fatalf("%d of %d objects are listed", len(list.Items), count)
	}
	return float64(used.Milliseconds())
}
