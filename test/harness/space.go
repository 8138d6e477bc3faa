package harness

import (
	"context"
	"fmt"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/model"
)

// SmallQuota is a flag under which what MakeWaste leaves is worth a defrag.
const SmallQuota = "--quota-backend-bytes=67108864"

const wasteMiB = 12

// MakeWaste leaves most of each running member's database free.
func (c *Cluster) MakeWaste() {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	client := c.Client()
	for i := range 2 * wasteMiB {
		_, err := client.Put(ctx, fmt.Sprint("/waste/", i), strings.Repeat("w", 1<<19))
		Must(c.t, err)
	}
	_, err := client.Delete(ctx, "/waste/", clientv3.WithPrefix())
	Must(c.t, err)
	last, err := client.Put(ctx, "/waste", "is deleted")
	Must(c.t, err)
	_, err = client.Compact(ctx, last.Header.Revision)
	Must(c.t, err)
}

// AwaitDefrag waits until each of the hosts has given back what MakeWaste left, and ended its turn.
func (c *Cluster) AwaitDefrag(hosts ...*Host) {
	c.t.Helper()
	for _, h := range c.orRunning(hosts) {
		h.AwaitStatus("defragment", func(s status.Status) bool {
			_, ended := Decided(s, "release the maintenance lock")
			return ended && slices.ContainsFunc(s.Members, func(m status.Member) bool {
				return m.Address == h.Address() && m.DBBytes > 0 && m.DBBytes < wasteMiB<<20/2
			})
		})
	}
}

// Decided returns the first of a host's own decisions whose action begins with these words.
func Decided(s status.Status, action string) (first model.Decision, ok bool) {
	for _, d := range s.Decisions {
		if d.Address == s.Address && strings.HasPrefix(d.Action, action) && (!ok || d.Time.Before(first.Time)) {
			first, ok = d, true
		}
	}
	return first, ok
}

// AwaitWarning waits for one warning that holds each of the texts.
func (h *Host) AwaitWarning(texts ...string) status.Status {
	h.t.Helper()
	return h.AwaitStatus(fmt.Sprintf("warn of %q", texts), func(s status.Status) bool {
		return slices.ContainsFunc(s.Warnings, func(warning string) bool {
			return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(warning, text) })
		})
	})
}

// ExpectNothingSetAside checks that the hosts have given up no data.
func (c *Cluster) ExpectNothingSetAside(hosts ...*Host) {
	c.t.Helper()
	for _, h := range c.orRunning(hosts) {
		if aside := h.Status().SetAside; len(aside) > 0 {
			c.t.Fatalf("%s has set data aside: %+v", h, aside)
		}
	}
}
