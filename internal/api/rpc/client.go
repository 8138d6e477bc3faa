package rpc

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/neterr"
)

// Client calls agents, each named by its host and peer port.
type Client struct {
	// Cluster is the name that the agent must have.
	Cluster string
	// User and Password, if there is a user, go with every request.
	User, Password string

	http http.Client

	// The rest is set only in an agent's own client; see access_agents.go.
	// address is the agent's, and secret the key of its tokens.
	address    string
	secret     []byte
	checkReply func(ctx context.Context, address string, theirs *model.Report) error
	confirmed  confirmed
}

// NewClient returns a client that asks secure for the TLS settings of each new
// connection, so that it follows renewals. Without secure it speaks plain HTTP.
func NewClient(cluster string, secure func() (*tls.Config, error)) *Client {
	return newClient(cluster, func(ctx context.Context, address string) (net.Conn, error) {
		return dialWith(ctx, "tcp", address, secure)
	})
}

// newClient leaves any TLS to dial.
func newClient(cluster string, dial func(ctx context.Context, address string) (net.Conn, error)) *Client {
	return &Client{Cluster: cluster, http: http.Client{
		Transport: &http.Transport{
			DialContext:     func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) },
			IdleConnTimeout: stallTimeout / 2, DisableCompression: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close ends the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// HasCluster asks a host whose CAs are in a Secret whether it knows of a cluster. It needs no TLS.
func (c *Client) HasCluster(ctx context.Context, address string) (bool, error) {
	return call[bool](ctx, c, address, hasClusterPath, struct{}{})
}

// HoldRequests has a member finish its clients' requests, and keep new ones for the next leader.
func (c *Client) HoldRequests(ctx context.Context, address string, clusterID model.ID) error {
	_, err := call[struct{}](ctx, c, address, holdPath, clusterID)
	return err
}

// ForwardBackup is BackupNow for a host that must not pass it on again.
func (c *Client) ForwardBackup(ctx context.Context, address string) (int64, error) {
	return call[int64](ctx, c, address, backupPath, backupRequest{Forwarded: true})
}

// Exchange sends this host's message, and returns the other's.
func (c *Client) Exchange(ctx context.Context, address string, ours model.Message) (model.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	theirs, err := call[model.Message](ctx, c, address, exchangePath, ours)
	if err == nil && c.checkReply != nil {
		err = c.checkReply(ctx, address, &theirs.Report)
	}
	return theirs, err
}

// Snapshot fetches the database. It may take as long as it needs, provided that bytes keep coming.
func (c *Client) Snapshot(ctx context.Context, address string, clusterID model.ID) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	watchdog := time.AfterFunc(stallTimeout, cancel)
	body, err := c.post(ctx, address, snapshotPath, clusterID)
	if err != nil {
		cancel()
		return nil, err
	}
	return &watchedBody{body, watchdog}, nil
}

type watchedBody struct {
	io.ReadCloser
	watchdog *time.Timer
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(stallTimeout)
	return b.ReadCloser.Read(p)
}

func call[T any](ctx context.Context, c *Client, address, path string, request any) (reply T, err error) {
	body, err := c.post(ctx, address, path, request)
	if err != nil {
		return reply, err
	}
	defer body.Close()
	return decode[T](body)
}

func (c *Client) post(ctx context.Context, address, path string, message any) (io.ReadCloser, error) {
	text, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	return c.send(ctx, address, path, bytes.NewReader(text))
}

func (c *Client) send(ctx context.Context, address, path string, body io.Reader) (io.ReadCloser, error) {
	target := url.URL{Scheme: "http", Host: address, Path: path}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), body)
	if err != nil {
		return nil, err
	}
	request.Header.Set(clusterHeader, url.QueryEscape(c.Cluster))
	if c.User != "" {
		// A user's name may have a colon, which would end it here.
		request.SetBasicAuth(url.QueryEscape(c.User), c.Password)
	}
	if c.address != "" {
		request.Header.Set(callerHeader, c.address+" "+sign(c.secret, address))
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, neterr.Classify(err)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		refusal, _ := io.ReadAll(io.LimitReader(response.Body, 2048))
		switch text := string(refusal); {
		case strings.Contains(text, needsTLS):
			return nil, &Refusal{response.StatusCode, "it requires TLS, and this side has none"}
		case strings.HasPrefix(text, "404 page not found"): // etcd's own answer
			return nil, ErrNoAgent
		}
		return nil, &Refusal{response.StatusCode, strings.TrimSpace(string(refusal))}
	}
	return response.Body, nil
}

// Refusal is an agent's answer to a request that it did not carry out. Any
// other error of a Client means that no whole answer came.
type Refusal struct { //nolint:errname // callers ask whether an error is a refusal
	// Code is the HTTP status.
	Code   int
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

// ErrNoAgent is the answer of a peer port that only etcd serves.
var ErrNoAgent = &Refusal{http.StatusNotFound, "its peer port has no agent: it runs stock etcd, or an autoetcd that needs an upgrade"}
