package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	// clockSkew backdates every certificate, for hosts whose clocks are behind.
	clockSkew     = time.Hour
	adminLifetime = time.Hour
	maxNameLength = 64 // RFC 5280's bound on a common name
)

// CheckName says why name cannot be a client's common name, if it cannot.
func CheckName(name string) error {
	if name == "" || !utf8.ValidString(name) || utf8.RuneCountInString(name) > maxNameLength || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("a client's name must be 1 to %d printable characters", maxNameLength)
	}
	return nil
}

// IssueClient returns a client's ca.crt, tls.crt and tls.key. With etcd's auth
// on, name is its user.
func (a *Authority) IssueClient(name string, lifetime time.Duration, now time.Time) (Files, error) {
	return a.issueClient(name, callerLeaf(name), lifetime, now)
}

// IssueForPassword is IssueClient for one that logs in with a password. The name is its
// organization, since etcd's JSON gateway refuses a common name while auth is on.
func (a *Authority) IssueForPassword(name string, lifetime time.Duration, now time.Time) (Files, error) {
	leaf := callerLeaf("")
	leaf.Subject.Organization = []string{name}
	return a.issueClient(name, leaf, lifetime, now)
}

func (a *Authority) issueClient(name string, leaf x509.Certificate, lifetime time.Duration, now time.Time) (Files, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	key, chain, err := a.issueCaller(clientSide, leaf, lifetime, now)
	if err != nil {
		return nil, err
	}
	encodedKey, err := encodeKey(key)
	if err != nil {
		return nil, err
	}
	// Every CA version, since some members may not have the newest yet.
	var roots []*x509.Certificate
	for _, e := range a.versions {
		roots = append(append(roots, e[clientSide].cert), e[clientSide].parents...)
	}
	return Files{"ca.crt": encodeCerts(roots...), "tls.crt": encodeCerts(chain...), "tls.key": encodedKey}, nil
}

// AdminTLS opens the peer port with a throwaway certificate. It checks the
// member's chain and not its name: only members hold peer certificates, and an
// operator may know a host by a name that the host does not.
func (a *Authority) AdminTLS() (*tls.Config, error) {
	if err := a.checkDates(time.Now()); err != nil {
		return nil, err
	}
	roots := poolOf(a.roots(peerSide, len(a.versions)))
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection checks the chain
		VerifyConnection: func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: poolOf(chain[1:])}); err != nil {
				return fmt.Errorf("its certificate is not from this peer-ca.crt: %w; use the cluster's CA directory", err)
			}
			return nil
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			key, chain, err := a.issueCaller(peerSide, callerLeaf("autoetcd admin"), adminLifetime, time.Now())
			if err != nil {
				return nil, err
			}
			pair := &tls.Certificate{PrivateKey: key}
			for _, cert := range chain {
				pair.Certificate = append(pair.Certificate, cert.Raw)
			}
			return pair, nil
		},
	}, nil
}

// issueCaller makes a new key, and its certificate.
func (a *Authority) issueCaller(s side, leaf x509.Certificate, lifetime time.Duration, now time.Time) (crypto.Signer, []*x509.Certificate, error) {
	key, err := newKey()
	if err != nil {
		return nil, nil, err
	}
	chain, err := a.issue(s, leaf, key.Public(), lifetime, now)
	return key, chain, err
}

// callerLeaf describes a certificate that cannot pose as a server.
func callerLeaf(name string) x509.Certificate {
	return x509.Certificate{Subject: pkix.Name{CommonName: name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
}

// issue signs leaf with the newest CA, and follows it with the cross
// certificates that lead to each older one.
func (a *Authority) issue(s side, leaf x509.Certificate, key crypto.PublicKey, lifetime time.Duration, now time.Time) ([]*x509.Certificate, error) {
	if lifetime <= 0 {
		return nil, errors.New("a certificate's lifetime must be above zero")
	}
	if err := a.checkDates(now); err != nil {
		return nil, err
	}
	issuer := a.versions[0][s]
	leaf.KeyUsage, leaf.BasicConstraintsValid = x509.KeyUsageDigitalSignature, true
	// Certificates count whole seconds, and a short one cannot spare a fraction.
	end := now.Add(lifetime).Add(time.Second - 1).Truncate(time.Second)
	leaf.NotBefore, leaf.NotAfter = now.Add(-clockSkew), earlier(end, issuer.cert.NotAfter)
	signed, err := issuer.sign(&leaf, key)
	if err != nil {
		return nil, err
	}
	chain := []*x509.Certificate{signed}
	for _, e := range a.versions[:len(a.versions)-1] {
		if e[s].cross != nil {
			chain = append(chain, e[s].cross)
		}
	}
	return chain, nil
}

func (c *ca) sign(template *x509.Certificate, key crypto.PublicKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, c.cert, key, c.key)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate with %q: %w", c.cert.Subject, err)
	}
	return x509.ParseCertificate(der)
}

func newKey() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

func poolOf(certs []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool
}
