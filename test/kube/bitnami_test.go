//go:build kube

package kube

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

var stockImage = flag.String("stock-image", "", "a `repository` whose tags 3.5 and 3.6 start stock etcd")

// move is docs/migrating.md's way from Bitnami's chart, for the release "app".
type move struct {
	members
	dir string
	// These are the page's first blocks of commands.
	dropHook, upgrade, goBack string
}

func newMove(t *testing.T, namespace string) move {
	t.Helper()
	repository, tag := splitImage(*image)
	registry, repository, _ := strings.Cut(repository, "/")
	manual := edit(t, filepath.Join(harness.Root(t), "docs", "migrating.md"),
		"RELEASE", "app", "NAME", "app-etcd", "REGISTRY", registry, "REPOSITORY", repository, "TAG", tag)
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(manual, 3)
	m := move{bitnamiMembers(namespace), t.TempDir(), blocks[0][1], blocks[1][1], blocks[2][1]}
	harness.Must(t, os.Symlink(filepath.Join(harness.Root(t), "deploy"), filepath.Join(m.dir, "deploy")))
	return m
}

func (m move) follow(commands string) error {
	_, err := try("", "env", "--chdir", m.dir, "HELM_NAMESPACE="+m.namespace,
		"bash", "-ec", `kubectl() { command kubectl -n "$HELM_NAMESPACE" "$@"; }`+"\n"+commands)
	return err
}

func TestBitnamisReleaseIsUpgradedInPlace(t *testing.T) {
	if *stockImage == "" {
		t.Skip("needs -stock-image; `make test-kube` runs this")
	}
	t.Parallel()
	for _, version := range []string{"3.5", "3.6"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			testUpgradeInPlace(t, version)
		})
	}
}

func testUpgradeInPlace(t *testing.T, version string) {
	m := newMove(t, "autoetcd-test-bitnami-"+strings.ReplaceAll(version, ".", ""))
	createNamespace(t, m.namespace)
	run(t, "helm", "install", "app", filepath.Join(harness.Root(t), "test", "kube", "testdata", "stock"), "-n", m.namespace,
		"--set", "replicaCount=3", "--set-string", "image.repository="+*stockImage+",image.tag="+version)
	undo(t, "", "helm", "uninstall", "app", "-n", m.namespace)
	m.explainFailure(t)
	const endpoint = "http://app-etcd:2379"
	c := startClient(t, m.namespace, endpoint, "")
	m.kubectl(t, "rollout", "status", "statefulset/app-etcd", "--timeout", patience.String())
	c.awaitRoutes(t, "etcdctl", 3)

	// This is what Bitnami's image does at its first start.
	password := m.kubectl(t, "get", "secret", "app-etcd", "-o", `go-template={{ index .data "etcd-root-password" | base64decode }}`)
	c.read(t, "etcdctl user add root:"+password+"; etcdctl role add root; etcdctl user grant-role root root; etcdctl auth enable")
	etcdctl := "etcdctl --dial-timeout=30s --command-timeout=30s --user root:" + password
	if version == "3.5" {
		harness.Mentions(t, fmt.Sprint(m.follow(m.upgrade)), "removes its own member")
		harness.Must(t, m.follow(m.dropHook))
		c.awaitRoutes(t, etcdctl, 3)
	}
	token := find(t, `"token":"([^"]+)"`, c.read(t, fmt.Sprintf(`wget -qO- --post-data '{"name":"root","password":%q}' %s/v3/auth/authenticate`, password, endpoint)))
	identify := func() string {
		return c.read(t, "set -o pipefail; "+etcdctl+" member list | cut -d, -f1-4") + m.kubectl(t, "get", "service/app-etcd", "-o", "jsonpath={.spec.clusterIP}")
	}
	stock := identify()
	c.moveLeader(t, etcdctl, "app-etcd-0")
	c.startLoad(t, etcdctl)

	stopWatching := m.expectTwoRunning(t)
	harness.Must(t, m.follow(m.upgrade))
	stopWatching()
	before := m.awaitHealthy(t, 3)
	if ours := identify(); ours != stock {
		t.Errorf("the members and the Service were\n%s\nand are\n%s", stock, ours)
	}
	find(t, `("count":"\d+")`, c.read(t, fmt.Sprintf(`wget -qO- --header 'Authorization: %s' --post-data '{"key":"Lw==","range_end":"MA==","count_only":true}' %s/v3/kv/range`, token, endpoint)))
	puts := c.stopLoad(t)

	m.kubectl(t, "delete", "persistentvolumeclaim/data-app-etcd-0", "pod/app-etcd-0")
	m.awaitChange(t, before, 3, 1)
	puts.expectStored(t, m.members)

	if version == "3.6" {
		harness.Must(t, m.follow(m.goBack))
		c.awaitRoutes(t, etcdctl, 3)
		find(t, `("Version" : "3\.6\.)`, c.read(t, etcdctl+" endpoint status -w fields"))
		harness.Must(t, puts.allIn(c.read(t, etcdctl+" get --prefix /load/ --keys-only")))
	}
}
