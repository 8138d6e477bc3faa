package harness

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
)

// ExpectSameMembers checks that the cluster and its member IDs are unchanged.
func ExpectSameMembers(t *testing.T, before, after Identity) {
	t.Helper()
	if !before.Equal(after) {
		t.Fatalf("the cluster's identity has changed\nbefore: %+v\nafter:  %+v", before, after)
	}
}

// ExpectRenewed checks that the given hosts, and no others, have new member IDs.
func ExpectRenewed(t *testing.T, before, after Identity, renewed ...*Host) {
	t.Helper()
	if !before.SameCluster(after) {
		t.Fatalf("it is another cluster\nbefore: %+v\nafter:  %+v", before, after)
	}
	for h, id := range after.Voters {
		if changed := id != before.Voters[h]; changed != slices.Contains(renewed, h) {
			t.Fatalf("%s was member %q and is member %q; new IDs were due for %v", h, before.Voters[h], id, renewed)
		}
	}
}

// ExpectNoData checks that the hosts have no WAL.
func ExpectNoData(t *testing.T, hosts ...*Host) {
	t.Helper()
	for _, h := range hosts {
		if _, err := os.Stat(filepath.Join(h.Dir, "member", "wal")); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("%s should have no etcd data (%v)", h, err)
		}
	}
}

// MemberAt returns what one host's status says of another host.
func MemberAt(t *testing.T, s status.Status, h *Host) status.Member {
	t.Helper()
	i := slices.IndexFunc(s.Members, func(m status.Member) bool { return m.Address == h.Address() })
	if i < 0 {
		t.Fatalf("%s is not among %+v", h, s.Members)
	}
	return s.Members[i]
}

// WatchClusterIDs notes each cluster ID under which a host serves. The function
// that it returns ends the watch, and checks that there was exactly one.
func WatchClusterIDs(t *testing.T, c *Cluster) (expectOne func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var seen sync.Map
	var watchers sync.WaitGroup
	for _, h := range c.Hosts {
		client := c.Client(h)
		watchers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if response, err := client.Get(ctx, "any"); err == nil {
					seen.Store(response.Header.GetClusterId(), h.Name)
				}
			}
		})
	}
	return func() {
		t.Helper()
		cancel()
		watchers.Wait()
		ids := map[any]any{}
		for _, h := range c.Running() {
			ids[h.Get("any").Header.GetClusterId()] = h.Name
		}
		maps.Insert(ids, seen.Range)
		if len(ids) != 1 {
			t.Fatalf("want one cluster ID, but saw %v", ids)
		}
	}
}

// ExpectProbe checks the status code of a health probe.
func ExpectProbe(t *testing.T, h *Host, path string, want int) {
	t.Helper()
	if got := h.Probe(path); got != want {
		t.Fatalf("%s of %s gives %d, want %d", path, h, got, want)
	}
}

// ExpectRefusal starts a host that must exit, name the cause and leave its disk alone.
func ExpectRefusal(t *testing.T, h *Host, code int, cause ...string) {
	t.Helper()
	expectUntouched := Unchanged(t, h.Dir)
	h.Start().Wait().Expect(code, cause...)
	expectUntouched()
}

// WarnsOf matches a status with one warning that has all the texts.
func WarnsOf(texts ...string) func(status.Status) bool {
	return func(s status.Status) bool {
		return slices.ContainsFunc(s.Warnings, func(warning string) bool {
			return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(warning, text) })
		})
	}
}
