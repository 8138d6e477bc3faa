// Package directory logs users in against Active Directory or OpenLDAP, and
// checks the settings that say how.
package directory

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"unicode"
)

// Settings say where the directory is and how to reach it. Contiv's proxy has
// the fields up to TLSCertIssuedTo; the others are left out of the JSON until set.
type Settings struct {
	Server                 string `json:"server"`
	Port                   uint16 `json:"port"`
	BaseDN                 string `json:"base_dn"`
	ServiceAccountDN       string `json:"service_account_dn"`
	ServiceAccountPassword string `json:"service_account_password,omitempty"`
	StartTLS               bool   `json:"start_tls"`
	InsecureSkipVerify     bool   `json:"insecure_skip_verify"`
	TLSCertIssuedTo        string `json:"tls_cert_issued_to"`

	// LDAPS speaks TLS from the first byte.
	LDAPS bool `json:"ldaps,omitempty"`
	// CACertificate holds PEM certificates that replace the system's roots.
	CACertificate string `json:"ca_certificate,omitempty"`
	// Schema is ActiveDirectory, which is the default, or OpenLDAP.
	Schema string `json:"schema,omitempty"`
}

// The values of Settings.Schema.
const (
	ActiveDirectory = "ad"
	OpenLDAP        = "openldap"
)

// InvalidError tells the sender of well-formed settings why they were refused.
type InvalidError string

func (e InvalidError) Error() string { return string(e) }

// Scripts compare the first four texts.
const (
	errAddress        InvalidError = "Invalid Server/Port details"
	errServiceAccount InvalidError = "Empty service account DN/Password"
	errBaseDN         InvalidError = "Empty base DN"
	errNoName         InvalidError = "InsecureSkipVerify or TLSCertIssuedTo must be provided for TLS/SSL connection"
	errServer         InvalidError = "server must be a host name or an IP address alone; use port and ldaps for the rest of a URL"
	errTwoKindsOfTLS  InvalidError = "start_tls and ldaps exclude each other; set one of them to false"
	errCAWithoutTLS   InvalidError = "ca_certificate has no effect without TLS; set start_tls or ldaps"
	errCA             InvalidError = "ca_certificate must hold PEM certificates, and no key"
)

const byteOrderMark = "\ufeff"

// change is a request's body. Its flags hide those of Settings, to tell a missing flag from false.
type change struct {
	Settings
	StartTLS           *bool `json:"start_tls"`
	InsecureSkipVerify *bool `json:"insecure_skip_verify"`
	LDAPS              *bool `json:"ldaps"`
	// Clear names the fields to empty.
	Clear []string `json:"clear"`
}

// Put returns the settings that body describes. An error is an InvalidError,
// or else body is malformed JSON.
func Put(body []byte) (Settings, error) {
	return Settings{}.Patch(body)
}

// Patch returns s with the changes in body; what is missing or empty there
// stays as it is. The password of s must be in clear. Errors are as for Put.
func (s Settings) Patch(body []byte) (Settings, error) {
	var c change
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte(byteOrderMark)), &c); err != nil {
		return Settings{}, err
	}
	for _, field := range c.Clear {
		switch field {
		case "ca_certificate":
			s.CACertificate = ""
		case "tls_cert_issued_to":
			s.TLSCertIssuedTo = ""
		default:
			return Settings{}, InvalidError(fmt.Sprintf("%.64q cannot be cleared; ca_certificate and tls_cert_issued_to can", field))
		}
	}
	// A name that was the server's own follows the server. An address has no name to follow.
	if server := strings.TrimSpace(c.Server); server != "" && net.ParseIP(strings.Trim(server, "[]")) == nil && strings.EqualFold(s.TLSCertIssuedTo, s.host()) {
		s.TLSCertIssuedTo = ""
	}
	before := s
	s.apply(c)
	if err := s.check(); err != nil {
		return Settings{}, err
	}
	if !s.encrypted() {
		if s.CACertificate != before.CACertificate {
			return Settings{}, errCAWithoutTLS
		}
		s.TLSCertIssuedTo = before.TLSCertIssuedTo
	}
	if err := s.settleTLS(); err != nil {
		return Settings{}, err
	}
	return s, nil
}

func (s *Settings) apply(c change) {
	s.Server = cmp.Or(strings.TrimSpace(c.Server), s.Server)
	s.Port = cmp.Or(c.Port, s.Port)
	s.BaseDN = cmp.Or(strings.TrimSpace(c.BaseDN), s.BaseDN)
	s.ServiceAccountDN = cmp.Or(strings.TrimSpace(c.ServiceAccountDN), s.ServiceAccountDN)
	s.Schema = cmp.Or(strings.ToLower(strings.TrimSpace(c.Schema)), s.Schema)
	if c.ServiceAccountPassword != "" {
		s.ServiceAccountPassword = c.ServiceAccountPassword
	}
	if strings.TrimSpace(c.CACertificate) != "" {
		s.CACertificate = strings.TrimPrefix(c.CACertificate, byteOrderMark)
		s.InsecureSkipVerify = false // Whoever gives a CA or a name wants it checked.
	}
	if name := strings.TrimSpace(c.TLSCertIssuedTo); name != "" {
		s.TLSCertIssuedTo = name
		s.InsecureSkipVerify = false
	}
	if c.StartTLS != nil {
		s.StartTLS = *c.StartTLS
	}
	if c.LDAPS != nil {
		s.LDAPS = *c.LDAPS
	}
	if c.InsecureSkipVerify != nil {
		s.InsecureSkipVerify = *c.InsecureSkipVerify
	}
}

func (s Settings) check() error {
	switch {
	case s.Server == "" || s.Port == 0:
		return errAddress
	case s.ServiceAccountDN == "" || strings.TrimSpace(s.ServiceAccountPassword) == "":
		return errServiceAccount
	case s.BaseDN == "":
		return errBaseDN
	case !isHost(s.host()):
		return errServer
	case s.StartTLS && s.LDAPS:
		return errTwoKindsOfTLS
	}
	_, err := s.schema()
	return err
}

// settleTLS fills in the name to verify.
func (s *Settings) settleTLS() error {
	switch {
	case !s.encrypted():
		s.InsecureSkipVerify = false // the CA and the name are kept for when TLS is turned on again
	case s.InsecureSkipVerify:
		s.TLSCertIssuedTo = ""
	case s.TLSCertIssuedTo != "":
	case net.ParseIP(s.Server).To4() != nil:
		return errNoName
	default:
		s.TLSCertIssuedTo = s.host()
	}
	_, err := s.roots()
	return err
}

// SameUsers reports whether both settings look for users in the same place.
func (s Settings) SameUsers(other Settings) bool {
	return strings.EqualFold(s.Server, other.Server) && s.Port == other.Port && strings.EqualFold(s.BaseDN, other.BaseDN) &&
		cmp.Or(s.Schema, ActiveDirectory) == cmp.Or(other.Schema, ActiveDirectory)
}

func (s Settings) encrypted() bool { return s.StartTLS || s.LDAPS }

// host is Server without the brackets of an IPv6 address.
func (s Settings) host() string { return strings.Trim(s.Server, "[]") }

func isHost(host string) bool {
	if net.ParseIP(host) != nil {
		return true
	}
	return host != "" && !strings.ContainsAny(host, ":/") && !strings.ContainsFunc(host, unicode.IsSpace)
}

// roots returns nil for the system's roots. It refuses a pasted key, which
// would be stored in clear and shown to every admin.
func (s Settings) roots() (*x509.CertPool, error) {
	if s.CACertificate == "" {
		return nil, nil
	}
	block, rest := pem.Decode([]byte(strings.TrimSpace(s.CACertificate)))
	if block == nil {
		return nil, errCA
	}
	pool := x509.NewCertPool()
	for ; block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, errCA
		}
		pool.AddCert(certificate)
	}
	return pool, nil
}

func (s Settings) schema() (schema, error) {
	switch s.Schema {
	case "", ActiveDirectory:
		return activeDirectory{}, nil
	case OpenLDAP:
		return openLDAP{}, nil
	}
	return nil, InvalidError(fmt.Sprintf("unknown schema %q; use %q or %q", s.Schema, ActiveDirectory, OpenLDAP))
}
