package status

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"
)

type source struct {
	status              Status
	live, ready, health error
}

func (s source) Status(context.Context) Status { return s.status }
func (source) Probes() (http.Handler, bool)    { return nil, false }
func (s source) Live() error                   { return s.live }
func (s source) Ready(context.Context) error   { return s.ready }
func (s source) Health(context.Context) error  { return s.health }

func serve(t *testing.T, s source) string {
	server := httptest.NewUnstartedServer(nil)
	server.Config = NewServer(s, slog.New(slog.DiscardHandler))
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func ask(t *testing.T, method, url, body string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(reply)
}

func TestProbes(t *testing.T) {
	noLeader := errors.New("no leader")
	var (
		well    = source{}
		stuck   = source{live: errors.New("loop stuck")}
		alone   = source{ready: noLeader, health: noLeader}
		full    = source{health: errors.New("ALARM NOSPACE")}
		corrupt = source{health: errors.New("ALARM NOSPACE, CORRUPT")}
	)
	const healthy = `{"health":"true","reason":""}`
	for _, c := range []struct {
		source source
		path   string
		code   int
		body   string
	}{
		{well, "/readyz?verbose", 200, "ok\n"},
		{well, "/health", 200, healthy},
		{stuck, "/livez", 503, "loop stuck\n"},
		{stuck, "/health?serializable=true", 503, `{"health":"false","reason":"loop stuck"}`},
		{alone, "/livez", 200, "ok\n"},
		{alone, "/readyz", 503, "no leader\n"},
		{alone, "/health?exclude=NOSPACE&serializable=true", 200, healthy},
		{alone, "/health?exclude=NOSPACE&serializable=false", 503, `{"health":"false","reason":"no leader"}`},
		{full, "/health", 503, `{"health":"false","reason":"ALARM NOSPACE"}`},
		{full, "/health?exclude=NOSPACE", 200, healthy},
		{source{health: full.health, ready: noLeader}, "/health?exclude=NOSPACE", 503, `{"health":"false","reason":"no leader"}`},
		{corrupt, "/health?exclude=NOSPACE", 503, `{"health":"false","reason":"ALARM NOSPACE, CORRUPT"}`},
		{corrupt, "/health?exclude=NOSPACE&exclude=CORRUPT", 200, healthy},
		{source{status: outage}, "/", 200, outageText},
	} {
		if code, body := ask(t, "GET", serve(t, c.source)+c.path, ""); code != c.code || body != c.body {
			t.Errorf("%s: got %d %q, want %d %q", c.path, code, body, c.code, c.body)
		}
	}
}

func TestRequestLimits(t *testing.T) {
	url := serve(t, source{})
	for _, c := range []struct {
		method, path, body string
		code               int
	}{
		{"HEAD", "/status", "", 200},
		{"POST", "/status", "", 405},
		{"GET", "/status", "body", 413},
		{"GET", "/debug/pprof/", "", 404},
		{"GET", "/status?" + strings.Repeat("x", 2*maxHeaderBytes), "", 431},
	} {
		if code, _ := ask(t, c.method, url+c.path, c.body); code != c.code {
			t.Errorf("%s %.20s: got %d, want %d", c.method, c.path, code, c.code)
		}
	}
}

func TestANewConnectionEndsTheIdlest(t *testing.T) {
	track := limitConnections(3)
	open := func() (near, far net.Conn) {
		near, far = net.Pipe()
		track(near, http.StateNew)
		return near, far
	}
	busy, _ := open()
	track(busy, http.StateActive)
	_, idlest := open()
	idle, _ := open()
	open()
	if _, err := idlest.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the idlest gave %v", err)
	}
	if err := errors.Join(busy.SetDeadline(time.Time{}), idle.SetDeadline(time.Time{})); err != nil {
		t.Errorf("another was closed: %v", err)
	}
}

func TestMetrics(t *testing.T) {
	_, body := ask(t, "GET", serve(t, source{status: outage})+"/metrics", "")
	for _, want := range []string{
		`autoetcd_state{state="degraded"} 1`, `autoetcd_state{state="healthy"} 0`, "autoetcd_generation 2",
		"autoetcd_voters 3", "autoetcd_healthy_voters 2", "autoetcd_can_lose 0", "# TYPE go_goroutines gauge",
	} {
		if !strings.Contains(body, want+"\n") {
			t.Errorf("no line %s", want)
		}
	}
}

func TestDocumentShape(t *testing.T) {
	got, err := json.Marshal(Status{Members: []Member{{}}})
	const want = `{"version":1,"cluster":"","cluster_id":"","lineage":"","generation":0,"name":"","address":"",` +
		`"state":"","reason":"","next":"","can_lose":0,"needed_for_quorum":false,"warnings":[],"backup":null,"members":[{"name":"","address":"",` +
		`"id":"","role":"","healthy":false,"note":"","client_urls":[],"db_bytes":0,"db_in_use_bytes":0,"quota_bytes":0,` +
		`"version":"","revision":0,"lag":null}],"set_aside":[],"decisions":[],"certificates":[],"time":"0001-01-01T00:00:00Z"}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestFetch(t *testing.T) {
	url := serve(t, source{status: outage})
	for _, suffix := range []string{"", "/", "/status"} {
		if got, err := Fetch(t.Context(), url+suffix); err != nil || !reflect.DeepEqual(got, outage) {
			t.Errorf("%q: got %+v, %v", suffix, got, err)
		}
	}
	if _, err := Fetch(t.Context(), url+"/elsewhere"); !errors.Is(err, errNotStatus) {
		t.Errorf("a wrong path: %v", err)
	}
	for document, want := range map[string]string{
		"<html>":                           "not an autoetcd status port",
		`{"health":"true"}`:                "not an autoetcd status port",
		`{"state":{},"version":2}`:         "newer autoetcd (format 2)",
		strings.Repeat(" ", maxDocument+1): "larger than 4 MiB",
	} {
		if _, err := decode(strings.NewReader(document)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %s", document, err, want)
		}
	}
}

func FuzzDecodeAndRender(f *testing.F) {
	seed, _ := json.Marshal(outage)
	f.Add(seed)
	f.Add(bytes.ReplaceAll(seed, []byte(`:"`), []byte(`:"\u001b[2J\r\u009b\u202e`)))
	f.Fuzz(func(t *testing.T, document []byte) {
		s, err := decode(bytes.NewReader(document))
		if err != nil {
			return
		}
		if text := render(s, false); strings.ContainsAny(text, "\x00\a\b\t\r\x1b\x7f\u009b\u202e") {
			t.Errorf("a control character got through: %q", text)
		}
	})
}
