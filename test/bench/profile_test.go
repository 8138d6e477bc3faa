//go:build bench

package bench

import (
	"bytes"
	"context"
	"flag"
	"math/rand/v2"
	"net/http"
	"os"
	"testing"

	"github.com/google/pprof/profile"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

var profilePath = flag.String("profile", "", "where TestProfile writes the profile for the compiler")

// TestProfile takes the CPU profiles of three members under puts, gets, watches and v2 sets, and merges them.
func TestProfile(t *testing.T) {
	if *profilePath == "" {
		t.Skip("`make profile` runs this")
	}
	harness.Optimised = false
	c := harness.NewCluster(t, 3)
	for _, h := range c.Hosts {
		h.Env = []string{"ETCD_ENABLE_PPROF=true", "ETCD_ENABLE_V2=true"}
	}
	ours.startSecurely(t, c)
	client := defaultClient(t, c.TLS, c.Hosts...)
	for range 100 {
		go func() {
			for range client.Watch(t.Context(), key(1)) {
				continue
			}
		}()
	}
	profiles := make([]*profile.Profile, len(c.Hosts))
	done := make(chan struct{}, 1)
	go func() {
		defer func() { done <- struct{}{} }()
		each(len(c.Hosts), len(c.Hosts), func(i int) { profiles[i] = fetchProfile(t, c, c.Hosts[i]) })
	}()
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: c.TLS.Clone(), MaxIdleConnsPerHost: inFlight}}
	setV2 := func(ctx context.Context, _ *clientv3.Client, key string) (uint64, error) {
		return 0, v2Call(ctx, web, http.MethodPut, c.Hosts[rand.N(len(c.Hosts))].ClientURL()+"/v2/keys"+key)
	}
	for p := (&pool{answers: map[uint64]int{}}); len(done) == 0; {
		for _, op := range []operation{put, put, get, setV2} {
			p.addSlice(t, func(ctx context.Context, key string) (uint64, error) { return op(ctx, client, key) }, inFlight)
		}
	}
	merged, err := profile.Merge(profiles)
	harness.Must(t, err)
	// The compiler needs only functions and lines. The rest describes this machine.
	merged.Mapping, merged.TimeNanos = nil, 0
	for _, location := range merged.Location {
		location.Mapping, location.Address = nil, 0
	}
	var encoded bytes.Buffer
	harness.Must(t, merged.Compact().Write(&encoded))
	harness.Must(t, os.WriteFile(*profilePath, encoded.Bytes(), 0o644))
}

func fetchProfile(t *testing.T, c *harness.Cluster, h *harness.Host) (p *profile.Profile) {
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: c.TLS.Clone()}}).Get(h.ClientURL() + "/debug/pprof/profile?seconds=30")
	if err == nil {
		defer response.Body.Close()
		p, err = profile.Parse(response.Body)
	}
	if err != nil {
		t.Error(err)
	}
	return p
}
