package flags

import (
	"errors"
	"fmt"

	"go.etcd.io/etcd/client/pkg/v3/logutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3discovery"
	"go.uber.org/zap"
)

// Discovers reports whether the first members are to come from SRV records or a discovery service.
func Discovers(cfg *Config) bool { return cfg.DNSCluster != "" || len(cfg.DiscoveryCfg.Endpoints) > 0 }

// Discover asks for them, and returns the value of --initial-cluster that they amount to.
// It registers this member with a discovery service, and waits until all have registered.
func Discover(cfg Config) (string, error) {
	log, err := logutil.CreateDefaultZapLogger(zap.InfoLevel)
	if err != nil {
		return "", err
	}
	// Validate gives the lookup its logger. It would take the default list for a second source.
	cfg.InitialCluster, cfg.ZapLoggerBuilder = "", embed.NewZapLoggerBuilder(log)
	if err := cfg.Validate(); err != nil {
		return "", err
	}
	urls, token, err := cfg.PeerURLsMapAndToken("etcd")
	switch {
	case cfg.DNSCluster == "":
	case err != nil:
		return "", fmt.Errorf("--discovery-srv %s: %w; check its _etcd-server SRV records", cfg.DNSCluster, err)
	default:
		return urls.String(), nil
	}

	// Under stock's ID, a wiped member finds its earlier registration.
	self := membership.NewMember(cfg.Name, cfg.AdvertisePeerUrls, token, nil)
	members, err := v3discovery.JoinCluster(log, &cfg.DiscoveryCfg, self.ID, urls.String())
	if errors.Is(err, v3discovery.ErrFullCluster) {
		members, err = v3discovery.GetCluster(log, &cfg.DiscoveryCfg)
	}
	if err != nil {
		return "", fmt.Errorf("discovery: %w; check --discovery-endpoints and --discovery-token", err)
	}
	return members, nil
}
