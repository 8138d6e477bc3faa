package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// V2Node is a key or a directory in a reply of the v2 API.
type V2Node struct {
	Key, Value                  string
	Dir                         bool
	Nodes                       []V2Node
	TTL                         int64
	CreatedIndex, ModifiedIndex uint64
}

// V2Reply is an event, an error, or the empty reply that ends a watch.
type V2Reply struct {
	Action         string
	Node, PrevNode V2Node
	ErrorCode      int
	Cause          string

	Status int         `json:"-"`
	Header http.Header `json:"-"`
	Body   string      `json:"-"`
	// Index is the header X-Etcd-Index.
	Index uint64 `json:"-"`
}

func (r V2Reply) String() string { return fmt.Sprintf("%d %.500s", r.Status, r.Body) }

var v2Client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}, Timeout: Patience}

// BeginV2 sends a request for /v2/keys + target. It returns with the headers,
// by when a watch is in place; finish waits for the body.
func (h *Host) BeginV2(ctx context.Context, method, target, form string) (finish func() (V2Reply, error), err error) {
	request, err := http.NewRequestWithContext(ctx, method, h.ClientURL()+"/v2/keys"+target, strings.NewReader(form))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v2Client.Do(request) //nolint:bodyclose // finish does
	if err != nil {
		return nil, err
	}
	return func() (V2Reply, error) {
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		reply := V2Reply{Status: response.StatusCode, Header: response.Header, Body: string(body)}
		reply.Index, _ = strconv.ParseUint(response.Header.Get("X-Etcd-Index"), 10, 64) // zero if absent
		if err == nil && len(body) > 0 {
			err = json.Unmarshal(body, &reply)
		}
		if err != nil {
			err = fmt.Errorf("%s %.200s on %s gave %s: %w", method, target, h, reply, err)
		}
		return reply, err
	}, nil
}

// TryV2 makes one attempt at a request for /v2/keys + target. A refusal is a reply, not an error.
func (h *Host) TryV2(ctx context.Context, method, target, form string) (V2Reply, error) {
	finish, err := h.BeginV2(ctx, method, target, form)
	if err != nil {
		return V2Reply{}, err
	}
	return finish()
}

// V2 makes a request that must succeed.
func (h *Host) V2(method, target, form string) V2Reply {
	h.t.Helper()
	return h.ExpectV2(0, method, target, form)
}

// ExpectV2 makes a request that must get this error code, or none if that is zero.
func (h *Host) ExpectV2(code int, method, target, form string) V2Reply {
	h.t.Helper()
	reply, err := h.TryV2(h.t.Context(), method, target, form)
	Must(h.t, err)
	if reply.ErrorCode != code {
		h.t.Fatalf("%s %.200s on %s: want error code %d, got %s", method, target, h, code, reply)
	}
	return reply
}
