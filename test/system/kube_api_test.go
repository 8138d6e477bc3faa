//go:build system && linux

package system

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	nodesPath        = "/api/v1/nodes"
	daemonSetsPath   = "/apis/apps/v1/namespaces/default/daemonsets"
	statefulSetsPath = "/apis/apps/v1/namespaces/default/statefulsets"
	rbacPath         = "/apis/rbac.authorization.k8s.io/v1"

	onMasters = `"nodeSelector":{"master":""}`
)

// controlPlane is a real kube-apiserver at a network's gateway, with a store of its own and no
// kubelets. The test is its administrator; the hosts are the user "member", who starts with no rights.
type controlPlane struct {
	apiServer
	t          *testing.T
	n          *network
	argv       []string
	kubeconfig string
}

func newControlPlane(t *testing.T, n *network) *controlPlane {
	t.Helper()
	dir := t.TempDir()
	certs := issue(t, dir, n.gateway())
	c := &controlPlane{t: t, n: n, apiServer: apiServer{
		url:    "https://" + n.gateway() + ":6443",
		client: &http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{TLSClientConfig: certs.client}},
	}}
	c.argv = []string{
		"kube-apiserver", "--etcd-servers=" + harness.StartCluster(t, 1).Hosts[0].ClientURL(),
		"--bind-address=" + n.gateway(), "--advertise-address=" + n.gateway(), "--authorization-mode=RBAC",
		"--token-auth-file=" + harness.WriteFile(t, filepath.Join(dir, "tokens"), "token,member,1\n"),
		"--tls-cert-file=" + certs.cert, "--tls-private-key-file=" + certs.key, "--client-ca-file=" + certs.ca,
		"--service-account-key-file=" + certs.key, "--service-account-signing-key-file=" + certs.key,
		"--service-account-issuer=test", "--service-cluster-ip-range=10.96.0.0/24",
	}
	c.kubeconfig = harness.WriteFile(t, filepath.Join(dir, "kubeconfig"), fmt.Sprintf(`
current-context: test
contexts: [{name: test, context: {cluster: test, user: member}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: member, user: {token: token}}]`, c.url, certs.ca))
	c.start()
	return c
}

func (c *controlPlane) start() {
	c.t.Helper()
	c.process = harness.Spawn(c.t, "kube-apiserver", harness.Command(c.argv...))
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
		harness.Eventually(c.t, "kube-apiserver to serve "+path, func() error {
			_, err := c.call(http.MethodGet, path, "")
			return err
		})
	}
}

func (c *controlPlane) must(method, path, body string) []byte {
	c.t.Helper()
	answer, err := c.call(method, path, body)
	harness.Must(c.t, err)
	return answer
}

// apply creates or replaces an object, given its fields beside metadata.
func (c *controlPlane) apply(collection, name, fields string) {
	c.t.Helper()
	body := fmt.Sprintf(`{"metadata":{"name":%q},%s}`, name, fields)
	if _, err := c.call(http.MethodGet, collection+"/"+name, ""); err == nil {
		c.must(http.MethodPut, collection+"/"+name, body)
	} else {
		c.must(http.MethodPost, collection, body)
	}
}

// grant gives the members verbs on the one object so named in the default namespace, or on all Nodes.
func (c *controlPlane) grant(group, resource, name string, verbs ...string) {
	c.t.Helper()
	path, kind, only := rbacPath+"/namespaces/default/role", "Role", fmt.Sprintf(`,"resourceNames":[%q]`, name)
	if resource == "nodes" {
		path, kind, only = rbacPath+"/clusterrole", "ClusterRole", ""
	}
	c.apply(path+"s", resource, fmt.Sprintf(`"rules":[{"apiGroups":[%q],"resources":[%q],"verbs":["%s"]%s}]`,
		group, resource, strings.Join(verbs, `","`), only))
	c.apply(path+"bindings", resource, fmt.Sprintf(`"subjects":[{"kind":"User","name":"member"}],"roleRef":{"kind":%q,"name":%q}`, kind, resource))
}

// addNode registers a Node that is tainted, cordoned and never ready. An empty ip leaves it without one.
func (c *controlPlane) addNode(name, labels, ip string) {
	c.t.Helper()
	addresses := fmt.Sprintf(`{"type":"Hostname","address":%q}`, name)
	if ip != "" {
		addresses += fmt.Sprintf(`,{"type":"InternalIP","address":%q}`, ip)
	}
	c.must(http.MethodPost, nodesPath, fmt.Sprintf(`{"metadata":{"name":%q,"labels":{%s}},
		"spec":{"unschedulable":true,"taints":[{"key":"master","effect":"NoSchedule"}]},"status":{"addresses":[%s]}}`, name, labels, addresses))
}

func (c *controlPlane) addMasters(hosts ...*harness.Host) {
	c.t.Helper()
	for _, h := range hosts {
		c.addNode("node-"+h.Name, `"master":""`, h.IP)
	}
}

func workload(spec, podSpec string) string {
	return fmt.Sprintf(`"spec":{%s"selector":{"matchLabels":{"app":"etcd"}},
		"template":{"metadata":{"labels":{"app":"etcd"}},"spec":{%s"containers":[{"name":"etcd","image":"etcd"}]}}}`, spec, podSpec)
}

func (c *controlPlane) applyDaemonSet(placement string) {
	c.t.Helper()
	c.apply(daemonSetsPath, "etcd", workload("", placement+","))
}

func (c *controlPlane) applyStatefulSet(replicas int, policy string) {
	c.t.Helper()
	c.apply(statefulSetsPath, "etcd", workload(fmt.Sprintf(`"replicas":%d,"serviceName":"peers","podManagementPolicy":%q,`, replicas, policy), ""))
}

func (c *controlPlane) installWitness() {
	c.t.Helper()
	c.apply(configMaps, "etcd-witness", `"data":{}`)
	c.grant("", "configmaps", "etcd-witness", "get", "update")
}

// witnessedLineage returns the lineage in the witness, or "" if it is empty.
func (c *controlPlane) witnessedLineage() string {
	c.t.Helper()
	var (
		configMap struct{ Data map[string]string }
		record    struct{ Generation struct{ Lineage string } }
	)
	harness.Must(c.t, json.Unmarshal(c.must(http.MethodGet, configMaps+"/etcd-witness", ""), &configMap))
	if text := configMap.Data["witness.json"]; text != "" {
		harness.Must(c.t, json.Unmarshal([]byte(text), &record))
	}
	return record.Generation.Lineage
}

// runAs makes every host a member with the given flags.
func (c *controlPlane) runAs(flags ...string) {
	for _, h := range c.n.Hosts {
		h.Argv = append([]string{harness.Binary(c.t), "run", "--insecure", "--data-dir", filepath.Base(h.Dir)}, flags...)
		h.Env = []string{"KUBECONFIG=" + c.kubeconfig}
	}
}

// runAsDaemonSet gives each host its address as the chart does.
func (c *controlPlane) runAsDaemonSet(flags ...string) {
	c.runAs(append(flags, "--kube-daemonset", "default/etcd")...)
	for _, h := range c.n.Hosts {
		h.Env = append(h.Env, "AUTOETCD_ADDRESS="+h.IP)
	}
}

// runAsStatefulSet gives each host the host name and the hosts file entry of a pod.
func (c *controlPlane) runAsStatefulSet() {
	c.runAs("--kube-statefulset", "default/etcd")
	lines := "127.0.0.1\tlocalhost\n"
	for i, h := range c.n.Hosts {
		pod := fmt.Sprint("etcd-", i)
		lines += fmt.Sprintf("%s\t%s.peers.default.svc.cluster.local\t%[2]s\n", h.IP, pod)
		h.Wrapper = append(h.Wrapper, "unshare", "--uts", "sh", "-ec", `hostname "$0"; exec "$@"`, pod)
	}
	harness.WriteFile(c.t, c.n.hostsFile, lines)
}

// awaitComplaint waits until a host's status holds all the texts, and its log the first.
func awaitComplaint(h *harness.Host, texts ...string) status.Status {
	s := h.AwaitStatus(fmt.Sprintf("a status that says %q", texts), func(s status.Status) bool {
		said := strings.Join(append(s.Warnings, s.Reason, s.Next), "\n")
		for _, text := range texts {
			if !strings.Contains(said, text) {
				return false
			}
		}
		return true
	})
	h.Process.AwaitLog(texts[0])
	return s
}
