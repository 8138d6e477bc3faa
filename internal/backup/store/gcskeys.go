package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"
)

const googleAdvice = "check GOOGLE_APPLICATION_CREDENTIALS, this pod's workload identity or this host's service account"

func connectGCS(b *bucket) (service, error) {
	endpoint, client := cmp.Or(b.endpoint, "https://storage.googleapis.com"), &http.Client{Transport: b.newTransport(nil)}
	// As in Google's own libraries, an emulator gets plain HTTP and no credentials.
	if emulator := setting("STORAGE_EMULATOR_HOST"); emulator != "" && b.endpoint == "" {
		if endpoint = strings.TrimSuffix(emulator, "/"); !strings.Contains(endpoint, "://") {
			endpoint = "http://" + endpoint
		}
	} else {
		identity, err := credentials.DetectDefault(&credentials.DetectOptions{
			Scopes: []string{storage.DevstorageReadWriteScope}, Client: &http.Client{Transport: client.Transport, Timeout: roleLimit},
		})
		if err != nil {
			return nil, fmt.Errorf("there are no credentials%s; %s", harmless(err), googleAdvice)
		}
		client.Transport = googleIdentity{client.Transport, identity}
	}
	api, err := storage.NewService(context.Background(), option.WithHTTPClient(client), option.WithEndpoint(endpoint+"/storage/v1/"))
	if err != nil {
		return nil, err
	}
	return &gcs{bucket: b, objects: api.Objects}, nil
}

// googleIdentity adds a token to each request, and keeps the answers of the token's issuer out of errors.
type googleIdentity struct {
	http.RoundTripper
	tokens auth.TokenProvider
}

func (g googleIdentity) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := g.tokens.Token(request.Context())
	if err != nil {
		detail := harmless(err)
		if refusal, ok := errors.AsType[*auth.Error](err); ok && refusal.Response != nil {
			detail = fmt.Sprintf(" (its issuer answers %d)", refusal.Response.StatusCode)
		}
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, explainedError("the credentials give no token" + detail + "; " + googleAdvice)
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token.Value)
	return g.RoundTripper.RoundTrip(request)
}
