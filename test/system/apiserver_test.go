//go:build system && linux

package system

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

const configMaps = "/api/v1/namespaces/default/configmaps"

type apiServer struct {
	url     string
	client  *http.Client
	process *harness.Process
}

func startAPIServer(t *testing.T, n *network) apiServer {
	t.Helper()
	certs := issue(t, t.TempDir(), n.gateway())
	port := harness.Ports(t, 1)
	api := apiServer{
		url:    "https://" + harness.Loopback(port),
		client: &http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{TLSClientConfig: certs.client}},
	}
	api.process = harness.Spawn(t, "kube-apiserver", harness.Command("kube-apiserver",
		"--etcd-servers="+strings.Join(n.ClientConfig().Endpoints, ","),
		"--bind-address=127.0.0.1", "--secure-port="+strconv.Itoa(port), "--advertise-address="+n.gateway(),
		"--tls-cert-file="+certs.cert, "--tls-private-key-file="+certs.key, "--client-ca-file="+certs.ca,
		"--service-account-key-file="+certs.key, "--service-account-signing-key-file="+certs.key,
		"--service-account-issuer=test", "--service-cluster-ip-range=10.96.0.0/24",
	))
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
		harness.Eventually(t, "kube-apiserver to serve "+path, func() error {
			_, err := api.call(http.MethodGet, path, "")
			return err
		})
	}
	return api
}

func (api apiServer) call(method, path, body string) ([]byte, error) {
	request, err := http.NewRequest(method, api.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := api.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %s", response.Status, answer)
	}
	return answer, err
}

// createObjects makes ConfigMaps until ctx ends, and returns the names of those acknowledged.
func (api apiServer) createObjects(ctx context.Context, count *atomic.Int32) []string {
	var created []string
	for i := 0; ctx.Err() == nil; i++ {
		name := fmt.Sprint("object-", i)
		if _, err := api.call(http.MethodPost, configMaps, fmt.Sprintf(`{"metadata":{"name":%q},"data":{"name":%[1]q}}`, name)); err == nil {
			created = append(created, name)
			count.Add(1)
		}
		time.Sleep(10 * time.Millisecond)
	}
	return created
}

func TestKubernetesLosesNoObjectWhileEachMemberIsWiped(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 3)
	n.Start()
	before := n.AwaitHealthy()
	api := startAPIServer(t, n)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var count atomic.Int32
	result := make(chan []string, 1)
	go func() { result <- api.createObjects(ctx, &count) }()
	awaitProgress := func() {
		goal := count.Load() + 20
		harness.Eventually(t, "more objects", func() error {
			if got := count.Load(); got < goal {
				return fmt.Errorf("%d are created, want %d", got, goal)
			}
			return nil
		})
	}

	awaitProgress()
	for _, h := range n.Hosts {
		h.Kill().Wipe().Start()
		if after := n.AwaitHealthy(); !after.SameCluster(before) || after.Voters[h] == before.Voters[h] {
			t.Fatalf("want a new ID for %s in the same cluster\nbefore: %+v\nafter:  %+v", h, before, after)
		}
		awaitProgress()
	}
	stop()
	created := <-result

	// The first server's cache could hide a loss, so a new one reads them back.
	api.process.Kill()
	answer, err := startAPIServer(t, n).call(http.MethodGet, configMaps, "")
	harness.Must(t, err)
	var list struct {
		Items []struct{ Data map[string]string }
	}
	harness.Must(t, json.Unmarshal(answer, &list))
	stored := map[string]bool{}
	for _, item := range list.Items {
		stored[item.Data["name"]] = true
	}
	if lost := slices.DeleteFunc(slices.Clone(created), func(name string) bool { return stored[name] }); len(lost) > 0 {
		t.Fatalf("%d of %d objects are lost: %v", len(lost), len(created), lost)
	}
}
