package config

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"slices"
)

// Names returns every name and IP address under which this host may be reached.
func (m *Member) Names() []string {
	etcd := m.Etcd
	names := slices.Concat([]string{"localhost", "127.0.0.1", "::1"}, m.CertNames,
		HostsOf(slices.Concat(etcd.AdvertisePeerUrls, etcd.AdvertiseClientUrls, etcd.ListenClientUrls)))
	if slices.ContainsFunc(etcd.ListenClientUrls, IsWildcardURL) {
		names = append(names, interfaceAddresses()...)
	}
	return names
}

// IsWildcardURL reports whether a listen URL stands for every address of the host.
func IsWildcardURL(u url.URL) bool { return isWildcard(u.Hostname()) }

// AnyTLS reports whether any of the URLs is served over TLS.
func AnyTLS(urls ...url.URL) bool { return slices.ContainsFunc(urls, isTLS) }

// HostsOf returns the hosts that the URLs name.
func HostsOf(urls []url.URL) []string {
	var hosts []string
	for _, u := range urls {
		if IsTCP(u) && !IsWildcardURL(u) {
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

// PeerCertsRequired reports whether every peer must present a certificate that a CA verifies.
func (m *Member) PeerCertsRequired() bool {
	etcd := m.Etcd
	plain := slices.ContainsFunc(etcd.ListenPeerUrls, func(u url.URL) bool { return !isTLS(u) })
	selfSigned := etcd.PeerAutoTLS && !m.IssuePeer && etcd.PeerTLSInfo.Empty()
	if plain || selfSigned || len(etcd.ListenPeerUrls) == 0 {
		return false
	}
	// etcd demands a certificate as soon as it is given a CA.
	return m.IssuePeer || etcd.PeerTLSInfo.TrustedCAFile != "" || etcd.PeerTLSInfo.ClientCertAuth
}

// PeerProxy returns the proxy through which the environment sends Raft's traffic, or "".
func (m *Member) PeerProxy() string {
	listed, _ := m.Roster.Roster()
	for _, host := range listed.Hosts {
		request := &http.Request{URL: &url.URL{Scheme: cmp.Or(host.Scheme, m.Etcd.AdvertisePeerUrls[0].Scheme), Host: host.Address}}
		if proxy, _ := http.ProxyFromEnvironment(request); proxy != nil && host.Address != m.Address {
			return proxy.Host // the rest may hold a password
		}
	}
	return ""
}
