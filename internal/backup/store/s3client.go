package store

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// amazon, unlike every other endpoint, leaves it to the library to find the bucket's region.
const amazon = "https://s3.amazonaws.com"

var addressings = map[string]minio.BucketLookupType{"path": minio.BucketLookupPath, "virtual": minio.BucketLookupDNS}

func connectS3(b *bucket) (service, error) {
	region := cmp.Or(b.region, setting("AWS_REGION", "AWS_DEFAULT_REGION"))
	endpoint, err := parseEndpoint(cmp.Or(b.endpoint, setting("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"), amazon))
	if err != nil {
		return nil, fmt.Errorf("AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL %w", err)
	}
	if endpoint == amazon && region != "" {
		endpoint = "https://s3." + region + amazonDomain(region)
	}
	roots, err := trustedRoots()
	if err != nil {
		return nil, err
	}
	scheme, host, _ := strings.Cut(endpoint, "://")
	keys := credentials.New(&keyChain{amazon: strings.Contains(host, ".amazonaws.com")})
	core, err := minio.NewCore(host, &minio.Options{
		Creds: keys, Secure: scheme == "https", Region: region, BucketLookup: addressings[b.addressing],
		Transport: oneAttemptAtOnce{b.newTransport(roots)}, MaxRetries: attempts,
	})
	if err != nil {
		return nil, err
	}
	// For an endpoint of Amazon's, the library dials a host from its own table of regions, or else that of us-east-1.
	// Only its setting for transfer acceleration overrides that, and not for a bucket with a dot in its name.
	core.SetS3EnableDualstack(strings.Contains(host, ".dualstack."))
	if endpoint != amazon && !strings.Contains(b.name, ".") && !s3utils.IsAmazonExpressRegionalEndpoint(url.URL{Host: host}) {
		core.SetS3TransferAccelerate(host)
	}
	return &s3{b, core, keys}, nil
}

func amazonDomain(region string) string {
	if strings.HasPrefix(region, "cn-") {
		return ".amazonaws.com.cn"
	}
	return ".amazonaws.com"
}

// awaitKeys renews the credentials ahead of a request, in which that could not be cancelled.
func (s *s3) awaitKeys(ctx context.Context) error {
	done := make(chan error, 1)
	go func() {
		_, err := s.keys.GetWithContext(s.core.CredContext())
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return explainedError(err.Error())
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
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
