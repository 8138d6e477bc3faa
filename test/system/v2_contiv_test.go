//go:build system && linux

package system

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// contivRequest is a kind of request that Contiv was seen to send, and what etcd answered.
type contivRequest struct {
	Method, Query string
	// Status is zero for a watch that was never answered.
	Status int
	// Result is an action or an error code.
	Result  any
	Paths   []string
	Example struct {
		Form  string `json:"request_body"`
		Reply string `json:"response_body"`
	}
}

func TestV2AnswersContivsRequests(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(harness.Shared(t, "contiv", "v2-requests.json"))
	harness.Must(t, err)
	var requests []contivRequest
	harness.Must(t, json.Unmarshal(text, &requests))
	h, sent := harness.StartCluster(t, 1, "--enable-v2").Hosts[0], 0
	for _, r := range requests {
		if r.Status == 0 {
			r.Status, r.Result = http.StatusOK, "set"
		}
		for _, path := range r.Paths {
			for _, top := range h.V2("GET", "/", "").Node.Nodes {
				h.V2("DELETE", top.Key+"?recursive=true", "")
			}
			r.check(t, path, r.replay(t, h, strings.TrimPrefix(path, "/v2/keys")))
			sent++
		}
	}
	if t.Logf("sent %d requests of %d kinds", sent, len(requests)); sent == 0 {
		t.Fail()
	}
}

// replay brings an empty store to a state in which etcd gave the recorded result, and asks.
func (r contivRequest) replay(t *testing.T, h *harness.Host, path string) harness.V2Reply {
	query, err := url.ParseQuery(r.Query)
	harness.Must(t, err)
	key, value := path, "value="+url.QueryEscape(cmp.Or(query.Get("prevValue"), "old"))
	if query.Get("recursive") == "true" {
		key = strings.TrimSuffix(path, "/") + "/child"
	}
	if r.Status == http.StatusOK && r.Result != "create" {
		h.V2("PUT", key, value)
	}
	next := fmt.Sprint("waitIndex=", h.V2("GET", "/", "").Index+1)
	isWatch, timed := query.Has("wait"), "ttl=30&"+value
	target := path + "?" + strings.Replace(r.Query, "waitIndex=N", next, 1)
	finish, err := h.BeginV2(t.Context(), r.Method, target, r.Example.Form)
	harness.Must(t, err)
	switch {
	case !isWatch:
	case r.Result == "expire":
		h.V2("PUT", key, "refresh=true&ttl=0")
	case r.Result == "create":
		h.V2("PUT", key+"?prevExist=false", timed)
	case r.Result == "compareAndSwap":
		h.V2("PUT", key+"?prevValue=old", timed)
	default:
		h.V2("PUT", key, timed)
	}
	reply, err := finish()
	harness.Must(t, err)
	return reply
}

var jsonField = regexp.MustCompile(`[{,]"\w+":`)

func (r contivRequest) check(t *testing.T, path string, reply harness.V2Reply) {
	result := reply.Action
	if reply.ErrorCode != 0 {
		result = fmt.Sprint(reply.ErrorCode)
	}
	if reply.Status != r.Status || result != fmt.Sprint(r.Result) {
		t.Errorf("%s %s?%s: want %d %v, got %s", r.Method, path, r.Query, r.Status, r.Result, reply)
	}
	for _, field := range jsonField.FindAllString(r.Example.Reply, -1) {
		// Whether a key that was there before has a TTL is no part of a request.
		name := field[1:]
		if timing := name == `"ttl":` || name == `"expiration":`; !timing && !strings.Contains(reply.Body, name) {
			t.Errorf("%s %s?%s: etcd's reply has %s, unlike %s", r.Method, path, r.Query, name, reply)
		}
	}
}
