//go:build kube

package kube

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

// dependency is the release "app" of a chart that has ours in the place of Bitnami's.
type dependency struct {
	members
	client client
	values []string
}

func bitnamiMembers(namespace string) members {
	return members{namespace: namespace, selector: "app.kubernetes.io/name=etcd", statusPort: 2381}
}

func installParent(t *testing.T, like, set string, replicas int) dependency {
	t.Helper()
	m := bitnamiMembers("autoetcd-test-" + like)
	chart := filepath.Join(harness.Root(t), "test", "kube", "testdata", "parent")
	repository, tag := splitImage(*image)
	d := dependency{m, client{m.namespace, "client"}, []string{
		"app", chart, "-n", m.namespace, "-f", filepath.Join(chart, "like-"+like+".yaml"), "--set", set,
		"--set", fmt.Sprint("etcd.replicaCount=", replicas), "--set-string", "etcd.image.repository=" + repository + ",etcd.image.tag=" + tag + ",clientImage=" + compatImage(),
	}}
	createNamespace(t, m.namespace)
	d.helm(t, "install")
	undo(t, "", "helm", "uninstall", "app", "-n", m.namespace)
	m.explainFailure(t)
	m.awaitHealthy(t, replicas)
	awaitPod(t, m.namespace, "client")
	d.client.awaitRoutes(t, "etcdctl", replicas)
	return d
}

func (d dependency) helm(t *testing.T, verb string, more ...string) {
	t.Helper()
	run(t, slices.Concat([]string{"helm", verb}, d.values, more)...)
}

func TestAParentWithoutAuthDialsEachPod(t *testing.T) {
	t.Parallel()
	d := installParent(t, "milvus", "etcd.enabled=true", 2)
	before := d.awaitHealthy(t, 2)
	d.client.startLoad(t, "etcdctl")
	d.client.stopLoad(t).expectStored(t, d.members)
	if s, err := d.status("app-etcd-0"); err != nil || s.Members[0].QuotaBytes != 4<<30 {
		t.Errorf("the parent's quota is not in force: %+v (%v)", s.Members, err)
	}

	// The lab's volumes cannot grow, so this leaves out the manual's first step.
	t.Run("the claims' size changes without a restart", func(t *testing.T) {
		uids := func() string { return d.kubectl(t, "get", "pods", "-o", "jsonpath={.items[*].metadata.uid}") }
		pods := uids()
		d.kubectl(t, "delete", "statefulset", "app-etcd", "--cascade=orphan")
		d.helm(t, "upgrade", "--set", "etcd.persistence.size=20Gi")
		d.kubectl(t, "rollout", "status", "statefulset/app-etcd", "--timeout", patience.String())
		if d.awaitChange(t, before, 2, 0); uids() != pods {
			t.Error("a pod was replaced")
		}
	})
}

func TestAParentWithAuthRollsOutOneVoterAtATime(t *testing.T) {
	t.Parallel()
	d := installParent(t, "apisix", "etcd.auth.rbac.create=true", 3)
	before := d.awaitHealthy(t, 3)
	if out, err := d.client.try("unset ETCDCTL_USER ETCDCTL_PASSWORD; etcdctl get key"); err == nil {
		t.Errorf("a client with no password was served: %s", out)
	}
	d.client.startLoad(t, "etcdctl")

	d.kubectl(t, "set", "image", "pod/app-etcd-0", "etcd=localhost/absent:never")
	eventually(t, "status to advise on the pod that is down", func() error {
		s, err := d.status("app-etcd-2")
		return unless(err == nil && s.Needed && strings.Contains(s.Next, "describe pod app-etcd-0`") && strings.HasPrefix(s.Reason, "app-etcd-0 "), "it says %+v (%v)", s, err)
	})
	stopWatching := d.expectTwoRunning(t)
	d.helm(t, "upgrade", "--set-string", "etcd.podAnnotations.changed=yes")
	eventually(t, "the rollout to reach the last pod", func() error {
		var pod object
		return unless(cluster.get(d.podsPath()+"/app-etcd-2", &pod) == nil && pod.Metadata.DeletionTimestamp != "", "it is not terminating")
	})
	harness.Throughout(t, 10*time.Second, "that pod's member to go on", func() error {
		_, err := d.status("app-etcd-2")
		return err
	})
	d.client.awaitWrites(t)

	d.kubectl(t, "delete", "pod", "app-etcd-0", "--wait=false")
	d.kubectl(t, "rollout", "status", "statefulset/app-etcd", "--timeout", (2 * patience).String())
	d.awaitChange(t, before, 3, 0)
	stopWatching()
	puts := d.client.stopLoad(t)
	puts.expectStored(t, d.members)
	if puts.failures != "" {
		t.Errorf("puts failed:\n%s", puts.failures)
	}
}
