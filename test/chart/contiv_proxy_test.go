//go:build system

package chart

import (
	"strings"
	"testing"
)

func contivProxyPod(t *testing.T, args ...string) node {
	t.Helper()
	return render(t, append(profile("contiv"), args...)...).get(t, "DaemonSet/contiv-api-proxy").at("spec.template.spec")
}

func TestContivProxyKeepsItsInterface(t *testing.T) {
	workload := render(t, profile("contiv")...).get(t, "DaemonSet/contiv-api-proxy")
	workload.at("metadata.labels.k8s-app").is("contiv-api-proxy")
	workload.at("spec.selector.matchLabels").is("k8s-app: contiv-api-proxy")
	pod := workload.at("spec.template.spec")
	pod.at("hostNetwork").is("true")
	pod.at("automountServiceAccountToken").is("false")
	pod.at("affinity." + requiredTerms).is(onControlPlane)
	pod.at("volumes.var-contiv.hostPath.path").is("/var/contiv")
	proxy := pod.at("containers.contiv-api-proxy")
	proxy.at("args").is(`
- proxy
- --listen-address=:10000
- --tls-key-file=/var/contiv/auth_proxy_key.pem
- --tls-certificate=/var/contiv/auth_proxy_cert.pem
- --data-store-driver=etcd
- --data-store-address=http://127.0.0.1:6666
- --netmaster-address=127.0.0.1:9999`)
	proxy.at("livenessProbe.httpGet").is("{scheme: HTTPS, path: /livez, port: https}")
	proxy.at("readinessProbe.httpGet").is("{scheme: HTTPS, path: /readyz, port: https}")
}

func TestContivProxyFollowsTheMembersWhateverTheTaints(t *testing.T) {
	pod := contivProxyPod(t, "--set", membersByAffinity+",gateway.enabled=false,tolerations[0].key=only,priorityClassName=low")
	pod.at("nodeSelector").is("null")
	pod.at("affinity." + requiredTerms).is("[{matchExpressions: [{key: etcd, operator: Exists}]}]")
	pod.at("tolerations").is("[{operator: Exists}]")
	pod.at("priorityClassName").is("system-node-critical")
}

func TestContivProxyTakesItsAdminPasswordFromASecret(t *testing.T) {
	contivProxyPod(t, "--set", "contivProxy.adminPasswordSecret=admin").
		at("containers.contiv-api-proxy.env.AUTOETCD_ADMIN_PASSWORD.valueFrom.secretKeyRef").is("{name: admin, key: password}")
}

func TestContivProxyRefusesValuesThatCannotWork(t *testing.T) {
	for set, want := range map[string]string{
		"enableV2=false":                          "contivProxy.enabled needs",
		"tls.clients.enabled=true":                "contivProxy.enabled needs",
		"loopback=,gateway.enabled=false":         "contivProxy.enabled needs",
		"contivProxy.name=contiv-etcd-proxy":      "contivProxy.name is taken",
		"contivProxy.port=6668":                   "contivProxy.port 6668 is taken",
		"contivProxy.netmaster=http://host:9999":  "netmaster",
		"selectorLabels.k8s-app=contiv-api-proxy": "matches the proxy's pods",
	} {
		if _, err := template(t, "db", append(profile("contiv"), "--set", set)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("--set %s gave %v, want an error with %q", set, err, want)
		}
	}
}
