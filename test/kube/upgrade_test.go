//go:build kube

package kube

import (
	"flag"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

var (
	releasedChart = flag.String("released-chart", "", "the `directory` of the last release's chart")
	releasedImage = flag.String("released-image", "", "the last release's image, as `REPOSITORY:TAG`")
)

func TestHelmUpgradeFromTheReleaseLosesNoWrite(t *testing.T) {
	if *releasedChart == "" || *releasedImage == "" {
		t.Skip("needs -released-chart and -released-image; `make test-kube` runs this")
	}
	t.Parallel()
	m := members{namespace: "autoetcd-test-upgrade", selector: "app.kubernetes.io/name=autoetcd", statusPort: 2381}
	helm := func(verb, chart, image string) string {
		repository, tag := splitImage(image)
		return run(t, "helm", verb, "etcd", chart, "-n", m.namespace, "--set", "enableV2=true",
			"--set", "image.repository="+repository, "--set-string", "image.tag="+tag)
	}
	createNamespace(t, m.namespace)
	notes := helm("install", *releasedChart, *releasedImage)
	undo(t, "", "helm", "uninstall", "etcd", "-n", m.namespace)
	m.explainFailure(t)
	printed := followNotes(t, notes)
	before := m.awaitHealthy(t, 3)

	const etcdctl = "etcdctl --cacert /tls/ca.crt --cert /tls/tls.crt --key /tls/tls.key"
	c := startClient(t, m.namespace, find(t, `Clients connect to (https://\S+)`, notes), find(t, `secret/(\S+) created`, printed))
	c.awaitRoutes(t, etcdctl, 3)
	c.moveLeader(t, etcdctl, "etcd-autoetcd-0")
	c.startLoad(t, etcdctl)

	helm("upgrade", filepath.Join(harness.Root(t), "deploy", "chart"), *image)
	m.kubectl(t, "rollout", "status", "statefulset/etcd-autoetcd", "--timeout", (2 * patience).String())
	images := strings.Fields(m.kubectl(t, "get", "pods", "-l", m.selector, "-o", "jsonpath={.items[*].spec.containers[0].image}"))
	if !slices.Equal(images, []string{*image, *image, *image}) {
		t.Fatalf("the pods run %v", images)
	}
	m.awaitChange(t, before, 3, 0)
	c.awaitRoutes(t, etcdctl, 3)
	c.stopLoad(t).expectStored(t, m)
}

// followNotes runs the commands in a chart's notes, and returns what they printed.
func followNotes(t *testing.T, notes string) (printed string) {
	t.Helper()
	for line := range strings.Lines(notes) {
		if strings.HasPrefix(line, "  kubectl ") {
			printed += run(t, "bash", "-o", "pipefail", "-c", line)
		}
	}
	return printed
}
