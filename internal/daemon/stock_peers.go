package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/etcd/server"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

const (
	stockTimeout  = 2 * time.Second
	maxStockReply = 1 << 20
)

var versionPattern = lazy.Regexp(`^\d{1,4}\.\d{1,4}\.\d{1,4}`)

// PeerVersions asks the other members' peer ports, as etcd itself would.
func (d peerTransport) PeerVersions(ctx context.Context, members []model.Member) map[model.ID]string {
	ctx, cancel := context.WithTimeout(ctx, stockTimeout)
	defer cancel()
	versions := map[model.ID]string{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, m := range members {
		for _, url := range m.PeerURLs {
			calls.Go(func() {
				version := d.askVersion(ctx, url)
				mu.Lock()
				defer mu.Unlock()
				versions[m.ID] = max(versions[m.ID], version)
			})
		}
	}
	calls.Wait()
	return versions
}

// StockMemberships asks as a stock etcd does before it joins.
func (d peerTransport) StockMemberships(ctx context.Context, addresses ...string) []model.Membership {
	ctx, cancel := context.WithTimeout(ctx, stockTimeout)
	defer cancel()
	listed, _ := d.config.Roster.Roster()
	answers := make([]model.Membership, len(addresses))
	var calls sync.WaitGroup
	for i, address := range addresses {
		host, _ := listed.Find(address)
		url := cmp.Or(host.Scheme, d.config.Etcd.AdvertisePeerUrls[0].Scheme) + "://" + address
		calls.Go(func() {
			var members datadir.EtcdMembers
			answer := model.Membership{Address: address, Version: d.askVersion(ctx, url)}
			if header, ok := d.askEtcd(ctx, url+"/members", &members); ok && answer.ClusterID.UnmarshalText([]byte(header.Get("X-Etcd-Cluster-ID"))) == nil {
				answer.Members = datadir.Members(slices.DeleteFunc(members, isNil))
				answers[i] = answer
			}
		})
	}
	calls.Wait()
	return slices.DeleteFunc(answers, func(answer model.Membership) bool { return answer.Version == "" || answer.ClusterID == 0 })
}

func isNil[T any](p *T) bool { return p == nil }

// askVersion returns "" unless an etcd answers.
func (d peerTransport) askVersion(ctx context.Context, peerURL string) string {
	var reply struct {
		Server string `json:"etcdserver"`
	}
	d.askEtcd(ctx, peerURL+"/version", &reply)
	return versionPattern().FindString(reply.Server)
}

func (d peerTransport) askEtcd(ctx context.Context, url string, reply any) (_ http.Header, ok bool) {
	peers, err := transport.NewTransport(server.WithPolicy(d.config.Etcd, d.config.Etcd.PeerTLSInfo), stockTimeout)
	if err != nil {
		return nil, false
	}
	defer peers.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, false
	}
	response, err := peers.RoundTrip(request)
	if err != nil {
		return nil, false
	}
	defer response.Body.Close()
	return response.Header, json.NewDecoder(io.LimitReader(response.Body, maxStockReply)).Decode(reply) == nil
}
