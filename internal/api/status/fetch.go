package status

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	maxDocument  = 4 << 20
	fetchTimeout = 10 * time.Second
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
