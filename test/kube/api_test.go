//go:build kube

package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/autoetcd/autoetcd/test/harness"
)

// api is an API server. Polls go straight to it, since starting kubectl for each
// would take the CPU that the cluster needs.
type api struct {
	url    string
	client *http.Client
}

var cluster api

func connect() error {
	if os.Getenv("KUBECONFIG") == "" {
		return errors.New("set KUBECONFIG to a cluster that you can throw away: the tests taint its nodes and write to their disks")
	}
	config, err := clientcmd.BuildConfigFromKubeconfigGetter("", clientcmd.NewDefaultClientConfigLoadingRules().Load)
	if err != nil {
		return err
	}
	if cluster, err = newAPI(config); err != nil {
		return err
	}
	return cluster.get("/version", new(any))
}

func newAPI(config *rest.Config) (api, error) {
	config.Timeout = 5 * time.Second
	client, err := rest.HTTPClientFor(config)
	return api{url: strings.TrimSuffix(config.Host, "/"), client: client}, err
}

func (a api) get(path string, into any) error { return a.call(http.MethodGet, path, "", into) }

func (a api) call(method, path, body string, into any) error {
	request, err := http.NewRequest(method, a.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		answer, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return json.NewDecoder(response.Body).Decode(into)
}

// object is what these tests read of pods, nodes and namespaces.
type object struct {
	Metadata struct{ Name, DeletionTimestamp string }
	Spec     struct {
		NodeName   string
		Containers []struct{ Image string }
		Taints     []struct{ Key string }
	}
	Status struct {
		Phase             string
		HostIP            string
		Conditions        []condition
		ContainerStatuses []struct{ State struct{ Running *struct{} } }
	}
}

type condition struct{ Type, Status string }

func (o object) ready() bool {
	return o.Metadata.DeletionTimestamp == "" && slices.Contains(o.Status.Conditions, condition{"Ready", "True"})
}

func (a api) list(path, selector string) ([]object, error) {
	var list struct{ Items []object }
	err := a.get(path+"?labelSelector="+url.QueryEscape(selector), &list)
	return list.Items, err
}

// try runs a program and returns its standard output.
func try(stdin string, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = strings.NewReader(stdin), &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", strings.Join(argv, " "), err, out, &stderr)
	}
	return string(out), err
}

func run(t *testing.T, argv ...string) string {
	t.Helper()
	out, err := try("", argv...)
	harness.Must(t, err)
	return out
}

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, append([]string{"kubectl"}, args...)...)
}

// undo runs a command when the test ends.
func undo(t *testing.T, stdin string, argv ...string) {
	t.Cleanup(func() {
		if _, err := try(stdin, argv...); err != nil {
			t.Error(err)
		}
	})
}

// apply installs a manifest until the test ends. It takes over no existing object.
func apply(t *testing.T, manifest string) {
	t.Helper()
	existing, err := try(manifest, "kubectl", "get", "-f", "-", "--ignore-not-found", "-o", "name")
	harness.Must(t, err)
	if existing != "" {
		t.Fatalf("the cluster already has these; use one that does not:\n%s", existing)
	}
	applyOver(t, manifest)
}

// applyOver is apply for a manifest that takes over objects of the same test.
func applyOver(t *testing.T, manifest string) {
	t.Helper()
	undo(t, manifest, "kubectl", "delete", "-f", "-", "--ignore-not-found", "--cascade=foreground")
	_, err := try(manifest, "kubectl", "apply", "-f", "-")
	harness.Must(t, err)
}

func createNamespace(t *testing.T, name string) {
	t.Helper()
	path := "/api/v1/namespaces/" + name
	eventually(t, "an earlier run's "+name+" to go", func() error {
		var old object
		return unless(cluster.get(path, &old) != nil || old.Status.Phase != "Terminating", "it is terminating")
	})
	kubectl(t, "create", "namespace", name)
	undo(t, "", "kubectl", "delete", "namespace", name, "--wait=false")
	eventually(t, "its service account", func() error { return cluster.get(path+"/serviceaccounts/default", new(any)) })
}

// profile returns a rendered profile, with the image under test.
func profile(t *testing.T, name string, changes ...string) string {
	t.Helper()
	path := filepath.Join(harness.Root(t), "deploy", "manifests", name+".yaml")
	return edit(t, path, append(changes, "localhost/autoetcd:dev", *image)...)
}

// legacy returns one of the manifests that autoetcd replaces.
func legacy(t *testing.T, name string, changes ...string) string {
	t.Helper()
	return edit(t, harness.Shared(t, "legacy", name+".yaml"), changes...)
}

// edit returns a file's text after changes, which are pairs of old and new.
func edit(t *testing.T, path string, changes ...string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	text := string(content)
	for pair := range slices.Chunk(changes, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("%s no longer contains %q", path, pair[0])
		}
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}
