package store

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// These tests play what the emulators lack: identities, throttling, empty pages, archives and versions.

func azureWith(t *testing.T, handle inProcess) *bucket {
	setCredentials(t)
	t.Setenv("AZURE_STORAGE_SAS_TOKEN", "?sig=hush\n")
	return openInProcess(t, "azblob://container?account=test", handle)
}

func gcsWith(t *testing.T, handle inProcess) *bucket {
	setCredentials(t)
	t.Setenv("STORAGE_EMULATOR_HOST", "gcs.example")
	return openInProcess(t, "gs://bucket", handle)
}

func TestThrottlingAndEmptyPagesDoNotEndAListing(t *testing.T) {
	const blob = `<EnumerationResults><Blobs>%s</Blobs><NextMarker>%s</NextMarker></EnumerationResults>`
	for name, c := range map[string]struct {
		open  func(*testing.T, inProcess) *bucket
		busy  int
		pages []string
	}{
		"azblob": {azureWith, http.StatusServiceUnavailable, []string{fmt.Sprintf(blob, "", "next"), "", fmt.Sprintf(blob, "<Blob><Name>a</Name></Blob>", "")}},
		"gs":     {gcsWith, http.StatusTooManyRequests, []string{`{"nextPageToken": "next"}`, "", `{"items": [{"name": "a"}]}`}},
	} {
		t.Run(name, func(t *testing.T) {
			pages := c.pages
			s := c.open(t, func(w http.ResponseWriter, _ *http.Request) {
				if len(pages) == 0 || pages[0] == "" {
					w.Header().Set("X-Ms-Error-Code", "ServerBusy")
					w.WriteHeader(c.busy)
				} else {
					fmt.Fprint(w, pages[0])
				}
				pages = pages[min(1, len(pages)):]
			})
			if got := list(t, s, "", ""); fmt.Sprint(got) != "[a]" {
				t.Errorf("it lists %v", got)
			}
			wantFault(t, "Delete", s.Delete(t.Context(), "a"), "throttling")
		})
	}
}

func TestRefusalsOfAzureAndGoogleHoldNoSecret(t *testing.T) {
	for _, open := range []func(*testing.T, inProcess) *bucket{azureWith, gcsWith} {
		wantBroken(t, open(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "hush", http.StatusForbidden) }), "grant the role")
	}
	s := azureWith(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Ms-Error-Code", "BlobArchived")
		w.WriteHeader(http.StatusConflict)
	})
	if _, err := s.Get(t.Context(), "a"); !errors.Is(err, ErrArchived) {
		t.Errorf("an archived blob gave %v", err)
	}
	// The token is part of the URL, which the errors of net/http quote.
	wantFault(t, "Delete", open(t, "azblob://container?account=test&endpoint="+serve(t, func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	})).Delete(t.Context(), "a"), "check the endpoint")
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "hush")
	wantBroken(t, open(t, "azblob://container"), "AZURE_STORAGE_CONNECTION_STRING is malformed")
}

func TestVersionsAreNoticedOnAzureAndGoogle(t *testing.T) {
	s := azureWith(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Ms-Version-Id", "v1")
		w.WriteHeader(http.StatusCreated)
	})
	put(t, s, "a")
	expectNote(t, s, azureLifecycle)

	s = gcsWith(t, func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case query.Get("versions") == "true":
			fmt.Fprint(w, `{"items": [{"name": ".probe"}, {"name": ".probe"}]}`)
		case query.Get("ifGenerationMatch") == "1":
			w.WriteHeader(http.StatusPreconditionFailed)
		default:
			fmt.Fprint(w, `{"generation": "7"}`)
		}
	})
	expectProbes(t, []Store{s, s}, true, false)
	expectNote(t, s, gcsLifecycle)
}

// issuer trades the workload's token for another, which it then expects on each request to the bucket.
func issuer(t *testing.T, deleted int) inProcess {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case strings.HasSuffix(r.URL.Path, "/openid-configuration"):
			const tenant = "https://issuer.example/tenant"
			fmt.Fprintf(w, `{"issuer": "%s/v2.0", "authorization_endpoint": "%[1]s/authorize", "token_endpoint": "%[1]s/token"}`, tenant)
		case r.URL.Host == "issuer.example" && r.FormValue("client_assertion")+r.FormValue("subject_token") == "workload":
			fmt.Fprint(w, `{"access_token": "traded", "token_type": "Bearer", "expires_in": 3600}`)
		case r.URL.Host == "issuer.example":
			http.Error(w, `{"error": "invalid_grant", "error_description": "hush"}`, http.StatusBadRequest)
		case r.Header.Get("Authorization") == "Bearer traded":
			w.WriteHeader(deleted)
		default:
			t.Errorf("%s %s has the authorization %q", r.Method, r.URL, r.Header.Get("Authorization"))
		}
	}
}

func TestWorkloadIdentities(t *testing.T) {
	setCredentials(t)
	// The first keeps the library from trying any other source.
	for name, value := range map[string]string{
		"AZURE_TOKEN_CREDENTIALS": "WorkloadIdentityCredential", "AZURE_AUTHORITY_HOST": "https://issuer.example/",
		"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "client", "AZURE_STORAGE_ACCOUNT": "test",
	} {
		t.Setenv(name, value)
	}
	for url, deleted := range map[string]int{"azblob://container": http.StatusAccepted, "gs://bucket": http.StatusNoContent} {
		deleteWith := func(token string) error {
			path := writeTemporary(t, token)
			t.Setenv("AZURE_FEDERATED_TOKEN_FILE", path)
			t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", writeTemporary(t, fmt.Sprintf(`{"type": "external_account", "audience": "pool",
				"subject_token_type": "urn:ietf:params:oauth:token-type:jwt", "token_url": "https://issuer.example/token", "credential_source": {"file": %q}}`, path)))
			return openInProcess(t, url, issuer(t, deleted)).Delete(t.Context(), "a")
		}
		must(t, deleteWith("workload"))
		wantFault(t, url, deleteWith("hush"), "token")
	}
}
