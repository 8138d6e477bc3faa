package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/roster"
)

const (
	askTimeout  = 2 * time.Second
	maxDocument = 1 << 20
)

// peerClient talks to the named host and nobody else: no proxy, no redirect.
var peerClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: 16 << 10},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// ask returns a host's view, from its status or else as stock etcd gives it.
func ask(ctx context.Context, h roster.Host) (v view, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	// Half the time is kept for stock etcd, in case a firewall drops the calls.
	first, cancelFirst := context.WithTimeout(ctx, askTimeout/2)
	defer cancelFirst()
	if s, statusErr := status.FetchFromHost(first, h.Address); statusErr == nil {
		v = viewOf(s)
	} else if v, err = askStock(ctx, cmp.Or(h.Scheme, "http")+"://"+h.Address); err != nil {
		return view{}, fmt.Errorf("%w, and %w", statusErr, err)
	}
	if v.ClusterID == "" || len(v.Members) == 0 || len(v.Members) > roster.MaxHosts {
		return view{}, fmt.Errorf("%s is in no cluster yet", h.Address)
	}
	sortMembers(v.Members)
	v.host, v.ClusterID = h.Address, strings.TrimLeft(v.ClusterID, "0")
	return v, nil
}

func viewOf(s status.Status) view {
	v := view{name: s.Cluster}
	v.identity = identity{ClusterID: s.ClusterID, Lineage: s.Lineage, Generation: s.Generation}
	sick := slices.ContainsFunc(s.Members, func(m status.Member) bool { return m.Address == s.Address && !m.Healthy })
	if (s.State == status.Healthy || s.State == status.Degraded) && !sick {
		v.authority = inQuorum
	}
	for _, m := range s.Members {
		v.Members = append(v.Members, member{
			Peer: m.Address, Client: clientAddress(m.Address, m.ClientURLs), Voter: m.Role == status.Leader || m.Role == status.Voter,
		})
		if !m.Healthy {
			v.unready = append(v.unready, m.Address)
		}
		if m.Cause == status.Unreachable {
			v.unreachable = append(v.unreachable, m.Address)
		}
		if v.authority == inQuorum && m.Role == status.Leader && m.Address == s.Address {
			v.authority = leading
		}
	}
	return v
}

func askStock(ctx context.Context, peerURL string) (view, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, peerURL+"/members", nil)
	if err != nil {
		return view{}, err
	}
	response, err := peerClient.Do(request)
	if err != nil {
		return view{}, err
	}
	defer func() { _ = response.Body.Close() }()
	var members []struct {
		PeerURLs, ClientURLs []string
		IsLearner            bool
	}
	if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, maxDocument)).Decode(&members) != nil {
		return view{}, errors.New(peerURL + " lists no members; give the peer port, not the client port")
	}
	v := view{authority: unproven}
	v.ClusterID = response.Header.Get("X-Etcd-Cluster-Id")
	for _, m := range members {
		if peers := hostsOf(m.PeerURLs); len(peers) > 0 {
			v.Members = append(v.Members, member{Peer: peers[0].Address, Client: clientAddress(peers[0].Address, m.ClientURLs), Voter: !m.IsLearner})
		}
	}
	return v, nil
}

// hostsOf leaves out the URLs that name no TCP port of one host.
func hostsOf(peerURLs []string) (hosts []roster.Host) {
	for _, text := range peerURLs {
		if h, err := roster.ParseEntry(text, 0); err == nil {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// clientAddress picks the URL that leads to a member from here. Its loopback is not ours.
func clientAddress(peer string, clientURLs []string) (address string) {
	peerHost, _ := roster.Split(peer)
	for _, text := range clientURLs {
		u, err := url.Parse(text)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Port() == "" {
			continue
		}
		if !net.ParseIP(u.Hostname()).IsUnspecified() && (!isLoopback(u.Hostname()) || isLoopback(peerHost)) {
			return u.Host
		}
		address = cmp.Or(address, net.JoinHostPort(peerHost, u.Port()))
	}
	return address
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
