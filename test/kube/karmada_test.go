//go:build kube

package kube

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	karmadaSecret   = "karmada-cert-secret"
	karmadaEndpoint = "https://etcd-client.karmada-system.svc.cluster.local:2379"
	karmadaHostPath = "/var/lib/karmada-etcd"
	karmadaEtcdctl  = "etcdctl --cacert /tls/etcd-ca.crt --cert /tls/etcd-client.crt --key /tls/etcd-client.key"
)

var karmada = members{namespace: "karmada-system", selector: "app=etcd", statusPort: 2381}

// The old manifest and the profile use the same names, so they take turns.
func TestKarmada(t *testing.T) {
	t.Parallel()
	createNamespace(t, karmada.namespace)
	files := karmadaCertificates(t)
	karmada.kubectl(t, "create", "secret", "generic", karmadaSecret, "--from-file", files)
	c := startClient(t, karmada.namespace, karmadaEndpoint, karmadaSecret)

	t.Run("old manifest", func(t *testing.T) { testKarmadasOldManifest(t, c) })
	t.Run("profile", func(t *testing.T) { testKarmadaProfile(t, c, files) })
}

func testKarmadasOldManifest(t *testing.T, c client) {
	manifest := legacy(t, "karmada-etcd", "k8s.gcr.io/etcd:3.5.3-0", compatImage())
	clearAfterwards(t, karmadaHostPath)
	apply(t, manifest)
	karmada.explainFailure(t)

	before := karmada.awaitHealthy(t, 1)
	c.awaitRoutes(t, karmadaEtcdctl, 1)
	c.expect(t, karmadaEtcdctl+" put /registry/key value", "OK")
	// The kubelet would first run the liveness probe after ten minutes.
	probe := find(t, `'(etcdctl get .*)'`, manifest)
	find(t, `(/registry/key)`, karmada.kubectl(t, "exec", "etcd-0", "--", "/bin/sh", "-ec", probe))

	t.Run("the manual's move to the profile keeps its keys", func(t *testing.T) {
		l := needLab(t, "change a host path's owner")
		pods, err := karmada.pods()
		harness.Must(t, err)
		node := pods[0].Spec.NodeName
		karmada.kubectl(t, "delete", "statefulset", "etcd", "--cascade=foreground")
		run(t, "chown", "-R", "65532:65532", l.path(t, node, karmadaHostPath))

		manual := edit(t, filepath.Join(harness.Root(t), "docs", "migrating.md"), "[NODE]", "["+node+"]", "\n   ", "\n")
		apply(t, find(t, "(?s)```yaml\n(apiVersion.*?)```", manual))
		undo(t, "", "kubectl", "-n", karmada.namespace, "delete", "persistentvolumeclaims", "--all")
		karmada.kubectl(t, "wait", "pvc/data-etcd-0", "--for=jsonpath={.status.phase}=Bound")
		applyOver(t, profile(t, "karmada"))
		karmada.explainFailure(t)
		karmada.awaitChange(t, before, 3, 2)
		c.awaitRoutes(t, karmadaEtcdctl, 3)
		c.expect(t, karmadaEtcdctl+" get /registry/key --print-value-only", "value")
	})
}

func testKarmadaProfile(t *testing.T, c client, files string) {
	if *apiServerImage == "" {
		t.Skip("needs -apiserver-image")
	}
	apply(t, profile(t, "karmada", "replicas: 3", "replicas: 1"))
	karmada.explainFailure(t)
	current := karmada.awaitHealthy(t, 1)
	c.awaitRoutes(t, karmadaEtcdctl, 1)
	objects := startAPIServer(t, files).keepCreating(t)
	objects.verify(t)

	if out, err := c.try("etcdctl --cacert /tls/etcd-ca.crt --command-timeout=2s get /registry"); err == nil {
		t.Errorf("a client with no certificate was served: %s", out)
	}
	c.expect(t, karmadaEtcdctl+" member list | cut -d, -f4 | grep -c https://", "1")

	survives := func(name string, replicas, newcomers int, disturb func(t *testing.T)) {
		step(t, name, func(t *testing.T) {
			disturb(t)
			current = karmada.awaitChange(t, current, replicas, newcomers)
			objects.verify(t)
		})
	}
	scale := func(t *testing.T, replicas int) {
		karmada.kubectl(t, "scale", "statefulset/etcd", fmt.Sprint("--replicas=", replicas))
	}
	for _, replicas := range []int{3, 5, 1, 3} {
		from := len(current.voters)
		survives(fmt.Sprintf("scaling from %d to %d", from, replicas), replicas, max(replicas-from, 0), func(t *testing.T) { scale(t, replicas) })
	}
	survives("scaling to 0 and back", 3, 0, func(t *testing.T) {
		karmada.expectCleanStops(t, func() { scale(t, 0) })
		karmada.awaitHealthy(t, 0)
		scale(t, 3)
	})
	survives("deleting all pods at once", 3, 0, func(t *testing.T) {
		karmada.expectCleanStops(t, func() { karmada.kubectl(t, "delete", "pods", "-l", karmada.selector) })
	})
	survives("deleting one volume", 3, 1, func(t *testing.T) {
		karmada.kubectl(t, "delete", "persistentvolumeclaim/data-etcd-0", "pod/etcd-0")
	})
	survives("a rolling image change", 3, 0, func(t *testing.T) {
		karmada.expectCleanStops(t, func() { karmada.kubectl(t, "set", "image", "statefulset/etcd", "etcd="+compatImage()) })
		eventually(t, "every pod to have the new image", func() error {
			pods, err := karmada.pods()
			if err != nil {
				return err
			}
			updated := slices.DeleteFunc(pods, func(pod object) bool { return pod.Spec.Containers[0].Image != compatImage() })
			return unless(len(updated) == 3, "%d have it", len(updated))
		})
	})
}
