//go:build kube

package kube

import (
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
	colon := strings.LastIndex(*image, ":")
	ours := strings.NewReplacer("REPOSITORY", (*image)[:max(colon, 0)], "TAG", (*image)[colon+1:])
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
}
