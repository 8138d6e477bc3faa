package neterr

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"syscall"
	"testing"
)

func TestEachCauseHasItsKindAndWords(t *testing.T) {
	request := func(err error) error { return &url.Error{Op: "Get", URL: "http://a:2380/x", Err: err} }
	socket := func(err error) error {
		return request(&net.OpError{Op: "read", Net: "tcp", Source: &net.TCPAddr{Port: 40123}, Err: err})
	}
	for _, c := range []struct {
		err  error
		kind Kind
		text string
	}{
		{socket(&net.DNSError{Name: "a", IsTimeout: true}), Unresolved, "the name a does not resolve"},
		{request(context.DeadlineExceeded), TimedOut, "timed out"},
		{socket(os.ErrDeadlineExceeded), TimedOut, "timed out"},
		{socket(os.NewSyscallError("connect", syscall.ETIMEDOUT)), TimedOut, "timed out"},
		{socket(os.NewSyscallError("connect", syscall.ECONNREFUSED)), Refused, "connection refused"},
		{socket(os.NewSyscallError("connect", syscall.EHOSTUNREACH)), Failed, "no route to host"},
		{socket(net.ErrClosed), Failed, "use of closed network connection"},
		{request(io.EOF), Failed, "EOF"},
		{request(&tls.CertificateVerificationError{Err: errors.New("expired")}), Untrusted, "tls: failed to verify certificate: expired"},
		{request(tls.RecordHeaderError{}), NoTLS, "it has no TLS, and this side requires it"},
		{request(http.ErrSchemeMismatch), NoTLS, "it has no TLS, and this side requires it"},
		{errors.New("bad JSON"), Other, "bad JSON"},
	} {
		if got := Classify(c.err); got.Kind != c.kind || got.Error() != c.text || !errors.Is(got, c.err) {
			t.Errorf("%v is of kind %d, %q; want %d, %q", c.err, got.Kind, got, c.kind, c.text)
		}
	}
}
