package store

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// stallLimit is how long a connection may move no bytes.
	stallLimit = 20 * time.Second
	// attempts is how often a request is sent before its error is returned.
	attempts = 3
	// firstRetry is about the pause before the second attempt.
	firstRetry = 200 * time.Millisecond
)

// newTransport trusts the system's CAs if roots is nil.
func (b *bucket) newTransport(roots *x509.CertPool) http.RoundTripper {
	if b.transport != nil {
		return b.transport
	}
	dialer, stall := net.Dialer{Timeout: b.stall / 2}, b.stall
	// HTTP/1.1 only: with one request on a connection, a stalled connection is a stalled request.
	return noWebPages{&http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{conn, stall}, nil
		},
		TLSClientConfig:        &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		IdleConnTimeout:        stall / 2,
		MaxIdleConnsPerHost:    16,
		MaxResponseHeaderBytes: 64 << 10,
		DisableCompression:     true,
	}}
}

// An impatientConn fails when nothing moves in either direction for limit.
type impatientConn struct {
	net.Conn
	limit time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit)) // fails only if Read will
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit))
	return c.Conn.Write(p)
}

var errWebPage = errors.New("the endpoint answers with a web page")

// noWebPages keeps a console's or a portal's 200 from passing for an empty listing or a finished write.
type noWebPages struct{ http.RoundTripper }

func (t noWebPages) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		_ = response.Body.Close()
		return nil, errWebPage
	}
	return response, err
}

// oneAttemptAtOnce ends a request only once net/http has let go of its body, which
// may be after a refusal has come. minio-go rewinds that same body to try again.
type oneAttemptAtOnce struct{ http.RoundTripper }

func (t oneAttemptAtOnce) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body == nil || request.Body == http.NoBody {
		return t.RoundTripper.RoundTrip(request)
	}
	released := make(chan struct{})
	request = request.Clone(request.Context())
	request.Body = afterClose{request.Body, sync.OnceFunc(func() { close(released) })}
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		<-released
		return nil, err
	}
	response.Body = afterClose{response.Body, func() { <-released }}
	return response, nil
}

type afterClose struct {
	io.ReadCloser
	then func()
}

func (c afterClose) Close() error {
	defer c.then()
	return c.ReadCloser.Close()
}
