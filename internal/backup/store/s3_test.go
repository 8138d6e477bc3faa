package store

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// These tests play the faults that a real server cannot be made to show.

// setCredentials replaces whatever this machine has, so that no test asks for a role.
func setCredentials(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "AZURE_") || name == "STORAGE_EMULATOR_HOST" {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ACCESS_KEY_ID", "variable\n")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hush")
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func bucketAt(t *testing.T, endpoint string) *bucket {
	return open(t, "s3://bucket?region=r1&endpoint="+endpoint).(*bucket)
}

func writeTemporary(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestS3Refusals(t *testing.T) {
	setCredentials(t)
	for advice, answer := range map[string]struct {
		status int
		body   string
	}{
		"web page":         {200, "<html><body>Sign in</body></html>"},
		"s3:ListBucket":    {403, "<Error><Code>AccessDenied</Code><Message>hush</Message><RequestId>hush</RequestId></Error>"},
		"option region=r2": {301, "<Error><Code>PermanentRedirect</Code><Region>r2</Region></Error>"},
		"answers 400;":     {400, "hush"},
	} {
		wantBroken(t, bucketAt(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(answer.status)
			fmt.Fprint(w, answer.body)
		})), advice)
	}
	_, err := bucketAt(t, serve(t, http.NotFound)).Get(t.Context(), "a")
	wantFault(t, "Get from another kind of server", err, "the endpoint")
}

func TestS3Stalls(t *testing.T) {
	setCredentials(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	b := bucketAt(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/cancel") {
			cancel()
		} else if strings.HasSuffix(r.URL.Path, "/half") {
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			w.Header().Set("Content-Length", "8")
			fmt.Fprint(w, "half")
			w.(http.Flusher).Flush()
		}
		<-t.Context().Done()
	}))
	b.stall = 200 * time.Millisecond
	wantFault(t, "Put", b.Put(t.Context(), "a", strings.NewReader("a")), "stopped answering")
	body, err := b.Get(t.Context(), "half")
	if err == nil {
		_, err = io.ReadAll(body)
		must(t, body.Close())
	}
	wantFault(t, "Get", err, "stopped answering")

	b.stall, b.service = time.Hour, nil
	if err := b.Delete(ctx, "cancel"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestS3CABundle(t *testing.T) {
	setCredentials(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	wantFault(t, "Delete", bucketAt(t, server.URL).Delete(t.Context(), "a"), "put its CA in AWS_CA_BUNDLE")
	t.Setenv("AWS_CA_BUNDLE", filepath.Join(t.TempDir(), "missing"))
	wantBroken(t, bucketAt(t, server.URL), "AWS_CA_BUNDLE: open")
	t.Setenv("AWS_CA_BUNDLE", writeTemporary(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))))
	must(t, bucketAt(t, server.URL).Delete(t.Context(), "a"))
}

func TestS3Credentials(t *testing.T) {
	setCredentials(t)
	signatures := make(chan string, 1)
	endpoint := serve(t, func(w http.ResponseWriter, r *http.Request) {
		signatures <- r.Header.Get("Authorization")
		w.WriteHeader(http.StatusNoContent)
	})
	wantKey := func(id string) {
		t.Helper()
		must(t, bucketAt(t, endpoint).Delete(t.Context(), "a"))
		if got := <-signatures; !strings.Contains(got, "Credential="+id+"/") {
			t.Errorf("got %q, want the key %s", got, id)
		}
	}

	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", writeTemporary(t, "\ufeff# keys\r\n[default]\r\naws_access_key_id = file\r\naws_secret_access_key = hush\r\n"))
	wantKey("variable")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	wantBroken(t, bucketAt(t, endpoint), "set both")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	wantKey("file")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", writeTemporary(t, "[default]\nhush\n"))
	wantBroken(t, bucketAt(t, endpoint), "gives no keys")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", "")
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"AccessKeyId": "role", "SecretAccessKey": "hush", "Expiration": "2100-01-01T00:00:00Z"}`)
	}))
	wantKey("role")
}
