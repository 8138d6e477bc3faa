//go:build kube

package kube

import (
	"fmt"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// client is a pod that reaches etcd as its consumers do: through a Service.
type client struct{ namespace, name string }

const clientPod = `
apiVersion: v1
kind: Pod
metadata: {namespace: %q, name: %q}
spec:
  terminationGracePeriodSeconds: 0
  tolerations: [{operator: Exists}]
  containers:
    - name: client
      image: %q
      command: [sleep, "86400"]
      env: [{name: ETCDCTL_ENDPOINTS, value: %q}]
      volumeMounts: [{name: tls, mountPath: /tls}]
  volumes:
    - {name: tls, %s}
`

// startClient points etcdctl at an endpoint. A secret, if named, appears in /tls.
func startClient(t *testing.T, namespace, endpoint, secret string) client {
	t.Helper()
	c := client{namespace, "autoetcd-test-client"}
	volume := "emptyDir: {}"
	if secret != "" {
		volume = fmt.Sprintf("secret: {secretName: %q}", secret)
	}
	apply(t, fmt.Sprintf(clientPod, c.namespace, c.name, compatImage(), endpoint, volume))
	awaitPod(t, c.namespace, c.name)
	return c
}

func awaitPod(t *testing.T, namespace, name string) {
	t.Helper()
	eventually(t, name+" to be ready", func() error {
		var pod object
		if err := cluster.get("/api/v1/namespaces/"+namespace+"/pods/"+name, &pod); err != nil {
			return err
		}
		return unless(pod.ready(), "its status is %+v", pod.Status)
	})
}

func (c client) try(script string) (string, error) {
	out, err := try("", "kubectl", "-n", c.namespace, "exec", c.name, "--", "sh", "-ec", script)
	return strings.TrimSpace(out), err
}

func (c client) expect(t *testing.T, script, want string) {
	t.Helper()
	got, err := c.try(script)
	harness.Must(t, err)
	if got != want {
		t.Fatalf("%s\nprinted %q, want %q", script, got, want)
	}
}

// awaitRoutes waits until the Service has led this client to n members, since a
// node's routes lag behind readiness. etcdctl is that command with its flags.
func (c client) awaitRoutes(t *testing.T, etcdctl string, n int) {
	t.Helper()
	reached := map[string]bool{}
	eventually(t, fmt.Sprintf("the Service to lead to %d members", n), func() error {
		out, err := c.try(`for i in 1 2 3 4; do ` + etcdctl + ` --command-timeout=2s endpoint status -w fields; done`)
		for line := range strings.Lines(out) {
			if strings.HasPrefix(line, `"MemberID"`) {
				reached[line] = true
			}
		}
		if err != nil {
			return err
		}
		return unless(len(reached) == n, "it has led to %v", reached)
	})
}
