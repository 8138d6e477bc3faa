//go:build system

package store

import (
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestS3(t *testing.T) {
	server := harness.StartS3(t)
	server.Setenv(t)
	t.Run("settings from variables", func(t *testing.T) {
		t.Setenv("AWS_ENDPOINT_URL_S3", server.Endpoint+"/\n")
		t.Setenv("AWS_REGION", "")
		put(t, open(t, "s3://"+harness.BucketName), "top/a")
		if got := get(t, open(t, server.URLOf("top")), "a"); got != "top/a" {
			t.Errorf("got %q", got)
		}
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
