//go:build system && linux

package system

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/kube"
	"github.com/autoetcd/autoetcd/test/harness"
)

// startDaemonSet returns three running masters, whose rights are the least that the manual lists.
func startDaemonSet(t *testing.T, flags ...string) (*network, *controlPlane) {
	t.Helper()
	n := newNetwork(t, 3)
	api := newControlPlane(t, n)
	api.addMasters(n.Hosts...)
	api.addNode("worker", "", n.address(99))
	api.applyDaemonSet(onMasters)
	api.installWitness()
	api.grant("apps", "daemonsets", "etcd", "get")
	api.grant("", "nodes", "", "list")
	api.runAsDaemonSet(flags...)
	n.Start()
	return n, api
}

func TestADaemonSetFoundsOneClusterOnce(t *testing.T) {
	t.Parallel()
	n, api := startDaemonSet(t)
	before := n.AwaitHealthy()
	for _, h := range n.Hosts {
		h.Put("from", h.Name)
		n.ExpectKey("from", h.Name)
		if got := h.Status().Name; got != "node-"+h.Name {
			t.Errorf("%s is called %q, not after its Node", h, got)
		}
	}
	if got := api.witnessedLineage(); got != before.Lineage {
		t.Fatalf("the witness holds %q, want %q", got, before.Lineage)
	}

	// From here on the hosts must find their addresses among the Nodes.
	n.Kill()
	api.runAs("--kube-daemonset", "default/etcd")
	for _, h := range n.Hosts {
		h.Wipe().Start()
	}
	for _, h := range n.Hosts {
		h.AwaitStatus("a wait on the witness", func(s status.Status) bool {
			return s.State == status.NoQuorum && strings.Contains(s.Reason, "etcd-witness records that a cluster existed")
		})
	}
	n.ExpectNoService()

	api.installWitness()
	if after := n.AwaitHealthy(); after.Lineage == before.Lineage || api.witnessedLineage() != after.Lineage {
		t.Fatalf("an emptied witness should hold a new lineage\nbefore: %+v\nafter:  %+v", before, after)
	}
}

// cilium/cilium#15432
func TestADaemonSetDoesWithoutTheAPI(t *testing.T) {
	t.Parallel()
	n, api := startDaemonSet(t, "--replace-after", "2s")
	before := n.AwaitHealthy()
	writer := n.StartWriter()
	expectNoChange := func(after string) {
		t.Helper()
		if now := n.AwaitHealthy(); !now.Equal(before) {
			t.Fatalf("%s changed %+v to %+v", after, before, now)
		}
		writer.AwaitProgress()
	}

	api.process.Signal(syscall.SIGSTOP)
	for _, h := range n.Hosts {
		awaitComplaint(h, "the Kubernetes API does not answer", "timed out")
	}
	expectNoChange("a frozen API")
	n.Hosts[0].Stop().Start()
	expectNoChange("a restart under a frozen API")

	api.process.Kill()
	n.Kill()
	n.Start()
	expectNoChange("a cold start without the API")

	// No Node is known now, which must not be taken to mean that the silent voter's is gone.
	silent := n.Hosts[2].Kill()
	harness.Throughout(t, 6*time.Second, "three members", func() error {
		if got := len(n.Hosts[0].Members().Members); got != 3 {
			return fmt.Errorf("there are %d", got)
		}
		return nil
	})

	api.start()
	api.must(http.MethodDelete, nodesPath+"/node-"+silent.Name, "")
	if after := n.AwaitHealthy(); !after.SameCluster(before) {
		t.Fatalf("deleting a Node changed %+v to %+v", before, after)
	}
	writer.Verify()
}

func TestEachFaultOfADaemonSetIsNamedUntilItIsMended(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	api := newControlPlane(t, n)
	api.runAsDaemonSet()
	h := n.Hosts[0].Start()

	for _, fault := range []struct {
		texts []string
		mend  func()
	}{
		{[]string{"cannot get DaemonSet default/etcd: forbidden", `"get" on "daemonsets"`}, func() { api.grant("apps", "daemonsets", "etcd", "get") }},
		{[]string{"DaemonSet default/etcd: it does not exist", "--kube-daemonset"}, func() { api.applyDaemonSet(onMasters) }},
		{[]string{"cannot list Nodes: forbidden", `"list" on "nodes"`, "ClusterRole"}, func() { api.grant("", "nodes", "", "list") }},
		{[]string{"selects no Node", "master=", "label the Nodes"}, func() { api.addNode("new", `"master":""`, ""); api.addMasters(h) }},
		{[]string{"Node new, which has no IPv4 InternalIP"}, func() { api.must(http.MethodDelete, nodesPath+"/new", "") }},
		{[]string{"cannot get ConfigMap default/etcd-witness: forbidden", `"get" on "configmaps"`}, func() { api.grant("", "configmaps", "etcd-witness", "get") }},
		{[]string{"ConfigMap default/etcd-witness: it does not exist", "create it empty"}, func() { api.apply(configMaps, "etcd-witness", `"data":{}`) }},
		{[]string{"cannot update ConfigMap default/etcd-witness: forbidden", `"update" on "configmaps"`}, api.installWitness},
	} {
		if s := awaitComplaint(h, fault.texts...); s.State == status.Healthy || h.Probe("/livez") != http.StatusOK {
			t.Fatalf("%s: want a live member that founds nothing, got %+v", fault.texts[0], s)
		}
		fault.mend()
	}
	n.AwaitHealthy()
}

func TestAStatefulSetFollowsItsOrdinals(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 3)
	api := newControlPlane(t, n)
	api.installWitness()
	api.grant("apps", "statefulsets", "etcd", "get")
	api.runAsStatefulSet()
	first := n.Hosts[0]
	awaitVoters := func(want ...string) {
		t.Helper()
		first.AwaitStatus(fmt.Sprint("the voters ", want), func(s status.Status) bool {
			var names []string
			for _, m := range s.Members {
				names = append(names, m.Name)
			}
			slices.Sort(names)
			return s.State == status.Healthy && slices.Equal(names, want) && len(first.Members().Members) == len(want)
		})
	}

	api.applyStatefulSet(3, "OrderedReady")
	awaitComplaint(first.Start(), "podManagementPolicy OrderedReady", "podManagementPolicy: Parallel")

	api.must(http.MethodDelete, statefulSetsPath+"/etcd", "")
	api.applyStatefulSet(3, "Parallel")
	n.Start()
	awaitVoters("etcd-0", "etcd-1", "etcd-2")
	first.Put("key", "value")

	// The signal comes at once, as from a kubelet, and so before the next poll.
	api.applyStatefulSet(2, "Parallel")
	n.Hosts[2].Stop()
	awaitVoters("etcd-0", "etcd-1")

	api.applyStatefulSet(0, "Parallel")
	n.Stop()
	api.applyStatefulSet(2, "Parallel")
	n.Start(n.Hosts[:2]...)
	awaitVoters("etcd-0", "etcd-1")
	n.ExpectKey("key", "value")
}

// The API server evaluates the selectors, so only a real one can show that they are spelled right.
func TestNodeAffinitySelectsAsTheSchedulerWould(t *testing.T) {
	api := newControlPlane(t, newNetwork(t, 1))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", api.kubeconfig)
	api.grant("apps", "daemonsets", "etcd", "get")
	api.grant("", "nodes", "", "list")
	api.addNode("a", `"master":"","zone":"x","disks":"1"`, "127.0.0.1")
	api.addNode("b", `"master":"true","zone":"y","disks":"4"`, "127.0.0.2")
	api.addNode("c", `"control-plane":"","zone":"x"`, "127.0.0.3")
	api.applyDaemonSet(onMasters)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	_, err := kube.NodeIPs(ctx, "default/etcd") // waits for the rights to take effect
	harness.Must(t, err)

	affinity := func(terms ...string) string {
		return `"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[` + strings.Join(terms, ",") + `]}}}`
	}
	label := func(key, operator, values string) string {
		return fmt.Sprintf(`{"matchExpressions":[{"key":%q,"operator":%q,"values":[%s]}]}`, key, operator, values)
	}
	for placement, want := range map[string]string{
		`"hostNetwork":true`: "a b c",
		`"nodeName":"b"`:     "b",
		onMasters:            "a",
		affinity(label("master", "Exists", ""), label("control-plane", "Exists", "")):                        "a b c",
		affinity(label("master", "Exists", ""), label("zone", "In", `"y"`)) + `,"nodeSelector":{"zone":"x"}`: "a",
		affinity(label("master", "In", `""`)):                                                                "a",
		affinity(label("master", "In", `"","true"`)):                                                         "a b",
		affinity(label("master", "NotIn", `""`)):                                                             "b c",
		affinity(label("master", "DoesNotExist", "")):                                                        "c",
		affinity(label("disks", "Gt", `"2"`)):                                                                "b",
		affinity(label("disks", "Lt", `"2"`), `{}`):                                                          "a",
		affinity(`{"matchFields":[{"key":"metadata.name","operator":"NotIn","values":["a"]}]}`):              "b c",
	} {
		api.applyDaemonSet(placement)
		source := kube.DaemonSet("default/etcd", "127.0.0.1:2380")
		source.Close()
		source.Refresh(t.Context())
		r, err := source.Roster()
		var names []string
		for _, h := range r.Hosts {
			names = append(names, h.Name)
		}
		if got := strings.Join(names, " "); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", placement, got, err, want)
		}
	}
}
