package agent

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"sync"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

const (
	versionTimeout  = 2 * time.Second
	maxVersionReply = 4 << 10
)

var versionPattern = regexp.MustCompile(`^\d{1,4}\.\d{1,4}\.\d{1,4}`)

// adopter finds out what plan must know before it starts stock data. Agent.mu guards it.
type adopter struct {
	asking  bool
	askedAt time.Time
	// versions is replaced, never changed.
	versions map[model.ID]string
}

// followAdoption runs on each turn of the loop, and must not block.
func (a *Agent) followAdoption(ctx context.Context, o plan.Observation) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case o.Self.Running || len(o.Adoption.Peers) == 0:
		a.adopter.versions = nil
	case !a.adopter.asking && time.Since(a.adopter.askedAt) >= callInterval/2:
		a.adopter.asking, a.adopter.askedAt = true, time.Now()
		go func() {
			versions := a.askVersions(ctx, o.Self.ID, o.Adoption.Peers)
			a.update(func() { a.adopter.asking, a.adopter.versions = false, versions })
			a.wake()
		}()
	}
}

// askVersions asks the other members' peer ports, as etcd itself would.
func (a *Agent) askVersions(ctx context.Context, self model.ID, seats []model.Member) map[model.ID]string {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	versions := map[model.ID]string{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, m := range seats {
		for _, url := range m.PeerURLs {
			if m.ID == self {
				continue
			}
			calls.Go(func() {
				version := askVersion(ctx, withPolicy(a.config, a.config.Etcd.PeerTLSInfo), url)
				mu.Lock()
				defer mu.Unlock()
				versions[m.ID] = max(versions[m.ID], version)
			})
		}
	}
	calls.Wait()
	return versions
}

// askVersion returns "" unless an etcd answers.
func askVersion(ctx context.Context, info transport.TLSInfo, peerURL string) string {
	peers, err := transport.NewTransport(info, versionTimeout)
	if err != nil {
		return ""
	}
	defer peers.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, peerURL+"/version", nil)
	if err != nil {
		return ""
	}
	response, err := peers.RoundTrip(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	var reply struct {
		Server string `json:"etcdserver"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxVersionReply)).Decode(&reply) != nil {
		return ""
	}
	return versionPattern.FindString(reply.Server)
}

// adoptionLocked is called with a.mu held.
func (a *Agent) adoptionLocked() plan.Adoption {
	if a.engine != nil {
		return plan.Adoption{}
	}
	stock := a.disk.Stock
	adoption := plan.Adoption{Stock: stock.Stock, Versions: a.adopter.versions}
	if stock.Room > 0 {
		if free, err := a.dir.FreeRoom(); err == nil { // otherwise the copy itself finds out
			adoption.Shortfall = max(0, stock.Room-free)
		}
	}
	return adoption
}
