package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const maxNetmasterReply = 256 << 20

type netmaster struct {
	base   string
	client http.Client
}

func newNetmaster(options *Options) *netmaster {
	return &netmaster{base: "http://" + options.netmaster, client: http.Client{
		Timeout:       seconds(options.netmasterTimeout),
		Transport:     &http.Transport{MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// answer is what netmaster said.
type answer struct {
	status int
	body   []byte
}

func (a answer) ok() bool { return a.status/100 == 2 }

func (a answer) reply() reply { return reply{a.status, a.body} }

func (n *netmaster) do(request *http.Request) (answer, error) {
	response, err := n.client.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxNetmasterReply+1))
	if len(body) > maxNetmasterReply {
		err = errors.New("netmaster's reply is larger than 256 MiB")
	}
	return answer{response.StatusCode, body}, err
}

func (n *netmaster) version(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.base+"/version", nil)
	if err != nil {
		return "", err
	}
	said, err := n.do(request)
	if err != nil {
		return "", fmt.Errorf("failed to connect to netmaster: %w", err)
	}
	var document struct{ Version string }
	if !said.ok() || json.Unmarshal(said.body, &document) != nil || document.Version == "" {
		return "", fmt.Errorf("netmaster answered /version with status %d and no version", said.status)
	}
	return document.Version, nil
}

// send builds the path from the segments that were checked, so netmaster cannot read it another way.
func (n *netmaster) send(c *call, method string, segments []string, query string, body []byte) (answer, error) {
	target := n.base + apiPrefix
	for _, segment := range segments {
		target += "/" + url.PathEscape(segment)
	}
	request, err := http.NewRequestWithContext(c.Context(), method, target+"/", bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.URL.RawQuery, request.Host, request.Header = query, c.Host, c.Header.Clone()
	// These concern one hop, or would keep a reply from being read for filtering.
	for _, name := range []string{"Connection", "Keep-Alive", "Te", "Upgrade", "Expect", "Accept-Encoding", "Range"} {
		request.Header.Del(name)
	}
	request.Header.Set("X-Forwarded-For", c.RemoteAddr)
	request.Header.Set("X-Forwarder", "Auth Proxy "+version)
	said, err := n.do(request)
	if err != nil {
		return answer{}, statusError{http.StatusInternalServerError, "Failed to perform duplicate request: " + err.Error()}
	}
	return said, nil
}

// relay sends the request as it came.
func (n *netmaster) relay(c *call) (answer, error) {
	return n.send(c, c.Method, c.segments, c.URL.RawQuery, c.body)
}
