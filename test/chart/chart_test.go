//go:build system

package chart

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestRenderingRepeatsAndHoldsNoKey(t *testing.T) {
	eachShape(t, func(t *testing.T, args []string) {
		first := text(t, "db", args...)
		if text(t, "db", args...) != first {
			t.Error("two renderings differ")
		}
		if strings.Contains(first, "PRIVATE KEY") {
			t.Error("the rendering holds a private key")
		}
		// Even an empty data field could make an upgrade wipe what the pods wrote.
		filledByPods := 0
		for key, o := range render(t, args...) {
			if strings.HasPrefix(key, "Secret/") || strings.HasPrefix(key, "ConfigMap/") {
				filledByPods++
				// A kept witness would stop a new install on new volumes from founding a cluster.
				metadata := fmt.Sprint(o.value.(map[string]any)["metadata"])
				if kept := strings.Contains(metadata, "helm.sh/resource-policy:keep"); kept != strings.HasPrefix(key, "Secret/") {
					t.Errorf("%s outlives an uninstall: %v", key, kept)
				}
				for _, field := range []string{"data", "stringData", "binaryData"} {
					if _, has := o.value.(map[string]any)[field]; has {
						t.Errorf("%s has the field %s", key, field)
					}
				}
			}
		}
		if filledByPods != 2 {
			t.Errorf("found %d Secrets and ConfigMaps, want the CAs and the witness", filledByPods)
		}
	})
}

func TestPodsAreHardened(t *testing.T) {
	eachShape(t, func(t *testing.T, args []string) {
		pod := render(t, args...).pod(t)
		pod.at("enableServiceLinks").is("false")
		etcd := pod.at("containers.etcd")
		etcd.at("securityContext").is(`{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true,
			capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}`)
		etcd.at("env.AUTOETCD_INSECURE").is("null")
		etcd.at("env.AUTOETCD_CA_DIR.value").is("/etc/autoetcd/ca")
		etcd.at("volumeMounts.ca").is("{name: ca, mountPath: /etc/autoetcd/ca, readOnly: true}")
		pod.at("volumes.ca.secret.defaultMode").is("0440")
		etcd.at("startupProbe.httpGet").is("{path: /livez, port: status}")
		etcd.at("livenessProbe.httpGet").is("{path: /livez, port: status}")
		etcd.at("readinessProbe.httpGet").is("{path: /readyz, port: status}")
		etcd.at("resources.requests").is("{cpu: 100m, memory: 128Mi}")
	})
}

func TestRightsAreOnNamedObjects(t *testing.T) {
	const state = `{apiGroups: [""], resources: [configmaps], resourceNames: [db-autoetcd-witness], verbs: [get, update]},
		{apiGroups: [""], resources: [secrets], resourceNames: [db-autoetcd-ca], verbs: [get, update]}`
	for kind, resource := range map[string]string{"StatefulSet": "statefulsets", "DaemonSet": "daemonsets"} {
		all := render(t, "--set", "kind="+kind)
		all.get(t, "Role/db-autoetcd").at("rules").is(
			"[{apiGroups: [apps], resources: [" + resource + "], resourceNames: [db-autoetcd], verbs: [get]}, " + state + "]")
		verb := map[string]string{"StatefulSet": "get", "DaemonSet": "list"}[kind]
		all.get(t, "ClusterRole/autoetcd:apps:db-autoetcd").at("rules").is(`[{apiGroups: [""], resources: [nodes], verbs: [` + verb + `]}]`)
	}
	if _, clusterWide := render(t, "--set", "zoneFromNode=false")["ClusterRole/autoetcd:apps:db-autoetcd"]; clusterWide {
		t.Error("a StatefulSet that reads no Node has a ClusterRole")
	}
}

func TestStatefulSet(t *testing.T) {
	all := render(t)
	spec := all.get(t, "StatefulSet/db-autoetcd").at("spec")
	spec.at("replicas").is("3")
	spec.at("podManagementPolicy").is("Parallel")
	spec.at("serviceName").is("db-autoetcd")
	all.get(t, "Service/db-autoetcd").at("spec.publishNotReadyAddresses").is("true")
	all.get(t, "Service/db-autoetcd-client").at("spec.publishNotReadyAddresses").is("null")
	all.get(t, "PodDisruptionBudget/db-autoetcd").at("spec.maxUnavailable").is("1")
	pod := all.pod(t)
	pod.at("securityContext.runAsNonRoot").is("true")
	pod.at("securityContext.fsGroup").is("65532")
	pod.at("affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution.0.podAffinityTerm.topologyKey").is("kubernetes.io/hostname")
	pod.at("containers.etcd.env.AUTOETCD_KUBE_STATEFULSET.value").is("apps/db-autoetcd")
}

func TestScalingRestartsNoPod(t *testing.T) {
	three := render(t).workload(t).at("spec.template")
	for _, replicas := range []string{"0", "1", "7"} {
		spec := render(t, "--set", "replicas="+replicas).workload(t).at("spec")
		spec.at("replicas").is(replicas)
		if !reflect.DeepEqual(spec.at("template").value, three.value) {
			t.Errorf("the pod template changes at %s replicas", replicas)
		}
	}
}

func TestDaemonSet(t *testing.T) {
	all := render(t, "--set", "kind=DaemonSet,service.clusterIP=10.96.0.50,apiServer.host=10.0.0.1")
	all.workload(t).at("spec.updateStrategy.rollingUpdate").is("{maxUnavailable: 1, maxSurge: 0}")
	pod := all.pod(t)
	pod.at("hostNetwork").is("true")
	pod.at("dnsPolicy").is("Default")
	pod.at("tolerations").is("[{operator: Exists}]")
	pod.at("priorityClassName").is("system-node-critical")
	pod.at("volumes.data.hostPath.path").is("/var/lib/autoetcd/apps/db-autoetcd")
	pod.at("containers.etcd.ports").is(`[{name: client, containerPort: 12379}, {name: peer, containerPort: 12380},
		{name: status, containerPort: 12381}]`)
	env := pod.at("containers.etcd.env")
	env.at("AUTOETCD_ADDRESS.valueFrom.fieldRef.fieldPath").is("status.hostIP")
	env.at("KUBERNETES_SERVICE_HOST.value").is("10.0.0.1")
	env.at("KUBERNETES_SERVICE_PORT.value").is(`"6443"`)
	env.at("AUTOETCD_CERT_NAMES.value").is("db-autoetcd-client,db-autoetcd-client.apps,db-autoetcd-client.apps.svc," +
		"db-autoetcd-client.apps.svc.cluster.local,10.96.0.50")
}

func TestValuesReachThePod(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	for _, c := range []struct{ set, path, want string }{
		{"image.repository=localhost:5000/db,image.tag=v2", "containers.etcd.image", "localhost:5000/db:v2"},
		{"image.digest=" + digest, "containers.etcd.image", "localhost/autoetcd@" + digest},
		{"replaceAfter=0", "containers.etcd.env.AUTOETCD_REPLACE_AFTER.value", `"0"`},
		{"tls.enabled=false", "containers.etcd.env.AUTOETCD_INSECURE.value", `"true"`},
		{"tls.enabled=false", "volumes", "null"},
		{"tls.existingCASecret=mine", "volumes.ca.secret.secretName", "mine"},
		{"extraArgs[0]=--name=a: #b", "containers.etcd.args", `[run, "--name=a: #b"]`},
		{"extraEnv[0].name=AUTOETCD_CLUSTER,extraEnv[0].value=x", "containers.etcd.env.AUTOETCD_CLUSTER.value", "x"},
		{"extraVolumes[0].name=v,extraVolumes[0].secret.secretName=s", "volumes.v.secret.secretName", "s"},
		{"podSecurityContext.runAsNonRoot=true", "securityContext", "{runAsNonRoot: true}"},
		{"podAntiAffinity=none", "affinity", "null"},
		{"kind=DaemonSet,nodeSelector.disk=ssd", "nodeSelector", "{disk: ssd}"},
	} {
		t.Run(c.set, func(t *testing.T) { render(t, "--set", c.set).pod(t).at(c.path).is(c.want) })
	}
}

func TestExistingCASecretIsNotOverwritten(t *testing.T) {
	for key := range render(t, "--set", "tls.existingCASecret=mine") {
		if strings.HasPrefix(key, "Secret/") {
			t.Errorf("%s is rendered", key)
		}
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	for _, c := range []struct{ set, named string }{
		{"replica=3", "replica"},
		{"image.tags=v1", "tags"},
		{"tls.clients.enable=false", "enable"},
		{"resources.request.cpu=1", "request"},
		{"kind=Deployment", "kind"},
		{"replicas=-1", "replicas"},
		{"replicas=three", "replicas"},
		{"maxVoters=0", "maxVoters"},
		{"replaceAfter=10", "replaceAfter"},
		{"recoverAfter=5 minutes", "recoverAfter"},
		{"fullnameOverride=My_etcd", "fullnameOverride"},
		{"ports.peer=65535", "peer"},
		{"ports.client=2381", "overlaps"},
		{"service.clusterIP=10.96.0.256", "clusterIP"},
		{"service.name=db-autoetcd", "headless"},
		{"apiServer.host=10.0.0.1:6443", "host"},
		{"backup.url=/backup", "url"},
		{"backup.url=s3://key:secret@bucket", "url"},
		{"backup.url=file:///backup", "backup.volume"},
		{"backup.url=s3://bucket,backup.volume.hostPath.path=/b", "file:///backup"},
		{"backup.url=file:///var/lib/autoetcd/,backup.volume.hostPath.path=/b", "another directory"},
		{"backup.credentialsSecret=s3", "backup.url"},
		{"backup.keySecret=age", "backup.url"},
		{"backup.retention=7", "retention"},
		{"backup.snapshotEvery=0s", "snapshotEvery"},
		{"persistence.size=8", "size"},
		{"persistence.subdirectory=../etcd", "subdirectory"},
		{"persistence.hostPath=/var/etcd", "kind: DaemonSet"},
		{"loopback=127.0.0.1", "kind: DaemonSet"},
		{"kind=DaemonSet,loopback=true", "loopback"},
		{"kind=DaemonSet,gateway.enabled=true", "loopback: 127.0.0.1"},
		{withGateway + ",gateway.name=db-autoetcd", "gateway.name"},
		{withGateway + ",selectorLabels.app=a,gateway.selectorLabels.app=a", "gateway.selectorLabels"},
		{withGateway + "," + membersByAffinity, "gateway.nodeAffinity"},
		{"tls.enabled=false,tls.existingCASecret=mine", "tls.enabled"},
		{"tls.clients.enabled=false,tls.clients.existingSecret=mine", "tls.clients.enabled"},
	} {
		if _, err := template(t, "db", "--set", c.set); err == nil || !strings.Contains(err.Error(), c.named) {
			t.Errorf("--set %s: got %v, want an error that names %q", c.set, err, c.named)
		}
	}
}

func TestNamesFitUnderTheLongestRelease(t *testing.T) {
	workload := text(t, strings.Repeat("x", 53), "--show-only", "templates/workload.yaml")
	parse(t, workload).at("metadata.name").is(strings.Repeat("x", 52))
}

func TestThePodMonitorScrapesTheMembersStatusPort(t *testing.T) {
	if _, rendered := render(t)["PodMonitor/db-autoetcd"]; rendered {
		t.Error("a PodMonitor is rendered unasked, which fails without its CRD")
	}
	all := render(t, "--set", "podMonitor.enabled=true", "--set", "podMonitor.labels.release=prometheus")
	monitor := all.get(t, "PodMonitor/db-autoetcd")
	monitor.at("metadata.labels.release").is("prometheus")
	monitor.at("spec.podMetricsEndpoints.0.port").is("status")
	all.pod(t).at("containers.etcd.ports.status.containerPort").is("2381")
	if got, want := monitor.at("spec.selector").value, all.workload(t).at("spec.selector").value; !reflect.DeepEqual(got, want) {
		t.Errorf("it selects %v, want %v", got, want)
	}
}
