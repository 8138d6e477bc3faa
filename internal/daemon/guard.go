package daemon

import (
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"slices"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/etcd/server"
)

// Guard is the TLS between agents: the peer port's or, with plain peers, the
// client port's. Its files are read again for each connection.
type Guard struct {
	transport.TLSInfo
	// Borrowed certificates are the client port's. They name the addresses that
	// clients use, which need not be the peers', so only their chain is checked.
	Borrowed bool
	// asksClients has a port that needs no certificate ask for one, which may be root's.
	asksClients bool
}

func anySecure(urls []url.URL) bool {
	return slices.ContainsFunc(urls, func(u url.URL) bool { return u.Scheme == "https" || u.Scheme == "unixs" })
}

// guardOf returns nil if agents speak plain HTTP.
func guardOf(cfg *config.Member) *Guard {
	switch {
	case anySecure(cfg.Etcd.ListenPeerUrls):
		return &Guard{TLSInfo: server.WithPolicy(cfg.Etcd, cfg.Etcd.PeerTLSInfo), asksClients: cfg.Etcd.ClientTLSInfo.ClientCertAuth}
	case anySecure(cfg.Etcd.ListenClientUrls):
		return &Guard{TLSInfo: server.WithPolicy(cfg.Etcd, cfg.Etcd.ClientTLSInfo), Borrowed: true}
	}
	return nil
}

// peerCertsRequired reports whether every peer must present a certificate that a CA verifies.
func peerCertsRequired(cfg *config.Member) bool {
	etcd := cfg.Etcd
	plain := slices.ContainsFunc(etcd.ListenPeerUrls, func(u url.URL) bool { return !anySecure([]url.URL{u}) })
	selfSigned := etcd.PeerAutoTLS && !cfg.IssuePeer && etcd.PeerTLSInfo.Empty()
	if plain || selfSigned || len(etcd.ListenPeerUrls) == 0 {
		return false
	}
	// etcd demands a certificate as soon as it is given a CA.
	return cfg.IssuePeer || etcd.PeerTLSInfo.TrustedCAFile != "" || etcd.PeerTLSInfo.ClientCertAuth
}

func (g *Guard) serverConfig() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config, err := g.ServerConfig()
		if err != nil {
			return nil, err
		}
		config.NextProtos = nil
		if g.asksClients && config.ClientAuth == tls.NoClientCert {
			config.ClientAuth = tls.RequestClientCert
		}
		g.ConfigureCRLVerification(config)
		return config, nil
	}}
}

// Dialer returns what NewClient takes. A nil guard gives plain HTTP.
func (g *Guard) Dialer() func() (*tls.Config, error) {
	if g == nil {
		return nil
	}
	return func() (*tls.Config, error) {
		config, err := g.ClientConfig()
		if err != nil || !g.Borrowed {
			return config, err
		}
		config.InsecureSkipVerify, config.VerifyPeerCertificate = true, nil
		// Without a CA the client port admits anyone, and the plain peer port does too.
		if roots := config.RootCAs; roots != nil {
			config.VerifyConnection = func(state tls.ConnectionState) error {
				_, err := verifyChain(state.PeerCertificates, roots, x509.ExtKeyUsageServerAuth)
				return err
			}
		}
		return config, nil
	}
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage) ([][]*x509.Certificate, error) {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	return chain[0].Verify(options)
}
