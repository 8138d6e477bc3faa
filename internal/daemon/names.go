package daemon

import (
	"net"
	"net/url"
	"slices"

	"github.com/autoetcd/autoetcd/internal/config"
)

// namesOf returns every name and IP address under which this host may be reached.
func namesOf(cfg *config.Member) []string {
	etcd := cfg.Etcd
	names := slices.Concat([]string{"localhost", "127.0.0.1", "::1"}, cfg.CertNames,
		hostsOf(slices.Concat(etcd.AdvertisePeerUrls, etcd.AdvertiseClientUrls, etcd.ListenClientUrls)))
	if slices.ContainsFunc(etcd.ListenClientUrls, isWildcard) {
		names = append(names, interfaceAddresses()...)
	}
	return names
}

func isWildcard(u url.URL) bool { return net.ParseIP(u.Hostname()).IsUnspecified() }

func hostsOf(urls []url.URL) []string {
	var hosts []string
	for _, u := range urls {
		if isTCP(u) && !isWildcard(u) {
			hosts = append(hosts, u.Hostname())
		}
	}
	return hosts
}

func interfaceAddresses() []string {
	var hosts []string
	addresses, _ := net.InterfaceAddrs() // the advertised address is there in any case
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			hosts = append(hosts, network.IP.String())
		}
	}
	return hosts
}
