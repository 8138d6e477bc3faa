package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/tlsutil"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
)

// WithPolicy adds the TLS versions and cipher suites of a validated config to a port's files.
func WithPolicy(config *embed.Config, info transport.TLSInfo) transport.TLSInfo {
	info.MinVersion, _ = tlsutil.GetTLSVersion(config.TlsMinVersion)
	info.MaxVersion, _ = tlsutil.GetTLSVersion(config.TlsMaxVersion)
	if len(config.CipherSuites) > 0 {
		info.CipherSuites, _ = tlsutil.GetCipherSuites(config.CipherSuites)
	}
	return info
}

// loadTLS keeps what etcd would have read once, at its start.
func (routes *peerRoutes) loadTLS(info transport.TLSInfo) (err error) {
	if routes.tls, err = info.ServerConfig(); err != nil || info.TrustedCAFile == "" {
		return err
	}
	routes.cas, err = os.ReadFile(info.TrustedCAFile)
	return err
}

// tlsConfig reads the files for each connection, because agents must follow a change
// of CA with no etcd to restart. As on stock etcd, the CAs that a running etcd started
// with stay trusted until it stops, whatever has become of their file.
func (r *peerRouter) tlsConfig(*tls.ClientHelloInfo) (*tls.Config, error) {
	config, err := r.tlsInfo.ServerConfig()
	switch etcd := r.current(); {
	case etcd == nil && err != nil:
		return nil, err
	case err != nil:
		config = etcd.tls.Clone()
	case etcd != nil && config.ClientCAs != nil:
		config.ClientCAs.AppendCertsFromPEM(etcd.cas)
	}
	// A resumed session would skip the check of allowed CNs and hostnames.
	config.NextProtos, config.SessionTicketsDisabled = nil, true
	if config.ClientAuth != tls.NoClientCert {
		r.tlsInfo.ConfigureCRLVerification(config)
	} else if r.asksForCertificate {
		config.ClientAuth, config.VerifyPeerCertificate = tls.RequestClientCert, nil
	}
	return config, nil
}

// CheckSANs applies the rule of etcd's peer listener, which etcd does not export, to a
// request on the peer port: a verified certificate that has SANs must name the address
// that it is used from. Every request for etcd must pass. The agents' handler asks for
// itself, because an administrator elsewhere may have a password instead.
func CheckSANs(request *http.Request) error {
	conn := peerConnOf(request)
	source, isTCP := conn.RemoteAddr().(*net.TCPAddr)
	if !conn.checkSANs || !isTCP || request.TLS == nil || len(request.TLS.VerifiedChains) == 0 {
		return nil
	}
	err := checkSANs(request.Context(), request.TLS.PeerCertificates[0], bare(source.AddrPort().Addr()))
	conn.checkSANs = err != nil
	return err
}

func checkSANs(ctx context.Context, certificate *x509.Certificate, source netip.Addr) error {
	if len(certificate.IPAddresses)+len(certificate.DNSNames) == 0 || certificate.VerifyHostname(source.String()) == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	// A lookup that fails leaves nothing to match.
	for _, name := range certificate.DNSNames {
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		if slices.ContainsFunc(addresses, func(address netip.Addr) bool { return bare(address) == source }) {
			return nil
		}
	}
	if len(certificate.DNSNames) > 0 {
		pointers, _ := net.DefaultResolver.LookupAddr(ctx, source.String())
		for _, pointer := range pointers {
			if slices.ContainsFunc(certificate.DNSNames, func(name string) bool { return coversName(name, pointer) }) {
				return nil
			}
		}
	}
	return fmt.Errorf("the certificate does not count as a peer's, as none of its SANs names %s, from where it was presented", source)
}

func bare(address netip.Addr) netip.Addr { return address.Unmap().WithZone("") }

// coversName matches a SAN to the name in a PTR record. As in etcd, a wildcard spans any number of labels.
func coversName(san, pointer string) bool {
	pointer = strings.TrimSuffix(pointer, ".")
	return san == pointer || strings.HasPrefix(san, "*.") && strings.HasSuffix(pointer, san[1:])
}
