//go:build system

package store

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestS3(t *testing.T) {
	server := harness.StartS3(t)
	server.Setenv(t)
	conform(t, func(t *testing.T) Store { return open(t, server.URLOf(t.Name())) })

	t.Run("the server obeys the condition", func(t *testing.T) {
		b := open(t, server.URL).(*bucket)
		put(t, b, "taken")
		var options minio.PutObjectOptions
		options.SetMatchETagExcept("*")
		if err := b.putWhole(t.Context(), b.client, "taken", nil, options); !errors.Is(err, fs.ErrExist) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("neighbours", func(t *testing.T) {
		put(t, open(t, server.URLOf("prod2")), "a/b")
		testEmpty(t, open(t, server.URLOf("prod")))
	})
	t.Run("settings from variables", func(t *testing.T) {
		t.Setenv("AWS_ENDPOINT_URL_S3", server.Endpoint+"/\n")
		t.Setenv("AWS_REGION", "")
		put(t, open(t, "s3://"+server.Bucket), "top/a")
		if got := get(t, open(t, server.URLOf("top")), "a"); got != "top/a" {
			t.Errorf("got %q", got)
		}
	})
	t.Run("missing bucket", func(t *testing.T) {
		s := open(t, strings.Replace(server.URL, server.Bucket, "missing", 1))
		_, err := s.Dirs(t.Context(), "")
		wantFault(t, "Dirs", err, "bucket does not exist")
		_, err = s.Get(t.Context(), "a")
		wantFault(t, "Get", err, "bucket does not exist")
		wantFault(t, "Create", s.Create(t.Context(), "a", nil), "bucket does not exist")
	})
	for _, variable := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		t.Run("wrong "+variable, func(t *testing.T) {
			t.Setenv(variable, "hush")
			wantBroken(t, open(t, server.URL), "check "+variable)
		})
	}

	s := open(t, server.URLOf("outage"))
	put(t, s, "kept")
	server.Stop()
	wantBroken(t, s, "that the server runs")
	server.Start()
	if got := get(t, s, "kept"); got != "kept" {
		t.Errorf("after an outage: %q", got)
	}
}
