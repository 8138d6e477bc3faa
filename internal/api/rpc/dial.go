package rpc

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/sys/neterr"
)

var dialer = net.Dialer{Timeout: 10 * time.Second}

// dialWith speaks plain HTTP if secure is nil.
func dialWith(ctx context.Context, network, address string, secure func() (*tls.Config, error)) (net.Conn, error) {
	if secure == nil {
		return dialer.DialContext(ctx, network, address)
	}
	settings, err := secure()
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{NetDialer: &dialer, Config: settings}).DialContext(ctx, network, address)
}

// dialPeer reaches another agent in this host's own scheme, or else in the one that the other is
// listed with: half-way through a rolling change the two differ. It never goes without TLS unless
// one of the two schemes is plain, and the other side has answered that it has none.
func (s *Server) dialPeer(ctx context.Context, address string) (conn net.Conn, first error) {
	schemes := slices.Compact([]string{s.config.Etcd.AdvertisePeerUrls[0].Scheme, s.listedScheme(address)})
	network, secure, plain := "tcp", []*TLSConfig{}, false
	for _, scheme := range schemes {
		if strings.HasPrefix(scheme, "unix") {
			network = "unix"
		}
		if strings.HasSuffix(scheme, "s") {
			secure = append(secure, &TLSConfig{TLSInfo: s.policy(s.config.Etcd.PeerTLSInfo)})
		} else if plain = true; config.AnyTLS(s.config.Etcd.ListenClientUrls...) {
			secure = append(secure, &TLSConfig{TLSInfo: s.policy(s.config.Etcd.ClientTLSInfo), ChainOnly: true})
		}
	}
	for _, settings := range secure {
		conn, err := dialWith(ctx, network, address, settings.Dialer())
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
		plain = plain && neterr.Classify(err).Kind == neterr.NoTLS
	}
	if !plain {
		return nil, first
	}
	return dialWith(ctx, network, address, nil)
}

// listedScheme goes by the membership, then by the roster, and else by this host's own.
func (s *Server) listedScheme(address string) string {
	for _, m := range s.agent.Report().Members {
		if m.Address == address {
			scheme, _, _ := strings.Cut(m.PeerURLs[0], "://")
			return scheme
		}
	}
	listed, _ := s.config.Roster.Roster()
	host, _ := listed.Find(address)
	return cmp.Or(host.Scheme, s.config.Etcd.AdvertisePeerUrls[0].Scheme)
}
