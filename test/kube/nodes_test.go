//go:build kube

package kube

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// controlPlane is both the label and the taint of a master.
const controlPlane = "node-role.kubernetes.io/control-plane"

// taintMasters gives the masters kubeadm's taint until the test ends, and returns their names.
func taintMasters(t *testing.T) (names []string) {
	t.Helper()
	nodes, err := cluster.list("/api/v1/nodes", controlPlane)
	harness.Must(t, err)
	for _, node := range nodes {
		names = append(names, node.Metadata.Name)
		if !slices.Contains(node.Spec.Taints, struct{ Key string }{controlPlane}) {
			kubectl(t, "taint", "node", node.Metadata.Name, controlPlane+":NoSchedule")
			undo(t, "", "kubectl", "taint", "node", node.Metadata.Name, controlPlane+"-")
		}
	}
	return names
}

// lab does to the nodes' machines what no Kubernetes API can.
type lab struct{}

// needLab skips the test on any other cluster.
func needLab(t *testing.T, to string) lab {
	t.Helper()
	if *kubelab == "" {
		t.Skipf("only kubelab can %s; `make test-kube` runs this", to)
	}
	return lab{}
}

// addMaster adds a node, which is a worker once the owner has ended.
func (lab) addMaster(t, owner *testing.T) {
	t.Helper()
	node := strings.TrimSpace(run(t, *kubelab, "add-node"))
	undo(owner, "", "kubectl", "label", "node", node, controlPlane+"-")
	taintMasters(t)
}

// worker returns a node that is no master. If there is none, it adds one until the test ends.
func (lab) worker(t *testing.T) string {
	t.Helper()
	workers, err := cluster.list("/api/v1/nodes", "!"+controlPlane)
	harness.Must(t, err)
	if len(workers) > 0 {
		return workers[0].Metadata.Name
	}
	node := strings.TrimSpace(run(t, *kubelab, "add-node"))
	undo(t, "", "kubectl", "delete", "node", node)
	undo(t, "", *kubelab, "stop-node", node)
	kubectl(t, "label", "node", node, controlPlane+"-")
	return node
}

func (lab) nodes(t *testing.T) (names []string) {
	t.Helper()
	nodes, err := cluster.list("/api/v1/nodes", "")
	harness.Must(t, err)
	for _, node := range nodes {
		names = append(names, node.Metadata.Name)
	}
	return names
}

// path returns where a node's file is on this machine.
func (lab) path(t *testing.T, node, path string) string {
	t.Helper()
	dir := os.Getenv("KUBELAB_DIR")
	if dir == "" {
		t.Fatal("-kubelab needs KUBELAB_DIR, the lab's directory")
	}
	return filepath.Join(dir, node, path)
}

// remove deletes a node's directory, even while a member writes to it.
func (l lab) remove(t *testing.T, node, path string) {
	t.Helper()
	harness.Eventually(t, path+" to be deleted", func() error { return os.RemoveAll(l.path(t, node, path)) })
}

// powerCycle cuts the power of every node, and boots them once all are off.
func (l lab) powerCycle(t *testing.T) {
	t.Helper()
	nodes := l.nodes(t)
	for _, verb := range []string{"stop-node", "start-node"} {
		var all sync.WaitGroup
		errs := make([]error, len(nodes))
		for i, node := range nodes {
			all.Go(func() { _, errs[i] = try("", *kubelab, verb, node) })
		}
		all.Wait()
		harness.Must(t, errors.Join(errs...))
	}
}

// clearAfterwards removes a host path from the lab's nodes when the test ends.
// Call it before installing what writes there. Other clusters' disks are left alone.
func clearAfterwards(t *testing.T, path string) {
	if *kubelab == "" {
		return
	}
	t.Cleanup(func() {
		var l lab
		for _, node := range l.nodes(t) {
			l.remove(t, node, path)
		}
	})
}
