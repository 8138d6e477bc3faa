package cluster

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/test/harness"
)

func TestProbesFollowQuorum(t *testing.T) {
	t.Parallel()
	harness.WithAndWithoutAuth(t, func(t *testing.T, c *harness.Cluster) {
		h := c.Hosts[0]
		for _, path := range []string{"/livez", "/readyz", "/health", "/metrics", "/status"} {
			harness.ExpectProbe(t, h, path, http.StatusOK)
		}
		_, metrics, err := harness.Fetch(h.StatusURL() + "/metrics")
		harness.Must(t, err)
		harness.Mentions(t, metrics, "etcd_server_has_leader 1")

		lost := c.Others(h)
		c.Kill(lost...)
		h.AwaitState("no-quorum", lost...)
		harness.ExpectProbe(t, h, "/livez", http.StatusOK)
		harness.ExpectProbe(t, h, "/readyz", http.StatusServiceUnavailable)
		harness.ExpectProbe(t, h, "/health", http.StatusServiceUnavailable)

		lost[0].Start()
		h.AwaitState("degraded", lost[1])
		harness.ExpectProbe(t, h, "/readyz", http.StatusOK)
	})
}

func TestTheStatusPortShowsNoKeysOrValues(t *testing.T) {
	t.Parallel()
	h := harness.StartCluster(t, 1).Hosts[0]
	h.Put("confidential-key", "confidential-value")
	for _, path := range []string{"/", "/status", "/metrics", "/health"} {
		_, body, err := harness.Fetch(h.StatusURL() + path)
		harness.Must(t, err)
		if strings.Contains(body, "confidential") {
			t.Errorf("%s shows user data:\n%s", path, body)
		}
	}
}

func TestStatusExitsZeroOnlyWhenHealthy(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	h := c.Leader()
	absent := c.Others(h)[0]
	h.Admin("status").Expect(0, "healthy", "leader", c.Hosts[0].Address(), c.Hosts[1].Address(), c.Hosts[2].Address())

	// The field names are spelled out here, since scripts depend on them.
	var got struct {
		Cluster    string `json:"cluster"`
		Generation int    `json:"generation"`
		State      string `json:"state"`
		Reason     string `json:"reason"`
		Members    []struct {
			Name    string `json:"name"`
			Address string `json:"address"`
			Role    string `json:"role"`
			Healthy bool   `json:"healthy"`
		} `json:"members"`
	}
	harness.Must(t, json.Unmarshal([]byte(h.Admin("status", "-o", "json").Expect(0).Stdout), &got))
	if got.Cluster != "default" || got.Generation != 1 || got.State != "healthy" || got.Reason == "" || len(got.Members) != 3 {
		t.Errorf("unexpected status: %+v", got)
	}
	for _, m := range got.Members {
		if m.Name == "" || m.Address == "" || m.Role == "" || !m.Healthy {
			t.Errorf("unexpected member: %+v", m)
		}
	}

	absent.Stop()
	h.AwaitState("degraded", absent)
	h.Admin("status").Expect(1, "degraded", absent.Address())
	harness.Must(t, json.Unmarshal([]byte(h.Admin("status", "-o", "json").Expect(1).Stdout), &got))
	if got.State != "degraded" {
		t.Errorf("the state is %q, want degraded", got.State)
	}
	absent.Admin("status").Expect(1, absent.IP, "refused")
	h.Admin("status", "-o", "punchcard").Expect(2, "punchcard")
}

func TestStatusShowsLagVersionAndSize(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	h := c.Leader()
	behind := c.Others(h)[0].Stop()
	h.Put("key", "value")
	revision := h.Get("key").Header.Revision
	h.AwaitStatus("show each member that answers", func(s status.Status) bool {
		return !slices.ContainsFunc(s.Members, func(m status.Member) bool {
			known := m.Lag != nil && *m.Lag == 0 && m.Revision == revision && m.Version != "" && m.DBBytes > 0
			return known == (m.Address == behind.Address())
		})
	})
	h.Admin("status").Expect(1, "cannot lose any member", "LAG", "of 2.0 GiB", "Backup: off")
}

func TestDecisionsOutliveTheirHostAndARestart(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	leader := c.Leader()
	wiped, witness := c.Others(leader)[0], c.Others(leader)[1]
	wiped.Kill().Wipe().Start()
	c.AwaitHealthy()
	promoted := func(s status.Status) bool {
		return slices.ContainsFunc(s.Decisions, func(d model.Decision) bool { return d.Action == "promote "+wiped.Address() })
	}
	witness.AwaitStatus("hear of the promotion", promoted)

	c.Stop()
	if s := witness.Start().AwaitState("no-quorum"); !promoted(s) {
		t.Errorf("the promotion is forgotten: %+v", s.Decisions)
	}
	witness.Admin("status").Expect(1, "no-quorum", "Next: start autoetcd on those hosts", "promote "+wiped.Address()+" (it has caught up)")
}

func TestAMembersNameStaysTextInTheTerminal(t *testing.T) {
	t.Parallel()
	h := harness.StartCluster(t, 1, "--name", "<script>\x1b[2J").Hosts[0]
	if out := h.Admin("status").Expect(0, `<script>\x1b[2J`).Output; strings.Contains(out, "\x1b") {
		t.Errorf("an escape reaches the terminal: %q", out)
	}
}
