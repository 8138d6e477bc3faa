// Package neterr words a network error for a person. Each caller adds its own advice.
package neterr

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"
)

// Kind is what went wrong, as far as it changes the advice.
type Kind int

// The kinds of error.
const (
	// Other is an error that does not come from the network.
	Other Kind = iota
	// Unresolved means that a host name has no address.
	Unresolved
	// TimedOut means that no answer came in time.
	TimedOut
	// Refused means that the host is up, and nothing listens on the port.
	Refused
	// Untrusted means that the server's certificate did not verify.
	Untrusted
	// Expired means that it did not verify because it, or its CA, has run out.
	Expired
	// NoTLS means that the server answered a TLS handshake in plain text.
	NoTLS
	// Failed is any other failure of a connection, such as "no route to host".
	Failed
)

// Error is a network error in a few words. Its text has no source port, so a
// lasting fault reads the same each time and is logged only once.
type Error struct {
	Kind  Kind
	text  string
	cause error
}

func (e *Error) Error() string { return e.text }

// Unwrap returns the error that Classify was given.
func (e *Error) Unwrap() error { return e.cause }

// NoAnswer reports whether no program answered at all, as when the host is off.
func (e *Error) NoAnswer() bool {
	return e.Kind == TimedOut || e.Kind == Refused || errors.Is(e.cause, syscall.EHOSTUNREACH) || errors.Is(e.cause, syscall.ENETUNREACH)
}

// Classify finds the cause of an error, which must not be nil.
func Classify(err error) *Error {
	kind, text := classify(err)
	return &Error{Kind: kind, text: text, cause: err}
}

func classify(err error) (Kind, string) {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return Unresolved, "the name " + dns.Name + " does not resolve"
	}
	// x509 has one reason for a certificate that has ended and for one that has not begun.
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired && time.Now().After(invalid.Cert.NotAfter) {
		return Expired, "its certificate expired on " + invalid.Cert.NotAfter.UTC().Format(time.DateOnly)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Untrusted, untrusted.Error()
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return NoTLS, "it has no TLS, and this side requires it"
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return TimedOut, "timed out"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		if errno == syscall.ECONNREFUSED {
			return Refused, errno.Error()
		}
		return Failed, errno.Error()
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Source != nil {
		return Failed, operation.Err.Error()
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return Failed, request.Err.Error()
	}
	return Other, err.Error()
}
