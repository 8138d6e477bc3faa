package daemon

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"sync"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/autoetcd/autoetcd/internal/etcd/server"
	"github.com/autoetcd/autoetcd/internal/model"
)

const (
	versionTimeout  = 2 * time.Second
	maxVersionReply = 4 << 10
)

var versionPattern = regexp.MustCompile(`^\d{1,4}\.\d{1,4}\.\d{1,4}`)

// PeerVersions asks the other members' peer ports, as etcd itself would.
func (d peerTransport) PeerVersions(ctx context.Context, members []model.Member) map[model.ID]string {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	versions := map[model.ID]string{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, m := range members {
		for _, url := range m.PeerURLs {
			calls.Go(func() {
				version := askVersion(ctx, server.WithPolicy(d.config.Etcd, d.config.Etcd.PeerTLSInfo), url)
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
