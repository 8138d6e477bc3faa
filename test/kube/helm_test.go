//go:build kube

package kube

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// helmInstall runs the README's command in a new namespace, and returns the chart's notes.
func helmInstall(t *testing.T, namespace string) (m members, notes string) {
	t.Helper()
	createNamespace(t, namespace)
	readme, err := os.ReadFile(filepath.Join(harness.Root(t), "README.md"))
	harness.Must(t, err)
	repository, tag := splitImage(*image)
	ours := strings.NewReplacer("REPOSITORY", repository, "TAG", tag)
	line := ours.Replace(find(t, `(?m)^(helm install etcd .*)`, string(readme)))
	out := run(t, "env", "--chdir", harness.Root(t), "HELM_NAMESPACE="+namespace, "sh", "-c", line)
	undo(t, "", "helm", "uninstall", "etcd", "-n", namespace)
	m = members{namespace: namespace, selector: "app.kubernetes.io/name=autoetcd", statusPort: 2381}
	m.explainFailure(t)
	_, notes, _ = strings.Cut(out, "NOTES:\n")
	return m, notes
}

// find returns the first group of a pattern.
func find(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("%s does not match:\n%s", pattern, text)
	}
	return match[1]
}

func TestHelmInstallGivesMutualTLSAndNotesThatWork(t *testing.T) {
	t.Parallel()
	m, notes := helmInstall(t, "autoetcd-test-helm")

	// The commands follow the install at once, as they do when pasted.
	var printed string
	for line := range strings.Lines(notes) {
		if strings.HasPrefix(line, "  kubectl ") {
			printed += run(t, "bash", "-o", "pipefail", "-c", line)
		}
	}
	find(t, `(greeting\nhello)`, printed)
	before := m.awaitHealthy(t, 3)
	m.expectZonesOfNodes(t)

	endpoint := find(t, `Clients connect to (https://\S+)`, notes)
	c := startClient(t, m.namespace, endpoint, find(t, `secret/(\S+) created`, printed))
	const etcdctl = "etcdctl --cacert /tls/ca.crt --cert /tls/tls.crt --key /tls/tls.key"
	c.awaitRoutes(t, etcdctl, 3)
	for who, command := range map[string]string{
		"with no certificate": "etcdctl --cacert /tls/ca.crt",
		"without TLS":         "ETCDCTL_ENDPOINTS=" + strings.Replace(endpoint, "https", "http", 1) + " etcdctl",
	} {
		if out, err := c.try(command + " --command-timeout=2s get greeting"); err == nil {
			t.Errorf("a client %s was served: %s", who, out)
		}
	}
	c.expect(t, etcdctl+" get greeting --print-value-only", "hello")
	c.expect(t, etcdctl+" member list | cut -d, -f4 | grep -c https://", "3")

	// The pods have filled the Secret and the witness, which Helm must leave as they are.
	chart := filepath.Join(harness.Root(t), "deploy", "chart")
	run(t, "helm", "upgrade", "etcd", chart, "-n", m.namespace, "--reuse-values", "--set", "replicas=4")
	m.awaitChange(t, before, 4, 1)
	c.awaitRoutes(t, etcdctl, 4)
	c.expect(t, etcdctl+" get greeting --print-value-only", "hello")

	// The pod's own etcdctl is root, and a snapshot leaves the pod although it has no cat.
	inPod := func(command string) string {
		return m.kubectl(t, append([]string{"exec", "etcd-autoetcd-0", "--", "autoetcd"}, strings.Fields(command)...)...)
	}
	for _, command := range []string{"user add root --no-password", "user grant-role root root", "auth enable"} {
		inPod("etcdctl " + command)
	}
	find(t, "(hello)", inPod("etcdctl get greeting"))
	snapshot, err := try(inPod("etcdctl snapshot save -"), "kubectl", "-n", m.namespace, "exec", "-i", "etcd-autoetcd-0", "--", "autoetcd", "restore", "--backup", "-", "--output", "-")
	harness.Must(t, err)
	if len(snapshot)%512 != sha256.Size || !strings.Contains(snapshot, "greeting") {
		t.Errorf("these %d bytes are not a database and its checksum", len(snapshot))
	}
}
