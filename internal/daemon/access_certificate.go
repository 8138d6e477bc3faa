package daemon

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/autoetcd/autoetcd/internal/config"
)

var errNoPeerCertificate = errors.New("no peer's certificate was presented")

// namesCheckedKey finds, in a connection's context, whether its certificate has
// passed checkSAN. That may take lookups, which each exchange should not repeat.
type namesCheckedKey struct{}

func newConnContext(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, namesCheckedKey{}, &atomic.Bool{})
}

// checkPeerCertificate passes a caller that etcd's peer port would accept by its
// certificate. The handshake has checked the chain, the CRL and the allowed CNs and hostnames.
func (d *Daemon) checkPeerCertificate(r *http.Request) error {
	etcd := d.config.Etcd
	if !anySecure(etcd.ListenPeerUrls) || r.TLS == nil || len(r.TLS.VerifiedChains) == 0 {
		return errNoPeerCertificate
	}
	checked := r.Context().Value(namesCheckedKey{}).(*atomic.Bool)
	if etcd.PeerTLSInfo.SkipClientSANVerify || checked.Load() {
		return nil
	}
	err := checkSAN(r.Context(), r.TLS.PeerCertificates[0], sourceOf(r))
	checked.Store(err == nil)
	return err
}

// checkSAN applies the rule of etcd's peer listener, which etcd does not export:
// a certificate that has SANs must name the address that it is used from.
func checkSAN(ctx context.Context, certificate *x509.Certificate, source netip.Addr) error {
	if len(certificate.IPAddresses)+len(certificate.DNSNames) == 0 || certificate.VerifyHostname(source.String()) == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout/2)
	defer cancel()
	if slices.ContainsFunc(certificate.DNSNames, func(name string) bool { return slices.Contains(resolve(ctx, name), source) }) {
		return nil
	}
	if len(certificate.DNSNames) > 0 {
		pointers, _ := net.DefaultResolver.LookupAddr(ctx, source.String()) // a failure leaves no name to match
		for _, pointer := range pointers {
			if slices.ContainsFunc(certificate.DNSNames, func(name string) bool { return coversName(name, pointer) }) {
				return nil
			}
		}
	}
	return fmt.Errorf("the certificate does not count as a peer's, as none of its SANs names %s, from where it was presented", source)
}

// coversName matches a SAN to the name in a PTR record. As in etcd, a wildcard spans any number of labels.
func coversName(san, pointer string) bool {
	pointer = strings.TrimSuffix(pointer, ".")
	return san == pointer || strings.HasPrefix(san, "*.") && strings.HasSuffix(pointer, san[1:])
}

// resolve returns no address for a name that does not resolve.
func resolve(ctx context.Context, host string) []netip.Addr {
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for i, address := range addresses {
		addresses[i] = address.Unmap().WithZone("")
	}
	return addresses
}

// clientCertificateUser returns the user that etcd's client port would take this caller for.
func clientCertificateUser(cfg *config.Member, state *tls.ConnectionState) (string, bool) {
	info := cfg.Etcd.ClientTLSInfo
	if state == nil || len(state.PeerCertificates) == 0 || !info.ClientCertAuth || !anySecure(cfg.Etcd.ListenClientUrls) {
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
