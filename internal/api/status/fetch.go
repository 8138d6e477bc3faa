package status

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/roster"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	maxDocument  = 4 << 20
	fetchTimeout = 10 * time.Second
	// PeerPortPath is where the peer port serves the status.
	PeerPortPath = "/autoetcd/v1/status"
	// headStart is longer than a member takes to answer, so that it is not asked twice.
	headStart = 300 * time.Millisecond
)

// client talks to the named member and nobody else: no proxy, no redirect.
var client = &http.Client{
	Timeout:       fetchTimeout,
	Transport:     &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Fetch reads a member's status, of at most 4 MiB and within 10 s. The url is
// that of its status port, with or without the /status at the end.
func Fetch(ctx context.Context, url string) (Status, error) {
	url = strings.TrimSuffix(strings.TrimRight(url, "/"), "/status") + "/status"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return Status{}, err
	}
	response, err := client.Do(request)
	if err != nil {
		return Status{}, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return Status{}, fmt.Errorf("%s answered HTTP %d: %w", request.URL.Redacted(), response.StatusCode, errNotStatus)
	}
	s, err := decode(response.Body)
	if err != nil {
		return Status{}, fmt.Errorf("%s: %w", request.URL.Redacted(), err)
	}
	return s, nil
}

// FetchFromHost reads the status of the host at a peer address, with no certificate. A firewall
// may hide either of its ports, so it asks the peer port and then the default status port.
// Its error is the peer port's.
func FetchFromHost(ctx context.Context, address string) (Status, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var fromPeerPort Status
	var peerErr error
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		if fromPeerPort, peerErr = Fetch(ctx, "http://"+address+PeerPortPath); peerErr == nil {
			cancel()
		}
	}()
	select {
	case <-answered:
	case <-time.After(headStart):
	}
	host, port := roster.Split(address)
	if s, err := Fetch(ctx, "http://"+roster.Join(host, port+1)); err == nil {
		return s, nil
	}
	<-answered
	return fromPeerPort, peerErr
}

var errNotStatus = errors.New("this is not an autoetcd status port (by default it is the peer port + 1)")

func decode(body io.Reader) (Status, error) {
	var s Status
	switch err := files.ReadVersioned(body, maxDocument, Version, &s); {
	case errors.Is(err, files.ErrTooLarge):
		return Status{}, fmt.Errorf("the answer is larger than %d MiB: %w", maxDocument>>20, errNotStatus)
	case errors.Is(err, files.ErrNewerFormat):
		return Status{}, fmt.Errorf("its status %w; use the member's release of autoetcd", err)
	case errors.Is(err, files.ErrMalformed), err == nil && s.State == "":
		return Status{}, errNotStatus
	case err != nil:
		return Status{}, err
	}
	return s, nil
}
