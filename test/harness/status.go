package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
)

var plainHTTP = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Fetch returns the status code and body at a URL.
func Fetch(url string) (code int, body string, err error) {
	response, err := plainHTTP.Get(url)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// Probe returns the code that the status port gives for a path, or 0 for no answer.
// Without a status port it asks the client port, as for stock etcd.
func (h *Host) Probe(path string) int {
	root := h.StatusURL()
	if h.noStatusPort {
		root = h.ClientURL()
	}
	code, _, _ := Fetch(root + path)
	return code
}

// TryStatus reads /status once.
func (h *Host) TryStatus() (status.Status, error) {
	h.t.Helper()
	h.mustBeAlive()
	var s status.Status
	url := h.StatusURL() + "/status"
	if h.noStatusPort {
		url = h.PeerURL() + status.PeerPortPath
	}
	_, body, err := Fetch(url)
	if err != nil {
		return s, err
	}
	return s, json.Unmarshal([]byte(body), &s)
}

// Status reads /status, as soon as the host answers.
func (h *Host) Status() status.Status {
	h.t.Helper()
	return h.AwaitStatus("answer", func(status.Status) bool { return true })
}

// AwaitStatus waits for a status that satisfies ok, and returns it.
func (h *Host) AwaitStatus(what string, ok func(status.Status) bool) status.Status {
	h.t.Helper()
	var s status.Status
	Eventually(h.t, fmt.Sprintf("%s to %s", h, what), func() (err error) {
		if s, err = h.TryStatus(); err == nil && !ok(s) {
			return fmt.Errorf("its status is %+v", s)
		}
		return err
	})
	return s
}

// AwaitState waits for a state whose reason names each of the given hosts.
func (h *Host) AwaitState(state string, naming ...*Host) status.Status {
	h.t.Helper()
	return h.AwaitStatus(fmt.Sprintf("be %s, naming %v", state, naming), func(s status.Status) bool {
		for _, other := range naming {
			if !strings.Contains(s.Reason, other.Address()) {
				return false
			}
		}
		return s.State == state
	})
}

// Identity is what a restart must not change.
type Identity struct {
	ClusterID  string
	Lineage    string
	Generation uint64
	// Voters holds the member ID of each voting host.
	Voters map[*Host]string
}

// Equal reports whether both are the same cluster with the same members.
func (i Identity) Equal(other Identity) bool {
	return i.SameCluster(other) && maps.Equal(i.Voters, other.Voters)
}

// SameCluster is Equal, whoever the members are.
func (i Identity) SameCluster(other Identity) bool {
	return i.ClusterID == other.ClusterID && i.Lineage == other.Lineage && i.Generation == other.Generation
}

// AwaitHealthy waits until the hosts are healthy and ready, and agree that they,
// and no others, are the voters.
func (c *Cluster) AwaitHealthy(hosts ...*Host) Identity {
	c.t.Helper()
	hosts = c.orRunning(hosts)
	return c.AwaitVoters(len(hosts), hosts...)
}

// AwaitVoters is AwaitHealthy for hosts of which only so many vote.
func (c *Cluster) AwaitVoters(voters int, hosts ...*Host) Identity {
	c.t.Helper()
	hosts = c.orRunning(hosts)
	var agreed Identity
	Eventually(c.t, fmt.Sprintf("%d healthy voters among %v", voters, hosts), func() error {
		c.t.Helper()
		for _, h := range hosts {
			h.mustBeAlive()
		}
		for i, h := range hosts {
			identity, err := h.healthyAmong(hosts)
			switch {
			case err != nil:
				return fmt.Errorf("%s: %w", h, err)
			case len(identity.Voters) != voters:
				return fmt.Errorf("%s sees the voters %v", h, identity.Voters)
			case i > 0 && !identity.Equal(agreed):
				return fmt.Errorf("%s sees %+v, but %s sees %+v", h, identity, hosts[0], agreed)
			}
			agreed = identity
		}
		return nil
	})
	return agreed
}

// CheckHealthy is for Eventually. Each member's turn in a rolling restart is a step.
func CheckHealthy(s status.Status) error {
	switch {
	case s.State == status.Healthy:
		return nil
	case strings.HasSuffix(s.Reason, "is pausing for planned work"):
		return stepError(s.Reason)
	}
	return fmt.Errorf("%s: %s; next: %s", s.State, s.Reason, s.Next)
}

func (h *Host) healthyAmong(hosts []*Host) (Identity, error) {
	h.t.Helper()
	s, err := h.TryStatus()
	if err != nil {
		return Identity{}, err
	}
	if err := CheckHealthy(s); err != nil {
		return Identity{}, err
	}
	if s.Lineage == "" {
		return Identity{}, errors.New("it knows no lineage yet")
	}
	identity := Identity{ClusterID: s.ClusterID, Lineage: s.Lineage, Generation: s.Generation, Voters: map[*Host]string{}}
	for _, m := range s.Members {
		if m.Role == status.Spare {
			continue
		}
		voter := hostAt(hosts, m.Address)
		if voter == nil || m.Role == status.Learner || !m.Healthy || identity.Voters[voter] != "" {
			return Identity{}, fmt.Errorf("it lists the member %+v", m)
		}
		identity.Voters[voter] = m.ID
	}
	if code := h.Probe("/readyz"); code != http.StatusOK {
		return Identity{}, fmt.Errorf("/readyz gives %d", code)
	}
	return identity, nil
}

// Leader returns the running host that says it leads.
func (c *Cluster) Leader() *Host {
	c.t.Helper()
	var leader *Host
	Eventually(c.t, "a leader", func() error {
		for _, leader = range c.Running() {
			s, _ := leader.TryStatus()
			if slices.ContainsFunc(s.Members, func(m status.Member) bool { return m.Role == status.Leader && m.Address == leader.Address() }) {
				return nil
			}
		}
		return errors.New("no host says that it leads")
	})
	return leader
}

func hostAt(hosts []*Host, address string) *Host {
	if i := slices.IndexFunc(hosts, func(h *Host) bool { return h.Address() == address }); i >= 0 {
		return hosts[i]
	}
	return nil
}
