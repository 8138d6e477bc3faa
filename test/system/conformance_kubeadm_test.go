//go:build system && linux

package system

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	kubeadmPKI = "etc/kubernetes/pki/"

	kubeadmInit = `
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: @ip}
nodeRegistration: {name: @name, criSocket: "unix:///none"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
controlPlaneEndpoint: "@first:6443"
encryptionAlgorithm: ECDSA-P256
`
	kubeadmJoin = `
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
controlPlane: {localAPIEndpoint: {advertiseAddress: @ip}}
nodeRegistration: {name: @name, criSocket: "unix:///none"}
discovery: {file: {kubeConfigPath: /etc/kubernetes/admin.conf}}
`
)

// The real kubeadm makes the certificates and the static pods, and changes the membership. The test
// stands in for the kubelets: it runs each manifest's command, and registers the Node and its pods.
func TestConformanceKubeadm(t *testing.T) {
	conform(t, 3, func(s *scenario) {
		a, b, c := s.Hosts[0], s.Hosts[1], s.Hosts[2]
		k := &kubeadm{scenario: s}
		k.prepare(a)
		s.TLS = harness.ClientTLS(s.t, k.path(a, kubeadmPKI+"apiserver-etcd-client.crt"), k.path(a, kubeadmPKI+"apiserver-etcd-client.key"), k.path(a, kubeadmPKI+"etcd/ca.crt"))
		k.initPhase(a, "etcd", "local")
		k.startEtcd(a)
		s.fill(a)
		k.startAPIServer(a)
		k.register(a)

		for _, h := range []*harness.Host{b, c} {
			k.prepare(h)
			join := k.start(h, "join", "phase", "etcd-join", "--config=/join.yaml")
			k.startEtcd(h)
			join.Wait().Expect(0)
			k.register(h)
		}
		s.expectMembers(a, "a b c")
		s.ExpectBatch("/kept/")

		s.t.Log("the first member's manifest lists only itself")
		s.expectHealing(b, a)
		k.post(configMaps, `{"metadata":{"name":"after-healing"}}`)

		k.start(c, "reset", "phase", "remove-etcd-member").Wait().Expect(0)
		s.expectMembers(a, "a b")
		s.t.Log("the kubelet restarts the pod until reset has removed its manifest")
		c.Kill().Wipe().Start()
		s.expectMembers(a, "a b")
		k.post(configMaps, `{"metadata":{"name":"after-reset"}}`)
	})
}

type kubeadm struct {
	*scenario
	api apiServer
}

// path is in the directory that kubeadm takes for the host's root.
func (k *kubeadm) path(h *harness.Host, name string) string {
	return filepath.Join(filepath.Dir(h.Dir), name)
}

func (k *kubeadm) start(h *harness.Host, args ...string) *harness.Process {
	return harness.Spawn(k.t, "kubeadm", harness.Command(slices.Concat(h.Wrapper, []string{"kubeadm", "--rootfs", k.path(h, "")}, args)...))
}

func (k *kubeadm) initPhase(h *harness.Host, phase ...string) {
	k.t.Helper()
	k.start(h, slices.Concat([]string{"init", "phase"}, phase, []string{"--config=/init.yaml"})...).Wait().Expect(0)
}

// prepare gives a host the first one's CAs, and then its own certificates.
func (k *kubeadm) prepare(h *harness.Host) {
	first := k.Hosts[0]
	fill := strings.NewReplacer("@ip", h.IP, "@name", h.Name, "@first", first.IP)
	harness.WriteFile(k.t, k.path(h, "init.yaml"), fill.Replace(kubeadmInit))
	harness.WriteFile(k.t, k.path(h, "join.yaml"), fill.Replace(kubeadmJoin))
	harness.Must(k.t, os.MkdirAll(k.path(h, kubeadmPKI+"etcd"), 0o700))
	for _, name := range []string{"ca.crt", "ca.key", "etcd/ca.crt", "etcd/ca.key"} {
		if h != first {
			harness.Must(k.t, os.Link(k.path(first, kubeadmPKI+name), k.path(h, kubeadmPKI+name)))
		}
	}
	k.initPhase(h, "certs", "all")
	k.initPhase(h, "kubeconfig", "all")
}

type staticPod struct {
	Metadata struct{ Labels, Annotations map[string]string }
	Spec     struct{ Containers []struct{ Command []string } }
}

// manifest waits for a static pod, and returns it with its paths as they are outside the host's root.
func (k *kubeadm) manifest(h *harness.Host, name string) (pod staticPod) {
	k.t.Helper()
	harness.Eventually(k.t, "the manifest of "+name, func() error {
		text, err := os.ReadFile(k.path(h, "etc/kubernetes/manifests/"+name+".yaml"))
		outside := strings.NewReplacer("/etc/kubernetes", k.path(h, "etc/kubernetes"), "/var/lib/etcd", h.Dir).Replace(string(text))
		if err := errors.Join(err, yaml.Unmarshal([]byte(outside), &pod)); err != nil || !strings.Contains(outside, "\nstatus:") {
			return fmt.Errorf("it is not whole: %w", err)
		}
		return nil
	})
	return pod
}

func (k *kubeadm) startEtcd(h *harness.Host) {
	k.run(h, k.manifest(h, "etcd").Spec.Containers[0].Command[1:]...)
}

func (k *kubeadm) startAPIServer(h *harness.Host) {
	k.initPhase(h, "control-plane", "apiserver")
	harness.Spawn(k.t, "kube-apiserver", harness.Command(slices.Concat(h.Wrapper, k.manifest(h, "kube-apiserver").Spec.Containers[0].Command)...))
	admin := harness.ClientTLS(k.t, k.path(h, kubeadmPKI+"apiserver-kubelet-client.crt"), k.path(h, kubeadmPKI+"apiserver-kubelet-client.key"), k.path(h, kubeadmPKI+"ca.crt"))
	k.api = apiServer{url: "https://" + h.IP + ":6443", client: &http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{TLSClientConfig: admin}}}
	harness.Eventually(k.t, "kube-apiserver", func() error {
		_, err := k.api.call(http.MethodGet, "/readyz", "")
		return err
	})
	k.initPhase(h, "upload-config", "all")
	k.initPhase(h, "bootstrap-token")
}

func (k *kubeadm) post(path, object string) {
	k.t.Helper()
	harness.Eventually(k.t, "an object in "+path, func() error {
		_, err := k.api.call(http.MethodPost, path, object)
		if err != nil && strings.HasPrefix(err.Error(), "409") { // an earlier try was stored
			return nil
		}
		return err
	})
}

// register creates what kubeadm reads to find the members, and its own host.
func (k *kubeadm) register(h *harness.Host) {
	k.t.Helper()
	k.post("/api/v1/nodes", fmt.Sprintf(`{"metadata":{"name":%q,"annotations":{"kubeadm.alpha.kubernetes.io/cri-socket":"unix:///none"}}}`, h.Name))
	if h != k.Hosts[0] {
		k.initPhase(h, "control-plane", "apiserver")
	}
	for _, name := range []string{"etcd", "kube-apiserver"} {
		metadata := k.manifest(h, name).Metadata
		metadata.Annotations["kubernetes.io/config.mirror"] = name
		pod, err := json.Marshal(map[string]any{
			"metadata": map[string]any{"name": name + "-" + h.Name, "labels": metadata.Labels, "annotations": metadata.Annotations},
			"spec":     map[string]any{"nodeName": h.Name, "containers": []any{map[string]string{"name": name, "image": name}}},
		})
		harness.Must(k.t, err)
		k.post("/api/v1/namespaces/kube-system/pods", string(pod))
	}
}
