//go:build system

package chart

import "testing"

const (
	withGateway       = "kind=DaemonSet,loopback=127.0.0.1,gateway.enabled=true"
	requiredTerms     = "nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
	membersByAffinity = "affinity." + requiredTerms + "[0].matchExpressions[0].key=etcd," +
		"affinity." + requiredTerms + "[0].matchExpressions[0].operator=Exists"
)

func gatewayPod(t *testing.T, all objects) node {
	t.Helper()
	return all.get(t, "DaemonSet/db-autoetcd-gateway").at("spec.template.spec")
}

func TestGatewayReadsTheRosterAndNothingElse(t *testing.T) {
	all := render(t, "--set", withGateway+",serviceAccount.annotations.role=backup")
	all.get(t, "ServiceAccount/db-autoetcd-gateway").at("metadata.annotations").is("null")
	all.get(t, "Role/db-autoetcd-gateway").at("rules").is(
		"[{apiGroups: [apps], resources: [daemonsets], resourceNames: [db-autoetcd], verbs: [get]}]")
	all.get(t, "ClusterRole/autoetcd:apps:db-autoetcd-gateway").at("rules").is(`[{apiGroups: [""], resources: [nodes], verbs: [list]}]`)
	pod := gatewayPod(t, all)
	pod.at("serviceAccountName").is("db-autoetcd-gateway")
	pod.at("volumes").is("[{name: data, hostPath: {path: /var/lib/autoetcd/apps/db-autoetcd-gateway, type: DirectoryOrCreate}}]")
	pod.at("containers.gateway.securityContext.readOnlyRootFilesystem").is("true")
}

func TestGatewayRunsWhereNoMemberDoes(t *testing.T) {
	for _, c := range []struct{ set, want string }{
		{"", `[{matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}]}]`},
		{",nodeSelector.disk=ssd,nodeSelector.zone=a", `[{matchExpressions: [{key: disk, operator: NotIn, values: [ssd]}]},
			{matchExpressions: [{key: zone, operator: NotIn, values: [a]}]}]`},
		{"," + membersByAffinity + ",gateway." + requiredTerms + "[0].matchExpressions[0].key=worker", "[{matchExpressions: [{key: worker}]}]"},
	} {
		pod := gatewayPod(t, render(t, "--set", withGateway+c.set))
		pod.at("affinity." + requiredTerms).is(c.want)
		pod.at("tolerations").is("[{operator: Exists}]")
		pod.at("priorityClassName").is("system-node-critical")
	}
}

func TestLoopbackKeepsTLSAndTheNodesFamily(t *testing.T) {
	all := render(t, "--set", withGateway+",loopback=::1")
	all.pod(t).at("containers.etcd.args").is(`[run, "--listen-client-urls=https://[$(NODE_IP)]:12379,https://[::1]:12379"]`)
	gatewayPod(t, all).at("containers.gateway.args.4").is(`"--listen=[::1]:12379"`)
}

func TestContivKeepsItsInterface(t *testing.T) {
	all := render(t, profile("contiv")...)
	for _, name := range []string{"contiv-etcd", "contiv-etcd-proxy"} {
		workload := all.get(t, "DaemonSet/"+name)
		workload.at("metadata.labels.k8s-app").is(name)
		workload.at("spec.selector.matchLabels").is("k8s-app: " + name)
		workload.at("spec.template.metadata.labels.k8s-app").is(name)
		workload.at("spec.template.spec.hostNetwork").is("true")
		workload.at("spec.template.spec.initContainers").is("null")
	}
	pod := all.pod(t)
	pod.at("volumes.data.hostPath.path").is("/var/lib/etcd/contiv-data")
	etcd := pod.at("containers.etcd")
	etcd.at("args").is(`[run, "--listen-client-urls=http://$(NODE_IP):6666,http://127.0.0.1:6666"]`)
	etcd.at("env.NODE_IP.valueFrom.fieldRef.fieldPath").is("status.hostIP")
	etcd.at("env.AUTOETCD_DATA_DIR.value").is("/var/lib/etcd/contiv-data")
	etcd.at("env.AUTOETCD_PEER_PORT.value").is(`"6667"`)
	etcd.at("env.AUTOETCD_ENABLE_V2.value").is(`"true"`)
	all.get(t, "DaemonSet/contiv-etcd-proxy").at("spec.template.spec.containers.gateway.args").is(`[gateway,
		--kube-daemonset=kube-system/contiv-etcd, --peer-port=6667, --cluster=default, "--listen=127.0.0.1:6666", --data-dir=/var/lib/autoetcd]`)
}
