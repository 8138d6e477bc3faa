package daemon

import (
	"log/slog"
	"net"
	"net/url"
	"slices"
	"sync"

	"github.com/autoetcd/autoetcd/internal/api/gateway"
	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/etcd/server"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// forwarder holds the client port while this host is a spare.
type forwarder struct {
	log *slog.Logger

	mu       sync.Mutex
	gateway  *gateway.Gateway
	backends []gateway.Backend
	failure  error
}

func (f *forwarder) follow(ports *server.Ports, spare bool, observation plan.Observation) {
	if !spare {
		f.stop()
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.gateway == nil {
		var listeners []net.Listener
		if listeners, f.failure = ports.LendClients(); f.failure != nil {
			return
		}
		f.gateway = gateway.Serve(listeners, f.log)
		f.log.Info("forward clients to the voters", "reason", "the cluster has all its voters, so this host is a spare")
	}
	f.backends = nil
	for _, host := range plan.Summarize(observation).Hosts {
		if address, ok := clientAddress(host); ok && host.Votes() {
			f.backends = append(f.backends, gateway.Backend{Address: address, Ready: host.Healthy, Unreachable: host.Cause == plan.Unreachable})
		}
	}
	f.gateway.SetBackends(f.backends)
}

func clientAddress(host plan.MemberStatus) (string, bool) {
	for _, text := range host.ClientURLs {
		if u, err := url.Parse(text); err == nil && config.IsTCP(*u) {
			return u.Host, true
		}
	}
	return "", false
}

func (f *forwarder) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.gateway != nil {
		_ = f.gateway.Close() // the port refuses clients either way
	}
	f.gateway, f.backends, f.failure = nil, nil, nil
}

func (f *forwarder) serves() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.backends, func(b gateway.Backend) bool { return b.Ready })
}

func (f *forwarder) warnings() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure == nil {
		return nil
	}
	return []string{"this spare cannot forward clients: " + f.failure.Error()}
}
