package daemon

import (
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/autoetcd/autoetcd/internal/api/contact"
	"github.com/autoetcd/autoetcd/internal/config"
)

// CardOf tells admin commands how to reach the member with these settings. It
// names the certificates that a member makes itself only once they are made.
func CardOf(cfg *config.Member) contact.Card {
	card := contact.Card{Cluster: cfg.Cluster, Address: cfg.Address, Needs: needsOf(cfg)}
	if guard := guardOf(cfg); guard != nil {
		card.TLS, card.SkipHostname = true, guard.Borrowed || cfg.Etcd.PeerAutoTLS
		card.CertFile, card.KeyFile, card.CAFile = guard.CertFile, guard.KeyFile, guard.TrustedCAFile
		if guard.ClientCertFile != "" {
			card.CertFile, card.KeyFile = guard.ClientCertFile, guard.ClientKeyFile
		}
	}
	if i := slices.IndexFunc(cfg.Etcd.ListenClientUrls, isTCP); i >= 0 {
		card.Endpoint = dialable(cfg.Etcd.ListenClientUrls[i])
		if info := cfg.Etcd.ClientTLSInfo; strings.HasPrefix(card.Endpoint, "https:") {
			card.ClientCertFile, card.ClientKeyFile, card.ClientCAFile = info.CertFile, info.KeyFile, info.TrustedCAFile
		}
	}
	return card
}

func needsOf(cfg *config.Member) contact.Needs {
	etcd := cfg.Etcd
	needs := contact.Needs{
		Listeners: listenersOf(cfg), DataDir: cfg.DataDir, WALDir: cfg.WALDir, Quota: etcd.QuotaBackendBytes,
		Heartbeat: time.Duration(etcd.TickMs) * time.Millisecond, Election: time.Duration(etcd.ElectionMs) * time.Millisecond,
		CADir: cfg.CADir, CASecret: cfg.KubeCASecret, IssuesPeer: cfg.IssuePeer,
	}
	add := func(files transport.TLSInfo, advertised []url.URL) {
		needs.KeyPairs = append(needs.KeyPairs,
			contact.KeyPair{CertFile: files.CertFile, KeyFile: files.KeyFile, CAFile: files.TrustedCAFile, Hosts: hostsOf(advertised)})
	}
	if anySecure(etcd.ListenPeerUrls) && !cfg.IssuePeer && !etcd.PeerAutoTLS {
		add(etcd.PeerTLSInfo, etcd.AdvertisePeerUrls)
	}
	if anySecure(etcd.ListenClientUrls) && !cfg.IssueClient && !etcd.ClientAutoTLS {
		add(etcd.ClientTLSInfo, etcd.AdvertiseClientUrls)
	}
	return needs
}

// dialable turns a listen URL into one that a local client can use.
func dialable(u url.URL) string {
	if isWildcard(u) {
		u.Host = net.JoinHostPort("127.0.0.1", u.Port())
	}
	return u.String()
}
