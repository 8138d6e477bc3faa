// Package kube reads rosters from Kubernetes, and keeps the witness and the CAs there.
//
// It takes credentials and transport from client-go, but declares the few fields that it reads:
// the typed clients would register every API group in each member's memory.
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
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

// Limits on one call to the API.
const (
	callTimeout = 5 * time.Second
	maxAnswer   = 16 << 20
)

type client struct {
	http   *http.Client
	server *url.URL
}

// shared is the process's one client, so that all callers use one connection.
var shared struct {
	sync.Mutex
	client     *client
	kubeconfig string // the variable, when client was made
}

// Every failure reaches the caller as an error; klog would repeat it in a format of its own.
var silenceKlog = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

// connect sends nothing. A failure is not remembered, since credentials may be mounted late.
func connect() (*client, error) {
	silenceKlog()
	shared.Lock()
	defer shared.Unlock()
	kubeconfig := os.Getenv(clientcmd.RecommendedConfigPathEnvVar)
	if shared.client != nil && shared.kubeconfig == kubeconfig {
		return shared.client, nil
	}
	config, err := loadConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.UserAgent = "autoetcd"
	c := &client{}
	if c.server, _, err = rest.DefaultServerUrlFor(config); err == nil {
		c.http, err = rest.HTTPClientFor(config)
	}
	if err != nil {
		return nil, fmt.Errorf("the credentials for the Kubernetes API are unusable (%w); correct the service account or KUBECONFIG", err)
	}
	shared.client, shared.kubeconfig = c, kubeconfig
	return c, nil
}

// loadConfig never falls back to ~/.kube/config, which names whatever cluster was used last.
func loadConfig(kubeconfig string) (*rest.Config, error) {
	config, err := rest.InClusterConfig()
	switch {
	case err == nil:
		return config, nil
	case kubeconfig != "":
	case errors.Is(err, rest.ErrNotInCluster):
		return nil, errors.New("this is not a pod, and KUBECONFIG is not set; set it to the path of a kubeconfig file")
	default:
		return nil, fmt.Errorf("the pod has no service account token (%w); set automountServiceAccountToken: true", err)
	}
	rules := clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(kubeconfig)}
	files, err := rules.Load()
	if err == nil {
		config, err = clientcmd.NewDefaultClientConfig(*files, &clientcmd.ConfigOverrides{}).ClientConfig()
	}
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("KUBECONFIG=%s is missing or names no cluster; correct the path, or the file's current-context", kubeconfig)
	} else if err != nil {
		return nil, fmt.Errorf("KUBECONFIG=%s is unusable (%w); correct the file", kubeconfig, err)
	}
	return config, nil
}

// A request is one call to the API.
type request struct {
	verb   string // as a Role spells it: get, list or update
	object object
	query  url.Values
	body   []byte
}

// do sends r and, unless result is nil, decodes the answer into it.
func (r request) do(ctx context.Context, result any) error {
	answer, err := r.send(ctx)
	if err == nil && result != nil {
		err = r.object.decode(answer, result)
	}
	if err != nil {
		return fmt.Errorf("cannot %s %s: %w", r.verb, r.object, err)
	}
	return nil
}

func (r request) send(ctx context.Context) ([]byte, error) {
	if r.object.invalid != nil {
		return nil, r.object.invalid
	}
	c, err := connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	method, target := http.MethodGet, c.server.JoinPath(r.object.path())
	if r.body != nil {
		method = http.MethodPut
	}
	target.RawQuery = r.query.Encode()
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(req)
	if err != nil {
		// The connection may lead to a dead server, while a new one would find a live one.
		utilnet.CloseIdleConnectionsFor(c.http.Transport)
		return nil, unreachable(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	switch {
	case err != nil:
		return nil, unreachable(err)
	case len(answer) > maxAnswer:
		return nil, fmt.Errorf("the answer is larger than %d MiB; %s", maxAnswer>>20, checkServer)
	case response.StatusCode != http.StatusOK:
		return nil, r.refusal(response.StatusCode, answer)
	}
	return answer, nil
}

// decode checks the kind first: a proxy's "{}" must not pass for an empty object.
func (o object) decode(answer []byte, result any) error {
	want := o.kind
	if o.name == "" {
		want += "List"
	}
	var head struct{ Kind string }
	if json.Unmarshal(answer, &head) != nil || head.Kind != want || json.Unmarshal(answer, result) != nil {
		return fmt.Errorf("the answer is not a %s; %s", want, checkServer)
	}
	return nil
}
