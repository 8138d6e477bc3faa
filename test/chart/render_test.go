//go:build system

// Package chart tests the Helm chart by rendering it. It needs only helm.
package chart

import (
	"bytes"
	"fmt"
	"os/exec"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const (
	deploy         = "../../deploy"
	onControlPlane = "[{matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]}]"
)

// shapes holds helm's arguments for each way that the chart is shipped.
var shapes = map[string][]string{
	"statefulset": nil,
	"daemonset":   {"--set", "kind=DaemonSet"},
	"calico":      profile("calico"),
	"contiv":      profile("contiv"),
	"karmada":     profile("karmada"),
}

func profile(name string) []string {
	return []string{"--values", deploy + "/profiles/" + name + ".yaml"}
}

func eachShape(t *testing.T, test func(t *testing.T, args []string)) {
	for name, args := range shapes {
		t.Run(name, func(t *testing.T) { test(t, args) })
	}
}

// template runs `helm template`, which contacts no cluster.
func template(t *testing.T, release string, args ...string) (string, error) {
	return templateOf(t, deploy+"/chart", release, args...)
}

func templateOf(t *testing.T, chart, release string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "helm", append([]string{"template", release, chart, "--namespace", "apps"}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("helm template: %w: %s", err, &stderr)
	}
	return string(out), nil
}

func text(t *testing.T, release string, args ...string) string {
	t.Helper()
	out, err := template(t, release, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// objects holds a rendering by "Kind/name".
type objects map[string]node

func render(t *testing.T, args ...string) objects {
	t.Helper()
	return split(t, text(t, "db", args...))
}

func split(t *testing.T, rendering string) objects {
	t.Helper()
	all := objects{}
	for document := range strings.SplitSeq(rendering, "\n---\n") {
		o := parse(t, document)
		key := fmt.Sprintf("%v/%v", o.at("kind").value, o.at("metadata.name").value)
		if _, taken := all[key]; taken {
			t.Fatalf("%s is rendered twice", key)
		}
		o.path = key
		all[key] = o
	}
	return all
}

func (all objects) get(t *testing.T, key string) node {
	t.Helper()
	o, ok := all[key]
	if !ok {
		t.Fatalf("%s is not rendered", key)
	}
	return o
}

// workload returns that of the members.
func (all objects) workload(t *testing.T) node {
	t.Helper()
	for _, o := range all {
		if o.at("spec.template.spec.containers.etcd").value != nil {
			return o
		}
	}
	t.Fatal("no workload is rendered")
	return node{}
}

func (all objects) pod(t *testing.T) node {
	t.Helper()
	return all.workload(t).at("spec.template.spec")
}

// A node is a place in a YAML document. Its value is nil if nothing is there.
type node struct {
	t     *testing.T
	path  string
	value any
}

func parse(t *testing.T, document string) node {
	t.Helper()
	n := node{t: t}
	if err := yaml.UnmarshalStrict([]byte(document), &n.value); err != nil {
		t.Fatalf("%v in:\n%s", err, document)
	}
	return n
}

// at follows a dotted path. In a list, a step is an index or an item's name.
func (n node) at(path string) node {
	for step := range strings.SplitSeq(path, ".") {
		next := node{t: n.t, path: n.path + "." + step}
		if fields, ok := n.value.(map[string]any); ok {
			next.value = fields[step]
		}
		for i, item := range n.items() {
			if step == strconv.Itoa(i) || item.at("name").value == step {
				next.value = item.value
			}
		}
		n = next
	}
	return n
}

func (n node) items() (items []node) {
	list, _ := n.value.([]any)
	for i, value := range list {
		items = append(items, node{n.t, n.path + "." + strconv.Itoa(i), value})
	}
	return items
}

// is compares the node with a YAML value, where null means absent.
func (n node) is(want string) {
	n.t.Helper()
	if !reflect.DeepEqual(n.value, parse(n.t, want).value) {
		n.t.Errorf("%s is %v, want %s", n.path, n.value, want)
	}
}
