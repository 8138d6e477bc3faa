//go:build kube

package kube

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	calicoEndpoint = "http://10.96.232.136:6666"
	calicoHostPath = "/var/etcd"
)

var calico = members{namespace: "kube-system", selector: "k8s-app=calico-etcd", statusPort: 6668}

func TestCalicosOldManifestServesOnOneMasterAndWarns(t *testing.T) {
	manifest := legacy(t, "calico-etcd",
		"quay.io/coreos/etcd:v3.3.9-arm64", compatImage(),
		// Rejected today: the old API group, and a DaemonSet with no selector.
		"extensions/v1beta1", "apps/v1",
		"spec:\n  template:", "spec:\n  selector: {matchLabels: {k8s-app: calico-etcd}}\n  template:",
		// No longer scheduled: the masters' taint has a new name.
		"key: node-role.kubernetes.io/master", "key: "+controlPlane,
	)
	masters := taintMasters(t)
	if len(masters) == 0 {
		t.Skip("needs a node with the label " + controlPlane)
	}
	kubectl(t, "label", "node", masters[0], "node-role.kubernetes.io/master=")
	undo(t, "", "kubectl", "label", "node", masters[0], "node-role.kubernetes.io/master-")
	clearAfterwards(t, calicoHostPath)
	apply(t, manifest)
	calico.explainFailure(t)

	c := startClient(t, "default", calicoEndpoint, "")
	before := calico.awaitHealthy(t, 1)
	c.awaitRoutes(t, "etcdctl", 1)
	c.expect(t, "etcdctl put /calico/old value", "OK")

	calico.kubectl(t, "delete", "pods", "-l", calico.selector)
	calico.awaitChange(t, before, 1, 0)
	c.awaitRoutes(t, "etcdctl", 1)
	c.expect(t, "etcdctl get /calico/old --print-value-only", "value")

	pods, err := calico.pods()
	harness.Must(t, err)
	s, err := calico.status(pods[0].Metadata.Name)
	harness.Must(t, err)
	i := slices.IndexFunc(s.Warnings, func(w string) bool { return strings.Contains(w, "profile") })
	if i < 0 {
		t.Fatalf("no warning points to the profile: %q", s.Warnings)
	}
	if log := calico.kubectl(t, "logs", pods[0].Metadata.Name); !strings.Contains(log, "profile") {
		t.Errorf("the log lacks the warning %q", s.Warnings[i])
	}

	t.Run("the move to the profile keeps its keys", func(t *testing.T) {
		calico.kubectl(t, "delete", "daemonset", "calico-etcd", "--cascade=foreground")
		applyOver(t, profile(t, "calico"))
		calico.explainFailure(t)
		calico.awaitChange(t, before, len(masters), len(masters)-1)
		c.awaitRoutes(t, "etcdctl", len(masters))
		c.expect(t, "etcdctl get /calico/old --print-value-only", "value")
	})
}

func TestCalicoProfileFollowsItsMasters(t *testing.T) {
	masters := taintMasters(t)
	n := len(masters)
	if n != 3 {
		t.Skipf("needs three nodes with the label %s, and the cluster has %d", controlPlane, n)
	}
	clearAfterwards(t, calicoHostPath)
	apply(t, profile(t, "calico"))
	calico.explainFailure(t)
	c := startClient(t, "default", calicoEndpoint, "")

	// check adds a key, and reads all so far 100 times, each on a new connection.
	var written []string
	check := func(t *testing.T) {
		t.Helper()
		c.awaitRoutes(t, "etcdctl", n)
		value := fmt.Sprint("value-", len(written))
		c.expect(t, "etcdctl put /calico/new/"+value+" "+value, "OK")
		written = append(written, value)
		c.expect(t, `for i in $(seq 100); do echo $(etcdctl get /calico/new/ --prefix --print-value-only); done | sort | uniq -c`,
			"100 "+strings.Join(written, " "))
	}

	var current identity
	story := t
	step(t, "three tainted masters form one cluster", func(t *testing.T) {
		current = calico.awaitHealthy(t, n)
		check(t)
		calico.expectZonesOfNodes(t)
	})
	step(t, "a fourth master joins", func(t *testing.T) {
		needLab(t, "add a node").addMaster(t, story)
		n++
		current = calico.awaitChange(t, current, n, 1)
		check(t)
	})
	step(t, "a node that loses its directory heals", func(t *testing.T) {
		l := needLab(t, "wipe a host path")
		_, err := os.Stat(l.path(t, masters[0], calicoHostPath+"/calico-data/member"))
		harness.Must(t, err)
		l.remove(t, masters[0], calicoHostPath)
		current = calico.awaitChange(t, current, n, 1)
		check(t)
	})
	step(t, "a power cycle of every node loses nothing", func(t *testing.T) {
		needLab(t, "cut a node's power").powerCycle(t)
		current = calico.awaitChange(t, current, n, 0)
		check(t)
	})
}
