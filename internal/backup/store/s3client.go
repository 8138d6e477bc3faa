package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	// stallLimit is how long a connection may move no bytes.
	stallLimit = 20 * time.Second
	// attempts is how often a request is sent before its error is returned.
	attempts = 3

	amazon = "https://s3.amazonaws.com"
)

type client struct {
	*minio.Core
	keys *credentials.Credentials
}

// setting returns the first of the variables that is set. A Secret's value often ends in a newline.
func setting(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

// connect returns a client that holds credentials. Its errors wrap no error of a file,
// lest a missing CA or token be taken for a missing object.
func (b *bucket) connect(ctx context.Context) (*client, error) {
	b.mu.Lock()
	var err error
	if b.client == nil {
		b.client, err = newClient(b.location, b.stall)
	}
	c := b.client
	b.mu.Unlock()

	if err == nil {
		err = c.awaitKeys(ctx)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, fmt.Errorf("cannot use %s: %s", b, err.Error())
	}
	return c, nil
}

// awaitKeys renews the credentials ahead of a request, in which that could not be cancelled.
func (c *client) awaitKeys(ctx context.Context) error {
	done := make(chan error, 1)
	go func() {
		_, err := c.keys.GetWithContext(c.CredContext())
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func newClient(at location, stall time.Duration) (*client, error) {
	endpoint, err := parseEndpoint(cmp.Or(at.endpoint, setting("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"), amazon))
	if err != nil {
		return nil, fmt.Errorf("AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL %w", err)
	}
	roots, err := trustedRoots()
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: stall / 2}
	// HTTP/1.1 only: with one request on a connection, a stalled connection is a stalled request.
	transport := &http.Transport{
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
	}
	keys := credentials.New(&keyChain{})
	scheme, host, _ := strings.Cut(endpoint, "://")
	core, err := minio.NewCore(host, &minio.Options{
		Creds:      keys,
		Secure:     scheme == "https",
		Region:     cmp.Or(at.region, setting("AWS_REGION", "AWS_DEFAULT_REGION")),
		Transport:  noWebPages{oneAttemptAtOnce{transport}},
		MaxRetries: attempts,
	})
	if err != nil {
		return nil, err
	}
	return &client{core, keys}, nil
}

// trustedRoots adds AWS_CA_BUNDLE to the system's CAs.
func trustedRoots() (*x509.CertPool, error) {
	path := setting("AWS_CA_BUNDLE")
	if path == "" {
		return nil, nil
	}
	bundle, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(files.DecodeText(bundle)) {
		return nil, fmt.Errorf("AWS_CA_BUNDLE: %s holds no PEM certificate", path)
	}
	return roots, nil
}
