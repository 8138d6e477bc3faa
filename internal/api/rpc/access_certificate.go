package rpc

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"

	"github.com/autoetcd/autoetcd/internal/config"
)

var errNoPeerCertificate = errors.New("no peer's certificate was presented")

// checkPeerCertificate passes a caller that etcd's peer port would accept by its
// certificate. The handshake has checked the chain, the CRL and the allowed CNs and hostnames.
func (s *Server) checkPeerCertificate(r *http.Request) error {
	etcd := s.config.Etcd
	if !config.AnyTLS(etcd.ListenPeerUrls...) || r.TLS == nil || len(r.TLS.VerifiedChains) == 0 {
		return errNoPeerCertificate
	}
	return s.checkSANs(r)
}

// clientCertificateUser returns the user that etcd's client port would take this caller for.
func clientCertificateUser(cfg *config.Member, state *tls.ConnectionState) (string, bool) {
	info := cfg.Etcd.ClientTLSInfo
	if state == nil || len(state.PeerCertificates) == 0 || !info.ClientCertAuth || !config.AnyTLS(cfg.Etcd.ListenClientUrls...) {
		return "", false
	}
	port, err := info.ServerConfig()
	if err != nil {
		return "", false
	}
	info.ConfigureCRLVerification(port)
	chains, err := verifyChain(state.PeerCertificates, port.ClientCAs, x509.ExtKeyUsageClientAuth)
	if err == nil && port.VerifyPeerCertificate != nil {
		err = port.VerifyPeerCertificate(nil, chains)
	}
	if err == nil && port.VerifyConnection != nil {
		err = port.VerifyConnection(*state)
	}
	return state.PeerCertificates[0].Subject.CommonName, err == nil
}
