package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

const (
	maxNetmasterReply = 256 << 20
	// dialShare is how long each of several addresses gets to accept a connection.
	dialShare = 2 * time.Second
)

type netmaster struct {
	base      string
	client    http.Client
	addresses []string
	// preferred is the index of the address to try first.
	preferred atomic.Int64
}

func newNetmaster(options *Options) *netmaster {
	n := &netmaster{addresses: options.netmasters()}
	n.base, n.client = "http://"+n.addresses[0], http.Client{
		Timeout:       seconds(options.netmasterTimeout),
		Transport:     &http.Transport{DialContext: n.dial, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return n
}

// dial is where one netmaster stands in for another, so that no request is ever sent twice.
func (n *netmaster) dial(ctx context.Context, network, _ string) (conn net.Conn, err error) {
	var dialer net.Dialer
	if len(n.addresses) > 1 {
		dialer.Timeout = dialShare
	}
	first, count := n.preferred.Load(), int64(len(n.addresses))
	for i := range count {
		if conn, err = dialer.DialContext(ctx, network, n.addresses[(first+i)%count]); err == nil {
			n.preferred.Store((first + i) % count)
			break
		}
	}
	return conn, err
}

// answer is what netmaster said.
type answer struct {
	status int
	body   []byte
}

func (a answer) ok() bool { return a.status/100 == 2 }

func (a answer) reply() reply { return reply{a.status, a.body} }

func (n *netmaster) do(request *http.Request) (answer, error) {
	used := n.preferred.Load()
	response, err := n.client.Do(request)
	if err != nil {
		// One that accepts connections and hangs must not get the next request too.
		if !errors.Is(err, context.Canceled) && n.preferred.CompareAndSwap(used, (used+1)%int64(len(n.addresses))) {
			n.client.CloseIdleConnections()
		}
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
