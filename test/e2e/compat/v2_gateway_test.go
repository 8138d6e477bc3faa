package compat

import (
	"fmt"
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
	const polls = 18
	begun, replies := make(chan struct{}, polls), make(chan error, polls)
	poll := func() error {
		response, err := client.Get("http://" + gateway + "/v2/keys/leader?wait=true")
		if begun <- struct{}{}; err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if len(body) > 0 {
			return fmt.Errorf("a poll got %s", body)
		}
		return err
	}
	for range polls {
		go func() { replies <- poll() }()
		<-begun
	}
	c.Kill()
	for range polls {
		harness.Must(t, <-replies)
	}
}
