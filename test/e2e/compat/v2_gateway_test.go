package compat

import (
	"io"
	"net/http"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// Contiv never asks again after a long poll whose reply was cut.
func TestAV2LongPollEndsWholeWhenItsMemberIsKilled(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.EnableV2)
	gateway, client := c.StartGateway(), &http.Client{Transport: &http.Transport{}, Timeout: harness.Patience}
	replies := make(chan error)
	const polls = 18
	for range polls {
		response, err := client.Get("http://" + gateway + "/v2/keys/leader?wait=true")
		harness.Must(t, err)
		defer response.Body.Close()
		go func() {
			body, err := io.ReadAll(response.Body)
			if len(body) > 0 {
				t.Errorf("a poll got %s", body)
			}
			replies <- err
		}()
	}
	c.Kill()
	for range polls {
		harness.Must(t, <-replies)
	}
}
