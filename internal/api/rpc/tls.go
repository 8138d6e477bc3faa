package rpc

import (
	"crypto/tls"
	"crypto/x509"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/autoetcd/autoetcd/internal/config"
)

// TLSConfig is the TLS between agents: the peer port's or, with plain peers, the
// client port's. Its files are read again for each connection.
type TLSConfig struct {
	transport.TLSInfo
	// ChainOnly is for the client port's certificates. They name the addresses that
	// clients use, which need not be the peers', so only their chain is checked.
	ChainOnly bool
	// asksClients has a port that needs no certificate ask for one, which may be root's.
	asksClients bool
}

// TLSConfigOf returns nil if agents speak plain HTTP.
func TLSConfigOf(cfg *config.Member) *TLSConfig {
	switch {
	case config.AnyTLS(cfg.Etcd.ListenPeerUrls...):
		return &TLSConfig{TLSInfo: cfg.Etcd.PeerTLSInfo, asksClients: cfg.Etcd.ClientTLSInfo.ClientCertAuth}
	case config.AnyTLS(cfg.Etcd.ListenClientUrls...):
		return &TLSConfig{TLSInfo: cfg.Etcd.ClientTLSInfo, ChainOnly: true}
	}
	return nil
}

// Server returns the settings of a listener.
func (t *TLSConfig) Server() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config, err := t.ServerConfig()
		if err != nil {
			return nil, err
		}
		config.NextProtos = nil
		if t.asksClients && config.ClientAuth == tls.NoClientCert {
			config.ClientAuth = tls.RequestClientCert
		}
		if t.ChainOnly && config.ClientAuth == tls.RequireAndVerifyClientCert {
			admitServerCertificates(config)
		}
		t.ConfigureCRLVerification(config)
		return config, nil
	}}
}

// admitServerCertificates lets in another member's --cert-file, which need not be good for a client.
func admitServerCertificates(config *tls.Config) {
	checkNames := config.VerifyPeerCertificate
	config.ClientAuth, config.VerifyPeerCertificate = tls.RequireAnyClientCert, nil
	config.VerifyConnection = func(state tls.ConnectionState) error {
		chains, err := verifyChain(state.PeerCertificates, config.ClientCAs, x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth)
		if err == nil && checkNames != nil {
			err = checkNames(nil, chains)
		}
		return err
	}
}

// Dialer returns what NewClient takes. A nil TLSConfig gives plain HTTP.
func (t *TLSConfig) Dialer() func() (*tls.Config, error) {
	if t == nil {
		return nil
	}
	return func() (*tls.Config, error) {
		config, err := t.ClientConfig()
		if err != nil || !t.ChainOnly {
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

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool, usages ...x509.ExtKeyUsage) ([][]*x509.Certificate, error) {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: usages}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	return chain[0].Verify(options)
}
