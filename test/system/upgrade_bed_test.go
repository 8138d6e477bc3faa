//go:build system && linux

package system

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

// releasedCluster is a cluster with TLS and v2 whose CA, data and backup the last release has made.
type releasedCluster struct {
	*harness.Cluster
	t       *testing.T
	program string
	https   *http.Client
}

func startReleasedCluster(t *testing.T, flags ...string) releasedCluster {
	t.Helper()
	program := filepath.Join(cmp.Or(os.Getenv("AUTOETCD_TOOLS"), "/var/tmp/autoetcd-tools"), "released", "autoetcd")
	if _, err := os.Stat(program); err != nil {
		t.Fatalf("run .ci/released first: %v", err)
	}
	caDir, client := filepath.Join(t.TempDir(), "ca"), t.TempDir()
	harness.Exec(t, program, "pki", "init", "--ca-dir", caDir).Expect(0)
	harness.Exec(t, program, "pki", "issue", "--ca-dir", caDir, "--name", "root", "--out", client).Expect(0)

	c := harness.NewCluster(t, 3, append(flags, "--ca-dir", caDir, harness.EnableV2, "--recover-after=1s")...)
	c.TLS = harness.ClientTLS(t, filepath.Join(client, "tls.crt"), filepath.Join(client, "tls.key"), filepath.Join(client, "ca.crt"))
	c.AdminFlags = []string{"--ca-dir", caDir}
	for _, h := range c.Hosts {
		h.Argv = slices.Replace(h.CommandLine(), 0, 1, program)
	}
	c.Start()
	c.AwaitHealthy()
	transport := &http.Transport{TLSClientConfig: c.TLS.Clone()}
	t.Cleanup(transport.CloseIdleConnections)
	return releasedCluster{c, t, program, &http.Client{Transport: transport, Timeout: 5 * time.Second}}
}

// upgrade restarts a host on the new binary with the same flags, and waits until it is ready.
func (c releasedCluster) upgrade(h *harness.Host) {
	c.t.Helper()
	h.Argv = nil
	h.Stop().Start()
	harness.Eventually(c.t, h.Name+" to be ready", func() error {
		if code := h.Probe("/readyz"); code != http.StatusOK {
			return fmt.Errorf("/readyz gives %d", code)
		}
		return nil
	})
}

// releasedAdmin is Host.Admin with the released binary.
func (c releasedCluster) releasedAdmin(h *harness.Host, args ...string) harness.Result {
	c.t.Helper()
	return harness.Exec(c.t, slices.Concat([]string{c.program}, args, []string{"--member", h.Address()}, c.AdminFlags)...)
}

func (c releasedCluster) v2(ctx context.Context, h *harness.Host, method, key, form string) (reply harness.V2Reply, err error) {
	request, err := http.NewRequestWithContext(ctx, method, h.ClientURL()+"/v2/keys"+key, strings.NewReader(form))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := c.https.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return reply, errors.New(response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply, err
}

// v2Writer sets new v2 keys in one directory, through each host in turn.
type v2Writer struct {
	c    releasedCluster
	dir  string
	stop func()

	mu    sync.Mutex
	acked []harness.V2Node
}

func (c releasedCluster) startV2Writer(dir string) *v2Writer {
	c.t.Helper()
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	w := &v2Writer{c: c, dir: dir, stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		for i, tick := 0, time.Tick(20*time.Millisecond); ctx.Err() == nil; i++ {
			<-tick
			reply, err := c.v2(ctx, c.Hosts[i%len(c.Hosts)], http.MethodPut, fmt.Sprint(dir, "/", i), fmt.Sprint("value=", i))
			if err == nil {
				w.mu.Lock()
				w.acked = append(w.acked, reply.Node)
				w.mu.Unlock()
			}
		}
	})
	c.t.Cleanup(w.stop)
	w.awaitProgress()
	return w
}

func (w *v2Writer) acknowledged() []harness.V2Node {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clip(w.acked)
}

func (w *v2Writer) awaitProgress() {
	w.c.t.Helper()
	want := len(w.acknowledged()) + 2*len(w.c.Hosts)
	harness.Eventually(w.c.t, "the v2 writer to make progress", func() error {
		if len(w.acknowledged()) < want {
			return errors.New("too few sets succeed")
		}
		return nil
	})
}

// verify stops the writer, and checks that each host has every acknowledged key, at its index.
func (w *v2Writer) verify() {
	t := w.c.t
	t.Helper()
	w.stop()
	for _, h := range w.c.Running() {
		var listing harness.V2Reply
		harness.Eventually(t, h.Name+" to list "+w.dir, func() (err error) {
			listing, err = w.c.v2(t.Context(), h, http.MethodGet, w.dir+"?quorum=true", "")
			return err
		})
		stored := map[string]harness.V2Node{}
		for _, node := range listing.Node.Nodes {
			stored[node.Key] = node
		}
		for _, want := range w.acknowledged() {
			if got := stored[want.Key]; got.Value != want.Value || got.ModifiedIndex != want.ModifiedIndex {
				t.Fatalf("%+v was acknowledged, but %s has %+v", want, h, got)
			}
		}
	}
}
