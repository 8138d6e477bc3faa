//go:build system && linux

package system

import (
	"cmp"
	"crypto/tls"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/autoetcd/autoetcd/test/harness"
)

// container is what these tests read of a manifest's first container.
type container struct {
	Command, Args []string
	Env           []struct{ Name, Value string }
	VolumeMounts  []struct{ MountPath string }
	LivenessProbe struct{ Exec struct{ Command []string } }
}

func readContainer(t *testing.T, manifest string) container {
	t.Helper()
	text, err := os.ReadFile(harness.Shared(t, "legacy", manifest))
	harness.Must(t, err)
	first, _, _ := strings.Cut(string(text), "\n---\n")
	var workload struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []container }
			}
		}
	}
	harness.Must(t, yaml.Unmarshal([]byte(first), &workload))
	return workload.Spec.Template.Spec.Containers[0]
}

// deploy has a host run the container's command, under a root directory that
// holds our binary, its links and the volumes. It returns that root.
func deploy(t *testing.T, h *harness.Host, c container) string {
	t.Helper()
	root := t.TempDir()
	bin := filepath.Join(root, "usr/local/bin")
	for _, dir := range []string{"usr/local/bin", "proc", "dev", "tmp"} {
		harness.Must(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	for _, volume := range c.VolumeMounts {
		harness.Must(t, os.MkdirAll(filepath.Join(root, volume.MountPath), 0o755))
	}
	harness.Must(t, harness.CopyProgram(harness.Binary(t), filepath.Join(bin, "autoetcd")))
	for _, link := range []string{"etcd", "etcdctl"} {
		harness.Must(t, os.Symlink("autoetcd", filepath.Join(bin, link)))
	}
	// The mounts are private to the process, so removing root later cannot reach into them.
	h.Wrapper = append(h.Wrapper, "unshare", "--mount", "sh", "-ec",
		`mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; PATH=/usr/local/bin:$PATH; exec chroot "$0" "$@"`, root)

	h.Argv = slices.Concat(c.Command, c.Args)
	for _, variable := range c.Env {
		value := cmp.Or(variable.Value, h.IP) // The only other source is the pod's IP.
		h.Env = append(h.Env, variable.Name+"="+value)
		for i, arg := range h.Argv {
			h.Argv[i] = strings.ReplaceAll(arg, "$("+variable.Name+")", value)
		}
	}
	return root
}

func TestCalicosCommandLineServesUnchanged(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	h := n.Hosts[0]
	h.ClientPort, h.PeerPort = 6666, 6667
	root := deploy(t, h, readContainer(t, "calico-etcd.yaml"))

	h.Start().Put("/calico/key", "value")
	h.AwaitState("healthy")
	if m := h.Members().Members; len(m) != 1 || m[0].GetName() != "calico" || !slices.Equal(m[0].GetClientURLs(), []string{h.ClientURL()}) {
		t.Errorf("unexpected members: %v", m)
	}
	h.Stop().Start()
	n.ExpectKey("/calico/key", "value")
	_, err := os.Stat(filepath.Join(root, "var/etcd/calico-data/member/snap/db"))
	harness.Must(t, err)
}

func TestKarmadasCommandLineAndProbeServeUnchanged(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	h := n.Hosts[0]
	c := readContainer(t, "karmada-etcd.yaml")
	root := deploy(t, h, c)
	n.TLS = issue(t, filepath.Join(root, "etc/karmada/pki"), h.IP).client
	// The probe is `sh -ec SCRIPT`, and its script is one command of plain words.
	probe := slices.Concat(h.Wrapper, strings.Fields(c.LivenessProbe.Exec.Command[2]))

	h.Start().Put("/registry/key", "value")
	harness.Exec(t, probe...).Expect(0, "/registry/key")

	h.Kill().Start()
	n.ExpectKey("/registry/key", "value")
	harness.Exec(t, probe...).Expect(0, "/registry/key")

	n.TLS = &tls.Config{RootCAs: n.TLS.RootCAs}
	if h.Try(time.Second, harness.Read) == nil {
		t.Error("a client without a certificate was served")
	}
}
