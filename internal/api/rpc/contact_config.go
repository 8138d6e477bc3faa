package rpc

import (
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/autoetcd/autoetcd/internal/config"
)

// ContactOf tells admin commands how to reach the member with these settings. It
// names the certificates that a member makes itself only once they are made.
func ContactOf(cfg *config.Member) Contact {
	contact := Contact{Cluster: cfg.Cluster, Address: cfg.Address, Needs: needsOf(cfg)}
	if secure := TLSConfigOf(cfg); secure != nil {
		contact.TLS, contact.SkipHostname = true, secure.ChainOnly || cfg.Etcd.PeerAutoTLS
		contact.CertFile, contact.KeyFile, contact.CAFile = secure.CertFile, secure.KeyFile, secure.TrustedCAFile
		if secure.ClientCertFile != "" {
			contact.CertFile, contact.KeyFile = secure.ClientCertFile, secure.ClientKeyFile
		}
	}
	if i := slices.IndexFunc(cfg.Etcd.ListenClientUrls, config.IsTCP); i >= 0 {
		contact.Endpoint = dialable(cfg.Etcd.ListenClientUrls[i])
		if info := cfg.Etcd.ClientTLSInfo; strings.HasPrefix(contact.Endpoint, "https:") {
			contact.ClientCertFile, contact.ClientKeyFile, contact.ClientCAFile = info.CertFile, info.KeyFile, info.TrustedCAFile
		}
	}
	return contact
}

func needsOf(cfg *config.Member) Needs {
	etcd := cfg.Etcd
	needs := Needs{
		Listeners: listenersOf(cfg), DataDir: cfg.DataDir, WALDir: cfg.WALDir, Quota: etcd.QuotaBackendBytes,
		Heartbeat: time.Duration(etcd.TickMs) * time.Millisecond, Election: time.Duration(etcd.ElectionMs) * time.Millisecond,
		CADir: cfg.CADir, CASecret: cfg.KubeCASecret, IssuesPeer: cfg.IssuePeer,
	}
	add := func(files transport.TLSInfo, advertised []url.URL) {
		needs.KeyPairs = append(needs.KeyPairs,
			KeyPair{CertFile: files.CertFile, KeyFile: files.KeyFile, CAFile: files.TrustedCAFile, Hosts: config.HostsOf(advertised)})
	}
	if config.AnyTLS(etcd.ListenPeerUrls...) && !cfg.IssuePeer && !etcd.PeerAutoTLS {
		add(etcd.PeerTLSInfo, etcd.AdvertisePeerUrls)
	}
	if config.AnyTLS(etcd.ListenClientUrls...) && !cfg.IssueClient && !etcd.ClientAutoTLS {
		add(etcd.ClientTLSInfo, etcd.AdvertiseClientUrls)
	}
	return needs
}

// dialable turns a listen URL into one that a local client can use.
func dialable(u url.URL) string {
	if config.IsWildcardURL(u) {
		u.Host = net.JoinHostPort("127.0.0.1", u.Port())
	}
	return u.String()
}

// listenersOf returns the TCP addresses that a member must have to itself.
func listenersOf(cfg *config.Member) (listeners []Listener) {
	add := func(role string, addresses []string) {
		for _, address := range addresses {
			listeners = append(listeners, Listener{Role: role, Address: address, Optional: role == "status" && cfg.DefaultStatus})
		}
	}
	if !cfg.Etcd.SocketOpts.ReusePort {
		add("client", tcpAddresses(slices.Concat(cfg.Etcd.ListenClientUrls, cfg.Etcd.ListenClientHttpUrls)))
		add("peer", tcpAddresses(cfg.Etcd.ListenPeerUrls))
	}
	add("status", tcpAddresses(cfg.StatusURLs))
	return listeners
}

func tcpAddresses(urls []url.URL) []string {
	var addresses []string
	for _, u := range urls {
		if config.IsTCP(u) && !slices.Contains(addresses, u.Host) {
			addresses = append(addresses, u.Host)
		}
	}
	return addresses
}
