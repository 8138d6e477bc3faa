//go:build system && linux

package system

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

// exchange is a request to Contiv's own proxy, and all that followed from it.
type exchange struct {
	Name, Target, Method, Path string
	User                       string            `json:"as_user"`
	Header                     map[string]string `json:"request_headers"`
	Body                       string            `json:"request_body"`

	Status      int
	ReplyHeader map[string]string `json:"response_headers"`
	Reply       string            `json:"response_body"`
	TokenHeader map[string]any    `json:"token_header"`
	Claims      map[string]any    `json:"token_claims"`
	Upstream    []netmasterCall
	LDAP        []directoryCall
}

// replay is a proxy on a fresh store, between the recording's clients and its servers.
type replay struct {
	t         *testing.T
	recording []exchange
	proxy     *harness.Proxy
	netmaster *recordedNetmaster
	directory *recordedDirectory
	// tokens has each user's latest.
	tokens map[string]string
	// uuids maps those of the recording to those of this run.
	uuids map[string]string
}

func TestProxyReplaysContivsExchanges(t *testing.T) {
	t.Parallel()
	store := harness.StartCluster(t, 1, "--enable-v2").Hosts[0]
	r := &replay{t: t, directory: startRecordedDirectory(t), tokens: map[string]string{}, uuids: map[string]string{}}
	harness.Must(t, json.Unmarshal([]byte(contivRecording(t, "exchanges.json", r.directory)), &r.recording))
	r.netmaster = startRecordedNetmaster(t, r.recorded("health").Upstream[0])

	ui := t.TempDir()
	harness.WriteFile(t, filepath.Join(ui, "index.html"), r.recorded("ui root").Reply)
	harness.Must(t, os.Mkdir(filepath.Join(ui, "assets"), 0o700))
	r.proxy = harness.NewProxy(t, store)
	r.proxy.NewRSAKey()
	r.proxy.Netmaster, r.proxy.AdminPassword = r.netmaster.Listener.Addr().String(), "admin"
	r.proxy.Flags = []string{"--ui-dir=" + ui}
	r.proxy.Start()

	sent, unused := 0, maps.Clone(deliberateDifferences)
	for i, e := range r.recording {
		if e.Target != "proxy" {
			continue
		}
		switch e.Name {
		case "health, netmaster down":
			r.netmaster.Close()
		case "login, store down":
			store.Kill()
		}
		r.run(fmt.Sprintf("exchange %d (%s)", i+1, e.Name), r.withAPIHeaders(e))
		delete(unused, e.Name)
		sent++
	}
	if t.Logf("%d exchanges, of which %d differ on purpose", sent, len(deliberateDifferences)); len(unused) > 0 {
		t.Errorf("no exchange is named %q", slices.Collect(maps.Keys(unused)))
	}
}

var recordedServer = regexp.MustCompile(`\\"server\\": ?\\"([^\\]*)`)

// contivRecording reads a recorded file, with the directory that it names replaced by ours.
func contivRecording(t *testing.T, name string, directory *recordedDirectory) string {
	t.Helper()
	text, err := os.ReadFile(harness.Shared(t, "contiv", name))
	harness.Must(t, err)
	for _, match := range recordedServer.FindAllStringSubmatch(string(text), -1) {
		if server := match[1]; server != "127.0.0.1" && server != "localhost" {
			t.Fatalf("%s names the directory %q, which is not on loopback", name, server)
		}
	}
	return strings.ReplaceAll(string(text), `\"port\":24389`, fmt.Sprintf(`\"port\":%d`, directory.port))
}

func (r *replay) recorded(name string) exchange {
	i := slices.IndexFunc(r.recording, func(e exchange) bool { return e.Name == name })
	if i < 0 {
		r.t.Fatalf("no exchange is named %q", name)
	}
	return r.recording[i]
}

func (r *replay) run(label string, recorded exchange) {
	want, difference := recorded, deliberateDifferences[recorded.Name]
	if difference.instead != nil {
		label += fmt.Sprintf(", as changed for defect %d", difference.defect)
		difference.instead(r, &want)
	}
	got := r.send(want)
	for _, mismatch := range r.compare(want, got) {
		r.t.Errorf("%s: %s", label, mismatch)
	}
	if difference.instead != nil && len(r.compare(recorded, got)) == 0 {
		r.t.Errorf("%s: it matches the recording, so take it off the list", label)
	}
	if difference.rejoin != nil {
		difference.rejoin(r)
	}
}

// outcome is what one request led to in this run.
type outcome struct {
	harness.ProxyReply
	token    string
	upstream []netmasterCall
	ldap     []directoryCall
}

func (r *replay) send(e exchange) (got outcome) {
	header := http.Header{}
	if e.User != "" {
		header.Set("X-Auth-Token", r.tokens[e.User])
	}
	for name, value := range e.Header {
		header.Set(name, value)
	}
	r.netmaster.play(e.Upstream)
	r.directory.take()
	var err error
	got.ProxyReply, err = r.proxy.Send(header, e.Method, r.translate(e.Path), e.Body)
	harness.Must(r.t, err)
	got.upstream, got.ldap = r.netmaster.play(nil), r.directory.take()

	var login struct{ Username, Token string }
	if json.Unmarshal([]byte(got.Body), &login) == nil && login.Token != "" {
		harness.Must(r.t, json.Unmarshal([]byte(e.Body), &login))
		r.tokens[login.Username], got.token = login.Token, login.Token
		got.Body = strings.Replace(got.Body, login.Token, "<jwt>", 1)
	}
	r.learnUUIDs(e.Reply, got.Body)
	return got
}

var (
	uuidPattern   = regexp.MustCompile(`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	authorization = regexp.MustCompile(`\{"AuthzUUID":"(` + uuidPattern.String() + `)"([^}]*)\}`)
)

// learnUUIDs pairs authorizations that neither side has shown before and that are otherwise equal.
func (r *replay) learnUUIDs(recorded, got string) {
	for _, theirs := range authorization.FindAllStringSubmatch(recorded, -1) {
		for _, ours := range authorization.FindAllStringSubmatch(got, -1) {
			if r.uuids[theirs[1]] == "" && theirs[2] == ours[2] && !slices.Contains(slices.Collect(maps.Values(r.uuids)), ours[1]) {
				r.uuids[theirs[1]] = ours[1]
			}
		}
	}
}

func (r *replay) translate(text string) string {
	return uuidPattern.ReplaceAllStringFunc(text, func(recorded string) string {
		if ours, ok := r.uuids[recorded]; ok {
			return ours
		}
		return recorded
	})
}

func (r *replay) compare(want exchange, got outcome) (mismatches []string) {
	same := func(what string, want, got any) {
		if !reflect.DeepEqual(want, got) {
			mismatches = append(mismatches, fmt.Sprintf("%s:\nwant %+v\n got %+v", what, want, got))
		}
	}
	same("status", want.Status, got.Status)
	same("body", canonicalBody(r.translate(want.Reply)), canonicalBody(got.Body))
	for name, value := range want.ReplyHeader {
		same(name, value, got.Header.Get(name))
	}
	same("directory calls", want.LDAP, got.ldap)

	// The read before a request is the proxy's own affair. All else must arrive once, unchanged.
	scripted := func(call netmasterCall) bool {
		return slices.ContainsFunc(want.Upstream, func(c netmasterCall) bool { return c.Method == call.Method && c.Path == call.Path })
	}
	var wantWrites, gotWrites []string
	for _, call := range want.Upstream {
		if call.Method != http.MethodGet {
			wantWrites = append(wantWrites, call.Method+" "+call.Path+" "+want.Body)
		}
	}
	for _, call := range got.upstream {
		same("the recording has "+call.Method+" "+call.Path, true, scripted(call))
		if call.Method != http.MethodGet {
			gotWrites = append(gotWrites, call.Method+" "+call.Path+" "+call.body)
		}
	}
	same("netmaster's writes", wantWrites, gotWrites)

	if want.Claims != nil && got.token != "" {
		same("token header", want.TokenHeader, tokenPart(r.t, got.token, 0))
		claims := tokenPart(r.t, got.token, 1)
		expiry, _ := claims["exp"].(float64)
		same("token lifetime", 10*time.Hour, time.Until(time.Unix(int64(expiry), 0)).Round(10*time.Minute))
		claims["exp"] = want.Claims["exp"]
		delete(claims, "sid") // Defect 6: it ties a token to one password of one user.
		same("claims", want.Claims, claims)
	}
	return mismatches
}

// unspecified matches the texts that come from Go's library.
var unspecified = regexp.MustCompile(`(from request body: |duplicate request: |connect to netmaster: |store is unavailable: )(?:[^"\\]|\\.)+`)

// canonicalBody leaves every byte as it is, but for the order of a list and what is unspecified.
func canonicalBody(body string) string {
	var list []json.RawMessage
	if json.Unmarshal([]byte(body), &list) != nil || len(list) == 0 {
		return unspecified.ReplaceAllString(body, "$1…")
	}
	var elements []string
	for _, element := range list {
		elements = append(elements, string(element))
	}
	slices.Sort(elements)
	return "[" + strings.Join(elements, ",") + body[strings.LastIndex(body, "]"):]
}

func tokenPart(t *testing.T, token string, i int) (fields map[string]any) {
	t.Helper()
	text, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[i])
	harness.Must(t, err)
	harness.Must(t, json.Unmarshal(text, &fields))
	return fields
}
