//go:build kube

package kube

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	contivHostPath        = "/var/lib/etcd/contiv-data"
	contivGatewayHostPath = "/var/lib/autoetcd/kube-system/contiv-etcd-proxy"
)

var (
	contiv         = members{namespace: "kube-system", selector: "k8s-app=contiv-etcd", statusPort: 6668}
	contivGateways = members{namespace: "kube-system", selector: "k8s-app=contiv-etcd-proxy"}
)

// netplugin is a pod that reaches the store as Contiv does: v2, on its node's loopback.
type netplugin struct{ client }

const netpluginPod = `
apiVersion: v1
kind: Pod
metadata: {namespace: %q, name: %q}
spec:
  nodeName: %q
  hostNetwork: true
  terminationGracePeriodSeconds: 0
  containers: [{name: client, image: %q, command: [sleep, "86400"]}]
`

func startNetplugin(t *testing.T, node string) netplugin {
	t.Helper()
	c := client{"default", "autoetcd-test-netplugin-" + node}
	apply(t, fmt.Sprintf(netpluginPod, c.namespace, c.name, node, compatImage()))
	awaitPod(t, c.namespace, c.name)
	return netplugin{c}
}

const wgetQueue = "busybox wget -q -O- 'http://127.0.0.1:6666/v2/keys/contiv.io/queue"

// add appends to a directory, since POST is the only write that busybox's wget has.
func (n netplugin) add(t *testing.T, value string) {
	t.Helper()
	eventually(t, n.name+" to write "+value, func() error {
		_, err := n.try("busybox timeout 3 " + wgetQueue + "' --post-data value=" + value)
		return err
	})
}

func (n netplugin) expectValues(t *testing.T, want ...string) {
	t.Helper()
	var reply struct {
		Node struct{ Nodes []struct{ Value string } }
	}
	eventually(t, n.name+" to read", func() error {
		out, err := n.try("busybox timeout 3 " + wgetQueue + "?quorum=true&sorted=true'")
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(out), &reply)
	})
	var got []string
	for _, node := range reply.Node.Nodes {
		got = append(got, node.Value)
	}
	// A write whose answer was lost is there twice.
	if got = slices.Compact(got); !slices.Equal(got, want) {
		t.Fatalf("%s read %q, want %q", n.name, got, want)
	}
}

// oldProxy is configured as Kubespray's was: no command, no volume and three variables.
const oldProxy = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {namespace: kube-system, name: contiv-etcd-proxy}
spec:
  selector: {matchLabels: {k8s-app: contiv-etcd-proxy}}
  template:
    metadata: {labels: {k8s-app: contiv-etcd-proxy}}
    spec:
      hostNetwork: true
      nodeSelector: {kubernetes.io/hostname: %q}
      containers:
        - name: contiv-etcd-proxy
          image: %q
          env:
            - {name: ETCD_PROXY, value: "on"}
            - {name: ETCD_LISTEN_CLIENT_URLS, value: "http://127.0.0.1:6666"}
            - name: ETCD_INITIAL_CLUSTER
              value: contiv_etcd1=http://10.77.0.11:6667,contiv_etcd2=http://10.77.0.12:6667,contiv_etcd3=http://10.77.0.13:6667
`

func TestContivsOldManifestFormsOneClusterAndServesV2(t *testing.T) {
	worker := needLab(t, "have the addresses that the manifest lists").worker(t)
	manifest := legacy(t, "contiv-etcd",
		"quay.io/coreos/etcd:v3.2.4", compatImage(),
		// The lab has no registry to pull from.
		"ferest/etcd-initer:latest\n          imagePullPolicy: Always", compatImage()+"\n          command: [autoetcd, initer]",
		// Rejected today: the old API group.
		"extensions/v1beta1", "apps/v1",
		// No longer scheduled: the masters' label and taint have a new name.
		`node-role.kubernetes.io/master: "true"`, controlPlane+`: ""`,
		"key: node-role.kubernetes.io/master", "key: "+controlPlane,
	)
	masters := taintMasters(t)
	clearAfterwards(t, contivHostPath)
	clearAfterwards(t, "/etc/contiv")
	apply(t, manifest)
	apply(t, fmt.Sprintf(oldProxy, worker, compatImage()))
	contiv.explainFailure(t)
	contivGateways.explainFailure(t)
	onMaster, onWorker := startNetplugin(t, masters[0]), startNetplugin(t, worker)
	before := contiv.awaitHealthy(t, 3)
	onMaster.add(t, "old")
	onWorker.expectValues(t, "old")

	t.Run("the move to the profile keeps its keys", func(t *testing.T) {
		contiv.kubectl(t, "delete", "daemonset", "contiv-etcd", "contiv-etcd-proxy", "--cascade=foreground")
		clearAfterwards(t, contivGatewayHostPath)
		applyOver(t, profile(t, "contiv"))
		contiv.explainFailure(t)
		contiv.awaitChange(t, before, 3, 0)
		onWorker.add(t, "new")
		onMaster.expectValues(t, "old", "new")
	})
}

func TestContivProfileServesAWorkerWhileItsMastersChange(t *testing.T) {
	l := needLab(t, "add a node and cut another's power")
	worker := l.worker(t)
	masters := taintMasters(t)
	promoted := masters[2]
	kubectl(t, "label", "node", promoted, controlPlane+"-")
	undo(t, "", "kubectl", "label", "--overwrite", "node", promoted, controlPlane+"=")
	clearAfterwards(t, contivHostPath)
	clearAfterwards(t, contivGatewayHostPath)
	apply(t, profile(t, "contiv"))
	contiv.explainFailure(t)
	contivGateways.explainFailure(t)
	onWorker, onPromoted := startNetplugin(t, worker), startNetplugin(t, promoted)

	var current identity
	step(t, "two workers share the store of two masters", func(t *testing.T) {
		current = contiv.awaitHealthy(t, 2)
		onWorker.add(t, "two")
		onPromoted.expectValues(t, "two")
	})
	step(t, "a worker becomes a master, with no edit", func(t *testing.T) {
		kubectl(t, "label", "node", promoted, controlPlane+"=")
		current = contiv.awaitChange(t, current, 3, 1)
		onWorker.add(t, "three")
		onPromoted.expectValues(t, "two", "three")
	})
	step(t, "a master dies", func(t *testing.T) {
		run(t, *kubelab, "stop-node", masters[0])
		undo(t, "", *kubelab, "start-node", masters[0])
		onWorker.add(t, "one-dead")
		onWorker.expectValues(t, "two", "three", "one-dead")
	})
	step(t, "it returns, and the worker's gateway never restarted", func(t *testing.T) {
		contiv.awaitChange(t, current, 3, 0)
		onWorker.expectValues(t, "two", "three", "one-dead")
		gateways := contivGateways.kubectl(t, "get", "pods", "-l", contivGateways.selector, "-o",
			"jsonpath={range .items[*]}{.spec.nodeName}:{.status.containerStatuses[0].restartCount} {end}")
		harness.Must(t, unless(gateways == worker+":0 ", "the gateways' nodes and restarts are %q", gateways))
	})
}
