//go:build system && linux

package system

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

func startWithBucket(t *testing.T, b harness.Bucket, hosts int, flags ...string) *harness.Cluster {
	t.Helper()
	c := harness.NewCluster(t, hosts, append(flags, "--backup", b.URL, "--recover-after=1s", "--bcrypt-cost=4")...)
	c.AdminEnv = b.Env
	for _, h := range c.Hosts {
		h.Env = b.Env
	}
	c.Start()
	return c
}

func TestEveryDiskLostComesBackFromEachKindOfBucket(t *testing.T) {
	t.Parallel()
	for scheme, start := range harness.Buckets {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			b := start(t)
			c := startWithBucket(t, b, 3)
			c.LoseEverything()
			c.AwaitBackup()
			verifyBucket(t, b).Expect(0)
		})
	}
}

// meter stands before a bucket, and notes each request.
type meter struct {
	mu       sync.Mutex
	requests []string
}

func newMeter(t *testing.T, b harness.Bucket) (*meter, harness.Bucket) {
	target, err := url.Parse(b.Endpoint)
	harness.Must(t, err)
	m, pass := &meter{}, httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		m.requests = append(m.requests, r.Method+" "+r.URL.String())
		m.mu.Unlock()
		pass.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return m, b.Through(server.URL)
}

func (m *meter) since(n int) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests[n:])
}

func TestAnIdleClusterWithSparesMakesThreeRequestsAMinuteAtMost(t *testing.T) {
	t.Parallel()
	m, b := newMeter(t, harness.StartS3(t).Bucket)
	c := startWithBucket(t, b, 4, "--max-voters=1")
	c.AwaitVoters(1)
	c.AwaitBackup(c.Leader())
	// The first snapshot is followed by one full check, after which the next glance is a probe.
	settled, count := time.Now(), 0
	harness.Eventually(t, "the checks to end", func() error {
		if n := len(m.since(0)); n != count {
			settled, count = time.Now(), n
		}
		if time.Since(settled) < 22*time.Second {
			return fmt.Errorf("the last requests were %q", m.since(max(0, count-5)))
		}
		return nil
	})
	harness.Throughout(t, time.Minute-time.Since(settled), "three requests at most", func() error {
		if made := m.since(count); len(made) > 3 {
			return fmt.Errorf("it made %q", made)
		}
		return nil
	})
	c.Leader().AwaitStatus("have a sound backup", backupIsWell)
}

func TestACloneOnlyReadsItsSourceAndIsNoRival(t *testing.T) {
	t.Parallel()
	s3 := harness.StartS3(t)
	production := startWithBucket(t, s3.Bucket, 1, "--cluster=production")
	production.Hosts[0].Put("key", "production's")
	production.AwaitBackup()
	original := production.AwaitHealthy()
	staging := harness.StartCluster(t, 3, "--backup", "file://"+t.TempDir())
	before := staging.AwaitHealthy()
	m, source := newMeter(t, s3.Bucket)
	staging.AdminEnv = slices.Concat(source.Env, []string{"AWS_ACCESS_KEY_ID=" + harness.S3Reader})

	staging.Hosts[0].Admin("restore", "--backup", source.URL, "--yes").Expect(1, "--clone")
	production.Hosts[0].Admin("restore", "--clone", "--backup", s3.URL, "--yes").Expect(1, "this member's own backup")
	staging.Hosts[0].Admin("restore", "--clone", "--backup", source.URL, "--yes").Expect(0)
	if clone := staging.AwaitSuccessor(before); clone.Lineage == original.Lineage || clone.ClusterID == original.ClusterID {
		t.Fatalf("the clone is %+v, and production %+v", clone, original)
	}
	staging.ExpectKey("key", "production's")
	staging.Hosts[0].Put("key", "staging's")
	staging.AwaitBackup()
	if i := slices.IndexFunc(m.since(0), func(request string) bool { return request[:4] != "GET " }); i >= 0 {
		t.Errorf("the clone made the request %s", m.since(0)[i])
	}
	production.ExpectKey("key", "production's")
	production.Hosts[0].AwaitStatus("be undisturbed", func(s status.Status) bool { return s.State == status.Healthy && backupIsWell(s) })
	harness.ExpectSameMembers(t, original, production.AwaitHealthy())
}
