//go:build bench

package bench

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	etcd34     side = "3.4"
	watched    side = "watched"
	notWatched side = "unwatched"

	idleWatchers = 5000
)

var (
	beside34   = [2]side{ours, etcd34}
	byWatchers = [2]side{watched, notWatched}
)

// v2Load measures one method on /v2/keys, spread evenly over three members.
func v2Load(method string, workers int) *experiment {
	return alternated(workers, func(t *testing.T, s side) (*harness.Cluster, call) {
		c := s.startV2Cluster(t)
		client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: workers}}
		t.Cleanup(client.CloseIdleConnections)
		var turn atomic.Uint64
		send := func(ctx context.Context, method, key string) (uint64, error) {
			member := turn.Add(1) % uint64(len(c.Hosts))
			return member, v2Call(ctx, client, method, c.Hosts[member].ClientURL()+"/v2/keys"+key)
		}
		for worker := range workers {
			_, err := send(t.Context(), http.MethodPut, key(worker+1))
			harness.Must(t, err)
		}
		if s == watched {
			openIdleWatchers(t, c)
		}
		return c, func(ctx context.Context, key string) (uint64, error) { return send(ctx, method, key) }
	})
}

func (s side) startV2Cluster(t *testing.T) *harness.Cluster {
	t.Helper()
	c := harness.NewCluster(t, 3, "--enable-v2")
	if s == etcd34 {
		program := filepath.Join(cmp.Or(os.Getenv("AUTOETCD_TOOLS"), "/var/tmp/autoetcd-tools"), "etcd-3.4", "bin", "etcd")
		if _, err := os.Stat(program); err != nil {
			t.Skipf("run .ci/old-etcds first: %v", err)
		}
		for _, h := range c.Hosts {
			h.Argv = append([]string{program, "--enable-v2"}, h.StockFlags(c.Hosts...)...)
		}
	}
	c.Start()
	awaitVoters(c.Hosts...)
	return c
}

func v2Call(ctx context.Context, client *http.Client, method, url string) error {
	response, err := v2Request(ctx, client, method, url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func v2Request(ctx context.Context, client *http.Client, method, url string) (*http.Response, error) {
	var body io.Reader
	if method == http.MethodPut {
		body = strings.NewReader("value=" + payload)
	} else if !strings.Contains(url, "?") {
		url += "?quorum=true"
	}
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := client.Do(request)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
	return response, err
}

// openIdleWatchers watches twelve quiet directories, as each Contiv node does.
func openIdleWatchers(t *testing.T, c *harness.Cluster) {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{}}
	for i := range idleWatchers / *shrink {
		url := fmt.Sprintf("%s/v2/keys/state/%d?wait=true&recursive=true", c.Hosts[i%len(c.Hosts)].ClientURL(), i%12)
		response, err := v2Request(t.Context(), client, http.MethodGet, url)
		harness.Must(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
	}
}
