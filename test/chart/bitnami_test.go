//go:build system

package chart

import (
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

const parent = "../kube/testdata/parent"

func renderParent(t *testing.T, like, set string) objects {
	t.Helper()
	rendering, err := templateOf(t, parent, "app", "--values", parent+"/like-"+like+".yaml", "--set", set)
	harness.Must(t, err)
	return split(t, rendering)
}

func TestTheDependencyHasBitnamisObjects(t *testing.T) {
	all := renderParent(t, "apisix", "etcd.auth.rbac.create=true,etcd.auth.rbac.rootPassword=abc,global.imageRegistry=mirror.example,etcd.autoetcd.backup.url=s3://bucket/etcd")
	all.get(t, "Service/app-etcd").at("spec.ports").is("[{name: client, port: 2379, targetPort: 2379}, {name: peer, port: 2380}]")
	all.get(t, "Service/app-etcd-headless").at("spec.publishNotReadyAddresses").is("true")
	all.get(t, "Secret/app-etcd").at("data").is("{etcd-root-password: YWJj}")
	all.get(t, "Secret/app-etcd-jwt-token")
	all.get(t, "Pod/client").at("spec.containers.0.env.ETCDCTL_PASSWORD.valueFrom.secretKeyRef.name").is("app-etcd")
	set := all.get(t, "StatefulSet/app-etcd")
	set.at("spec.serviceName").is("app-etcd-headless")
	set.at("spec.selector.matchLabels").is("{app.kubernetes.io/name: etcd, app.kubernetes.io/instance: app, app.kubernetes.io/component: etcd}")
	all.pod(t).at("securityContext.runAsUser").is("1001")
	etcd := all.pod(t).at("containers.etcd")
	etcd.at("image").is("mirror.example/autoetcd:dev")
	etcd.at("env.AUTOETCD_DATA_DIR.value").is("/bitnami/etcd/data")
	etcd.at("env.AUTOETCD_BACKUP.value").is("s3://bucket/etcd")
	etcd.at("env.ETCD_AUTH_TOKEN.value").is(`"jwt,priv-key=/opt/bitnami/etcd/certs/token/jwt-token.pem,sign-method=RS256,ttl=10m"`)
}

func TestBitnamisValuesReachEtcd(t *testing.T) {
	all := renderParent(t, "milvus", "etcd.autoCompactionRetention=1000000,etcd.selectorLabels.app=old")
	if _, rendered := all["PodDisruptionBudget/app-etcd"]; rendered {
		t.Error("pdb.create is ignored")
	}
	all.workload(t).at("spec.replicas").is("3")
	all.workload(t).at("spec.selector.matchLabels").is("{app: old}")
	all.workload(t).at("spec.volumeClaimTemplates.0.spec").is("{accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}")
	etcd := all.pod(t).at("containers.etcd")
	etcd.at("readinessProbe.timeoutSeconds").is("10")
	for name, want := range map[string]string{
		"ETCD_QUOTA_BACKEND_BYTES": `"4294967296"`, "ETCD_AUTO_COMPACTION_MODE": "revision", "ETCD_AUTO_COMPACTION_RETENTION": `"1000000"`,
		"ETCD_AUTH_TOKEN": "null", "AUTOETCD_AUTH_FILE": "null",
	} {
		etcd.at("env." + name + ".value").is(want)
	}
}

func TestAValueThatCannotBeHonouredIsNamed(t *testing.T) {
	for set, want := range map[string]string{
		"disasterRecovery.enabled=true":      "disasterRecovery",
		"auth.client.secureTransport=true":   "secureTransport",
		"persistence.enabled=false":          "persistence",
		"image.repository=bitnami/etcd":      "image.repository is still",
		"autoetcd.backup.uri=s3://bucket/db": "autoetcd.backup.uri",
	} {
		if _, err := templateOf(t, deploy+"/bitnami", "app", "--set", "auth.token.enabled=false,"+set); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", set, err, want)
		}
	}
}
