package daemon

import (
	"net"
	"net/netip"
	"strings"

	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// statusURL is where a browser on another host finds this one's status page; empty if nowhere.
func statusURL(cfg *config.Member) string {
	own, _ := roster.Split(cfg.Address)
	for _, u := range cfg.StatusURLs {
		ip, _ := netip.ParseAddr(u.Hostname())
		if strings.HasPrefix(u.Scheme, "http") && (ip.IsUnspecified() || u.Hostname() == own) {
			return u.Scheme + "://" + net.JoinHostPort(own, u.Port()) + "/"
		}
	}
	return ""
}

// adminFlags are what an admin command on this host needs to reach this member, besides --member.
func adminFlags(cfg *config.Member, auth bool) (flags []string) {
	switch files := cfg.Etcd.PeerTLSInfo; {
	case cfg.IssuePeer && cfg.CADir != "":
		return []string{"--ca-dir", cfg.CADir}
	case strings.HasPrefix(cfg.PeerURLs[0], "http:"):
		flags = []string{"--insecure"}
	case files.TrustedCAFile != "" && !cfg.IssuePeer:
		flags = []string{"--cacert", files.TrustedCAFile, "--cert", files.CertFile, "--key", files.KeyFile}
	}
	if auth && !cfg.PeerCertsRequired() {
		flags = append(flags, "--user", "root")
	}
	return flags
}
