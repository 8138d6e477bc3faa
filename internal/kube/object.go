package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// maxSwaps bounds the rounds of one update. A round is lost only to a writer that won it.
const maxSwaps = 16

type resource struct{ api, plural, kind, ifMissing string }

var (
	nodes        = resource{"api/v1", "nodes", "Node", "correct --kube-node"}
	configMaps   = resource{"api/v1", "configmaps", "ConfigMap", "create it empty with kubectl create configmap, or correct --kube-witness"}
	secrets      = resource{"api/v1", "secrets", "Secret", "create it empty with kubectl create secret generic, or correct --kube-ca-secret"}
	daemonSets   = resource{"apis/apps/v1", "daemonsets", "DaemonSet", "correct --kube-daemonset"}
	statefulSets = resource{"apis/apps/v1", "statefulsets", "StatefulSet", "correct --kube-statefulset"}
)

// An object is one thing in the API or, without a name, all things of its kind.
type object struct {
	resource
	namespace, name string
	invalid         error // why the reference is not one
}

// ParseRef checks a reference of the form NAMESPACE/NAME, and returns it in lower case.
func ParseRef(text string) (string, error) {
	namespace, name, _ := strings.Cut(strings.ToLower(text), "/")
	namespace, name = strings.TrimSpace(namespace), strings.TrimSpace(name)
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("%.80q is not NAMESPACE/NAME, such as kube-system/etcd", text)
	}
	return namespace + "/" + name, nil
}

// ParseName checks the name of a Node, and returns it in lower case.
func ParseName(text string) (string, error) {
	name := strings.ToLower(text)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("%.80q is not the name of a Node", text)
	}
	return name, nil
}

func (r resource) at(ref string) object {
	ref, err := ParseRef(ref)
	namespace, name, _ := strings.Cut(ref, "/")
	return object{r, namespace, name, err}
}

func (o object) String() string {
	if o.name == "" {
		return o.kind + "s"
	}
	return o.kind + " " + path.Join(o.namespace, o.name)
}

func (o object) path() string {
	if o.namespace == "" {
		return path.Join(o.api, o.plural, o.name)
	}
	return path.Join(o.api, "namespaces", o.namespace, o.plural, o.name)
}

func (o object) get(ctx context.Context, result any) error {
	return request{verb: "get", object: o}.do(ctx, result)
}

// readData returns the data of a ConfigMap or Secret, never nil, and all its fields as they came.
func readData[V any](ctx context.Context, o object) (data map[string]V, fields map[string]json.RawMessage, err error) {
	if err := o.get(ctx, &fields); err != nil {
		return nil, nil, err
	}
	if raw, ok := fields["data"]; ok && json.Unmarshal(raw, &data) != nil {
		return nil, nil, fmt.Errorf("the data of %s is malformed; %s", o, checkServer)
	}
	if data == nil {
		data = map[string]V{}
	}
	return data, fields, nil
}

// updateData is a compare-and-swap: the resourceVersion goes back with the other fields.
func updateData[V any](ctx context.Context, o object, change func(map[string]V) (map[string]V, error)) error {
	for round := 1; ; round++ {
		data, fields, err := readData[V](ctx, o)
		if err != nil {
			return err
		}
		if data, err = change(data); err != nil || data == nil {
			return err
		}
		if fields["data"], err = json.Marshal(data); err != nil {
			return err
		}
		body, err := json.Marshal(fields)
		if err != nil {
			return err
		}
		err = request{verb: "update", object: o, body: body}.do(ctx, nil)
		if !errors.Is(err, errConflict) || round == maxSwaps {
			return err
		}
	}
}

// ReadSecret returns the data of the Secret NAMESPACE/NAME, which must exist.
func ReadSecret(ctx context.Context, ref string) (map[string][]byte, error) {
	data, _, err := readData[[]byte](ctx, secrets.at(ref))
	return data, err
}

// UpdateSecret replaces a Secret's data with what change makes of it, and writes nothing if that
// is nil. If another writer comes between, change runs again on the new data.
func UpdateSecret(ctx context.Context, ref string, change func(map[string][]byte) (map[string][]byte, error)) error {
	return updateData(ctx, secrets.at(ref), change)
}
