//go:build kube

package kube

import (
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

const contivProxyHostPath = "/var/contiv"

var contivProxies = members{namespace: "kube-system", selector: "k8s-app=contiv-api-proxy"}

// contivBasics are the objects of Contiv's other manifests that the old proxy's refers to.
const contivBasics = `
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: kube-system, name: contiv-netmaster}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: kube-system, name: contiv-config}
data: {contiv_etcd: "http://127.0.0.1:6666"}
`

func TestContivsAPIProxyRunsFromTheProfileAndFromItsOldManifest(t *testing.T) {
	l := needLab(t, "put a certificate on its nodes")
	oldManifest := legacy(t, "contiv-api-proxy",
		"contiv/auth_proxy:1.2.1", *image+"\n          command: [autoetcd, proxy]",
		// Rejected today: the old API group, and a DaemonSet without a selector.
		"extensions/v1beta1", "apps/v1",
		"  updateStrategy:", "  selector: {matchLabels: {k8s-app: contiv-api-proxy}}\n  updateStrategy:",
		// No longer scheduled: the masters' label has a new name.
		`node-role.kubernetes.io/master: "true"`, controlPlane+`: ""`,
	)
	masters := taintMasters(t)
	for _, path := range []string{contivHostPath, contivGatewayHostPath, contivProxyHostPath} {
		clearAfterwards(t, path)
	}
	apply(t, contivBasics)
	apply(t, profile(t, "contiv"))
	contiv.explainFailure(t)
	contivProxies.explainFailure(t)
	// Neither is started: the test wants only the key pair and the client.
	proxy := harness.NewProxy(t, harness.NewCluster(t, 1).Hosts[0])
	proxy.NewRSAKey()

	var password, token string
	expectAdminEverywhere := func(t *testing.T) {
		t.Helper()
		for _, pod := range awaitProxies(t, len(masters)) {
			proxy.Address = net.JoinHostPort(pod.Status.HostIP, "10000")
			// The old manifest has no probe, so its pod is ready before the proxy is.
			eventually(t, pod.Spec.NodeName+" to accept the admin's token", func() error {
				reply, err := proxy.Try(token, http.MethodGet, harness.ProxyAPI+"/local_users/", "")
				return unless(err == nil && reply.Status == http.StatusOK, "it answered %s (%v)", reply, err)
			})
		}
		restarts := contivProxies.kubectl(t, "get", "pods", "-l", contivProxies.selector, "-o", "jsonpath={..restartCount}")
		harness.Must(t, unless(strings.Trim(restarts, "0 ") == "", "the proxies' restarts are %s", restarts))
	}

	step(t, "the profile's proxies wait for a certificate, and share one generated password", func(t *testing.T) {
		contiv.awaitHealthy(t, len(masters))
		for _, node := range masters {
			run(t, "install", "-D", "-m", "600", proxy.KeyFile, l.path(t, node, contivProxyHostPath+"/auth_proxy_key.pem"))
			run(t, "install", proxy.CertFile, l.path(t, node, contivProxyHostPath+"/auth_proxy_cert.pem"))
		}
		proxy.Address = net.JoinHostPort(awaitProxies(t, len(masters))[0].Status.HostIP, "10000")
		var passwords []string
		for _, node := range masters {
			if content, err := os.ReadFile(l.path(t, node, contivProxyHostPath+"/admin-password")); err == nil {
				passwords = append(passwords, strings.TrimSpace(string(content)))
			}
		}
		harness.Must(t, unless(len(passwords) == 1, "%d nodes have an admin-password file", len(passwords)))
		password = passwords[0]
	})
	token = proxy.Login("admin", password)
	step(t, "one's token is good on all", expectAdminEverywhere)

	contivProxies.kubectl(t, "delete", "daemonset", "contiv-api-proxy", "--cascade=foreground")
	apply(t, oldManifest)
	contivProxies.explainFailure(t)
	step(t, "the old manifest serves the same store", expectAdminEverywhere)
	step(t, "it stays up on a node tainted NoExecute", func(t *testing.T) {
		before := awaitProxies(t, len(masters))
		// Its eviction shows that the taint has been acted on.
		bystander := startNetplugin(t, masters[0])
		kubectl(t, "taint", "node", masters[0], "autoetcd-test:NoExecute")
		undo(t, "", "kubectl", "taint", "node", masters[0], "autoetcd-test-")
		kubectl(t, "-n", bystander.namespace, "wait", "--for=delete", "pod/"+bystander.name, "--timeout="+patience.String())
		expectAdminEverywhere(t)
		after := awaitProxies(t, len(masters))
		same := slices.EqualFunc(before, after, func(a, b object) bool { return a.Metadata.Name == b.Metadata.Name })
		harness.Must(t, unless(same, "the pods were %+v and are %+v", before, after))
	})
}

func awaitProxies(t *testing.T, n int) (pods []object) {
	t.Helper()
	eventually(t, "the API proxies to be ready", func() (err error) {
		if pods, err = contivProxies.pods(); err != nil {
			return err
		}
		unready := slices.ContainsFunc(pods, func(pod object) bool { return !pod.ready() })
		return unless(len(pods) == n && !unready, "the pods are %+v", pods)
	})
	return pods
}
