//go:build kube

package kube

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

var (
	releasedChart = flag.String("released-chart", "", "the `directory` of the last release's chart")
	releasedImage = flag.String("released-image", "", "the last release's image, as `REPOSITORY:TAG`")
)

// writeUntilStopped puts new keys in the background, and lists those that were acknowledged.
const writeUntilStopped = `
touch /tmp/acked
(
	i=0
	until [ -e /tmp/stop ]; do
		i=$((i + 1))
		if %s --command-timeout=2s put /load/$i $i; then echo $i >>/tmp/acked; fi
		sleep 0.1
	done
	touch /tmp/stopped
) </dev/null >/dev/null 2>&1 &`

func TestHelmUpgradeFromTheReleaseLosesNoWrite(t *testing.T) {
	if *releasedChart == "" || *releasedImage == "" {
		t.Skip("needs -released-chart and -released-image; `make test-kube` runs this")
	}
	t.Parallel()
	m := members{namespace: "autoetcd-test-upgrade", selector: "app.kubernetes.io/name=autoetcd", statusPort: 2381}
	helm := func(verb, chart, image string) string {
		colon := strings.LastIndex(image, ":")
		return run(t, "helm", verb, "etcd", chart, "-n", m.namespace, "--set", "enableV2=true",
			"--set", "image.repository="+image[:max(colon, 0)], "--set-string", "image.tag="+image[colon+1:])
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
	c.expect(t, fmt.Sprintf(writeUntilStopped, etcdctl), "")
	c.awaitWrites(t)

	helm("upgrade", filepath.Join(harness.Root(t), "deploy", "chart"), *image)
	m.kubectl(t, "rollout", "status", "statefulset/etcd-autoetcd", "--timeout", (2 * patience).String())
	images := strings.Fields(m.kubectl(t, "get", "pods", "-l", m.selector, "-o", "jsonpath={.items[*].spec.containers[0].image}"))
	if !slices.Equal(images, []string{*image, *image, *image}) {
		t.Fatalf("the pods run %v", images)
	}
	m.awaitChange(t, before, 3, 0)
	c.awaitRoutes(t, etcdctl, 3)
	c.awaitWrites(t)

	acked, err := c.try("touch /tmp/stop; until [ -e /tmp/stopped ]; do sleep 0.1; done; cat /tmp/acked")
	harness.Must(t, err)
	t.Logf("%d puts were acknowledged", len(strings.Fields(acked)))
	for i := range 3 {
		pod := fmt.Sprint("etcd-autoetcd-", i)
		stored := strings.Fields(m.kubectl(t, "exec", pod, "--", "autoetcd", "etcdctl", "get", "--prefix", "/load/", "--print-value-only"))
		for _, value := range strings.Fields(acked) {
			if !slices.Contains(stored, value) {
				t.Fatalf("/load/%s was acknowledged, but %s lacks it", value, pod)
			}
		}
	}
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

// awaitWrites waits until a few more puts of writeUntilStopped are acknowledged.
func (c client) awaitWrites(t *testing.T) {
	t.Helper()
	count := func() int {
		out, err := c.try("wc -l </tmp/acked")
		harness.Must(t, err)
		n, err := strconv.Atoi(out)
		harness.Must(t, err)
		return n
	}
	want := count() + 5
	eventually(t, "puts to be acknowledged", func() error { return unless(count() >= want, "fewer than %d are", want) })
}
