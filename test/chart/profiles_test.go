//go:build system

package chart

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite deploy/manifests")

// Versions of Helm differ in the blank lines that they leave between documents.
var blankLines = regexp.MustCompile(`\n\n+`)

func TestManifestsAreCurrent(t *testing.T) {
	for _, name := range []string{"calico", "contiv", "karmada"} {
		path := deploy + "/manifests/" + name + ".yaml"
		want := "# Rendered from deploy/profiles/" + name + ".yaml by `make manifests`. Do not edit.\n" + text(t, name, profile(name)...)
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		got, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if blankLines.ReplaceAllString(string(got), "\n") != blankLines.ReplaceAllString(want, "\n") {
			t.Errorf("%s differs from the chart; run make manifests", path)
		}
	}
}

func TestProfilesIgnoreTheRelease(t *testing.T) {
	for name, namespace := range map[string]string{"calico": "kube-system", "contiv": "kube-system", "karmada": "karmada-system"} {
		if text(t, "one", profile(name)...) != text(t, "two", profile(name)...) {
			t.Errorf("%s depends on the release's name", name)
		}
		for key, o := range render(t, profile(name)...) {
			if !strings.HasPrefix(key, "Cluster") {
				o.at("metadata.namespace").is(namespace)
			}
		}
	}
}

func TestCalicoKeepsItsInterface(t *testing.T) {
	all := render(t, profile("calico")...)
	service := all.get(t, "Service/calico-etcd")
	service.at("metadata.labels.k8s-app").is("calico-etcd")
	service.at("spec").is(`{type: ClusterIP, clusterIP: 10.96.232.136, selector: {k8s-app: calico-etcd}, ports: [{port: 6666, targetPort: 6666}]}`)
	workload := all.get(t, "DaemonSet/calico-etcd")
	workload.at("metadata.labels.k8s-app").is("calico-etcd")
	workload.at("spec.selector").is("{matchLabels: {k8s-app: calico-etcd}}")
	workload.at("spec.template.metadata.labels.k8s-app").is("calico-etcd")

	pod := all.pod(t)
	pod.at("affinity." + requiredTerms).is(onControlPlane)
	pod.at("volumes.data.hostPath.path").is("/var/etcd")
	etcd := pod.at("containers.etcd")
	etcd.at("args").is(`[run, "--listen-client-urls=http://0.0.0.0:6666"]`)
	etcd.at("volumeMounts.data.mountPath").is("/var/etcd")
	etcd.at("env.AUTOETCD_DATA_DIR.value").is("/var/etcd/calico-data")
	etcd.at("env.AUTOETCD_PEER_PORT.value").is(`"6667"`)
}

func TestKarmadaKeepsItsInterface(t *testing.T) {
	all := render(t, profile("karmada")...)
	all.get(t, "Service/etcd-client").at("spec").is(`{type: ClusterIP, selector: {app: etcd},
		ports: [{name: etcd-client-port, port: 2379, targetPort: 2379}]}`)
	all.get(t, "Service/etcd").at("spec").is(`{clusterIP: None, publishNotReadyAddresses: true, selector: {app: etcd},
		ports: [{name: client, port: 2379}, {name: server, port: 2380}]}`)
	workload := all.get(t, "StatefulSet/etcd")
	workload.at("metadata.labels.app").is("etcd")
	workload.at("spec.selector").is("{matchLabels: {app: etcd}}")
	workload.at("spec.template.metadata.labels.app").is("etcd")
	// The move from the old manifest creates the claim data-etcd-0 beforehand.
	workload.at("spec.volumeClaimTemplates.0.metadata.name").is("data")

	pod := all.pod(t)
	// The Secret also holds Karmada's CA keys, which etcd must not see.
	pod.at("volumes.client-tls.secret").is(`{secretName: karmada-cert-secret, defaultMode: 0440, items: [
		{key: etcd-ca.crt, path: etcd-ca.crt}, {key: etcd-server.crt, path: etcd-server.crt}, {key: etcd-server.key, path: etcd-server.key}]}`)
	etcd := pod.at("containers.etcd")
	etcd.at("volumeMounts.client-tls.mountPath").is("/etc/karmada/pki")
	etcd.at("volumeMounts.data.mountPath").is("/var/lib/etcd")
	etcd.at("env.AUTOETCD_DATA_DIR.value").is("/var/lib/etcd")
	etcd.at("args").is(`
- run
- --advertise-client-urls=https://etcd-client.karmada-system.svc.cluster.local:2379
- --cert-file=/etc/karmada/pki/etcd-server.crt
- --key-file=/etc/karmada/pki/etcd-server.key
- --trusted-ca-file=/etc/karmada/pki/etcd-ca.crt
- --client-cert-auth=true`)
}
