package pki

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/netip"
	"slices"
	"time"
)

const expiryNotice = 30 * 24 * time.Hour

// CheckFiles examines a user's own certificate, key and CA file, of which the CA
// or the other two may be left out. The error is for files that cannot work. The
// texts do not change with time, so that a log need not repeat them.
func CheckFiles(cert, key, ca string, hosts []string, now time.Time) (warnings []string, err error) {
	if cert != "" || key != "" {
		if warnings, err = checkPair(cert, key, hosts, now); err != nil {
			return nil, err
		}
	}
	if ca == "" {
		return warnings, nil
	}
	roots, _, err := readCerts(ca)
	if err != nil {
		return nil, err
	}
	// A bundle often keeps a CA that has been superseded, so its best one counts.
	if current := slices.DeleteFunc(slices.Clone(roots), func(c *x509.Certificate) bool { return now.Before(c.NotBefore) }); len(current) > 0 {
		roots = current
	}
	soon, err := checkValidity("the CA in "+ca, longestLived(roots), "replace it and restart this member", now)
	return append(warnings, soon...), err
}

// Expiries says when a certificate and a bundle of CAs run out; zero for a file that does not load.
func Expiries(cert, ca string) (certExpires, caExpires time.Time) {
	if chain, _, err := readCerts(cert); err == nil {
		certExpires = chain[0].NotAfter
	}
	if roots, _, err := readCerts(ca); err == nil {
		caExpires = longestLived(roots).NotAfter
	}
	return certExpires, caExpires
}

func longestLived(certs []*x509.Certificate) *x509.Certificate {
	return slices.MaxFunc(certs, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
}

func checkPair(cert, key string, hosts []string, now time.Time) ([]string, error) {
	if cert == "" || key == "" {
		return nil, fmt.Errorf("%s is only half of a pair; give both a certificate and its key", cert+key)
	}
	certs, certData, err := readCerts(cert)
	if err != nil {
		return nil, err
	}
	keyData, err := readFile(key)
	if err != nil {
		return nil, fmt.Errorf("cannot read the key: %w", err)
	}
	if _, err := tls.X509KeyPair(certData, keyData); err != nil {
		return nil, fmt.Errorf("the key %s does not match the certificate %s (%w); give the key that it was issued for", key, cert, err)
	}
	warnings, err := checkValidity("the certificate "+cert, certs[0], "replace it with a renewed one, which needs no restart", now)
	if err != nil {
		return nil, err
	}
	for i, host := range hosts {
		if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() || slices.Contains(hosts[:i], host) {
			continue
		}
		if certs[0].VerifyHostname(host) != nil {
			warnings = append(warnings, fmt.Sprintf("the certificate %s has no SAN for %s, so callers that use that address refuse it; reissue it with that SAN", cert, host))
		}
	}
	return warnings, nil
}

func checkValidity(what string, cert *x509.Certificate, fix string, now time.Time) (warnings []string, err error) {
	switch {
	case now.After(cert.NotAfter):
		return nil, fmt.Errorf("%s expired on %s; %s", what, date(cert.NotAfter), fix)
	case now.Before(cert.NotBefore):
		return nil, fmt.Errorf("%s is not valid until %s; check the clock here and where it was issued", what, date(cert.NotBefore))
	case cert.NotAfter.Sub(now) < expiryNotice:
		return []string{fmt.Sprintf("%s expires on %s; %s", what, date(cert.NotAfter), fix)}, nil
	}
	return nil, nil
}

// readCerts is no more lenient than etcd, which must read the same file.
func readCerts(path string) (certs []*x509.Certificate, data []byte, err error) {
	if data, err = readFile(path); err != nil {
		return nil, nil, fmt.Errorf("cannot read a certificate: %w", err)
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, nil, fmt.Errorf("%s holds a damaged certificate: %w; copy the file again", path, err)
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, nil, fmt.Errorf("%s holds no PEM certificate; check that it is the right file, and has no BOM or indentation", path)
	}
	return certs, data, nil
}
