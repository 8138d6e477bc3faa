//go:build system && linux

package system

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

var v2Seed = flag.Uint64("v2-seed", 1, "the seed of the requests that are compared with etcd 3.4")

// Every request goes to etcd 3.4 and to a cluster of ours, and the replies must
// be the same once each index is replaced by the number of its event.
func TestV2AgreesWithEtcd34(t *testing.T) {
	t.Parallel()
	const rounds, requestsPerRound = 18, 200
	c := harness.StartCluster(t, 3, "--enable-v2")
	d := &v2Comparison{t: t, random: rand.New(rand.NewPCG(*v2Seed, 0)), seen: map[string]int{}}
	d.theirs.host = startOldCluster(t, "3.4", 1).Hosts[0]
	d.ours.host = c.Hosts[0]
	d.send(v2Call{method: http.MethodPut, path: "/first"})

	for round := range rounds {
		d.ours.host = c.Hosts[round%len(c.Hosts)]
		d.send(v2Call{method: http.MethodGet, path: "/", query: "quorum=true&recursive=true&sorted=true"})
		for i := range requestsPerRound {
			switch {
			case i == requestsPerRound/2:
				d.expireSomething()
			case d.random.IntN(8) == 0:
				d.watch(d.randomWatch())
			case d.random.IntN(10) == 0:
				d.putAndCompare()
			default:
				d.send(d.randomCall())
			}
		}
		d.finishWatches()
	}

	t.Logf("compared: %v", d.seen)
	for _, outcome := range strings.Fields(`get set create update compareAndSwap delete compareAndDelete watch:set watch:create
		watch:update watch:delete watch:expire 100 101 102 104 105 107 108 201 202 203 209 211 212`) {
		if d.seen[outcome] == 0 {
			t.Errorf("no request led to %s", outcome)
		}
	}
}

// v2Call is a request, in which #N stands for the index of event N.
type v2Call struct{ method, path, query, form string }

// v2Side is a server, and the indexes that it has given to events.
type v2Side struct {
	host    *harness.Host
	indexes []uint64
}

var (
	eventNumber = regexp.MustCompile(`#\d+`)
	// Values are letters, so a number in a text is an index: in a failed comparison, or an in-order key.
	indexInText = regexp.MustCompile(`\b\d+\b`)
)

func (s *v2Side) begin(t *testing.T, call v2Call) func() harness.V2Reply {
	query := eventNumber.ReplaceAllStringFunc(call.query, func(text string) string {
		n, _ := strconv.Atoi(text[1:])
		last := len(s.indexes) - 1
		return fmt.Sprint(s.indexes[min(n, last)] + uint64(max(0, n-last)))
	})
	finish, err := s.host.BeginV2(t.Context(), call.method, call.path+"?"+query, call.form)
	harness.Must(t, err)
	return func() harness.V2Reply {
		reply, err := finish()
		harness.Must(t, err)
		return reply
	}
}

func (s *v2Side) number(index uint64) string {
	if n, found := slices.BinarySearch(s.indexes, index); found {
		return fmt.Sprint("#", n)
	}
	return fmt.Sprint(index)
}

func (s *v2Side) describe(reply harness.V2Reply) string {
	var body any
	_ = json.Unmarshal([]byte(reply.Body), &body) // it has been parsed before, or is empty
	text, _ := json.Marshal(s.normalize("", body))
	var headers []string
	for _, name := range []string{"X-Etcd-Index", "X-Etcd-Cluster-Id", "X-Raft-Index", "X-Raft-Term"} {
		if reply.Header.Get(name) != "" {
			headers = append(headers, name)
		}
	}
	return fmt.Sprintf("%d at %s %s %s %v", reply.Status, s.number(reply.Index), text, reply.Header.Get("Content-Type"), headers)
}

func (s *v2Side) normalize(field string, value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name := range v {
			v[name] = s.normalize(name, v[name])
		}
	case []any:
		for i := range v {
			v[i] = s.normalize(field, v[i])
		}
	case float64:
		if field == "ttl" {
			return (int(v) + ttlStep/2) / ttlStep
		} else if field != "errorCode" {
			return s.number(uint64(v))
		}
	case string:
		if field == "expiration" {
			return "a time"
		}
		return indexInText.ReplaceAllStringFunc(v, func(digits string) string {
			index, _ := strconv.ParseUint(digits, 10, 64)
			return s.number(index)
		})
	}
	return value
}

type v2Watch struct {
	call         v2Call
	ours, theirs func() harness.V2Reply
}

type v2Comparison struct {
	t            *testing.T
	random       *rand.Rand
	ours, theirs v2Side
	watches      []v2Watch
	// seen counts the replies by action or error code.
	seen          map[string]int
	disagreements int
}

func (d *v2Comparison) send(call v2Call) harness.V2Reply {
	ours, theirs := d.ours.begin(d.t, call)(), d.theirs.begin(d.t, call)()
	changed := func(r harness.V2Reply) bool {
		return r.ErrorCode == 0 && r.Status < 300 && call.method != http.MethodGet && call.method != http.MethodHead
	}
	if changed(ours) != changed(theirs) {
		d.t.Fatalf("%v has changed only one store\n ours: %s\n  3.4: %s", call, ours, theirs)
	}
	if changed(ours) {
		d.noteEvent(ours.Index, theirs.Index)
	}
	d.compare("", call, ours, theirs)
	return ours
}

func (d *v2Comparison) noteEvent(ours, theirs uint64) {
	if n := len(d.ours.indexes); n > 0 && ours <= d.ours.indexes[n-1] {
		d.t.Fatalf("index %d follows %d", ours, d.ours.indexes[n-1])
	}
	d.ours.indexes, d.theirs.indexes = append(d.ours.indexes, ours), append(d.theirs.indexes, theirs)
}

func (d *v2Comparison) compare(kind string, call v2Call, ours, theirs harness.V2Reply) {
	outcome := theirs.Action
	if theirs.ErrorCode != 0 {
		outcome = fmt.Sprint(theirs.ErrorCode)
	}
	d.seen[kind+outcome]++
	if got, want := d.ours.describe(ours), d.theirs.describe(theirs); got != want {
		d.t.Errorf("%v\n ours: %s\n  3.4: %s", call, got, want)
		if d.disagreements++; d.disagreements == 20 {
			d.t.FailNow()
		}
	}
}

func (d *v2Comparison) watch(call v2Call) {
	d.watches = append(d.watches, v2Watch{call, d.ours.begin(d.t, call), d.theirs.begin(d.t, call)})
}

// finishWatches writes each watched key, so that no watcher is left to time out.
func (d *v2Comparison) finishWatches() {
	for _, w := range d.watches {
		path := w.call.path
		if path == "/" {
			path = "/a"
		}
		if d.send(v2Call{method: http.MethodPut, path: path}).ErrorCode != 0 {
			d.send(v2Call{method: http.MethodDelete, path: "/" + strings.Split(path, "/")[1], query: "recursive=true"})
			d.send(v2Call{method: http.MethodPut, path: path})
		}
	}
	for _, w := range d.watches {
		d.compare("watch:", w.call, w.ours(), w.theirs())
	}
	d.watches = nil
}

// expireSomething gives a key or a directory no time to live, and waits for both sides to remove it.
func (d *v2Comparison) expireSomething() {
	path := d.path()
	for d.send(v2Call{method: http.MethodPut, path: path, query: d.oneOf("", "dir=true", "prevExist=true"), form: "ttl=0"}).ErrorCode != 0 {
		path = d.path()
	}
	call := v2Call{method: http.MethodGet, path: path, query: fmt.Sprint("wait=true&waitIndex=#", len(d.ours.indexes))}
	ours, theirs := d.ours.begin(d.t, call)(), d.theirs.begin(d.t, call)()
	d.noteEvent(ours.Node.ModifiedIndex, theirs.Node.ModifiedIndex)
	ours.Index, theirs.Index = 0, 0 // either watch may have begun after the expiry
	d.compare("watch:", call, ours, theirs)
}

// putAndCompare makes comparisons that hold, which they seldom do on a key that is picked blindly.
func (d *v2Comparison) putAndCompare() {
	path := d.path()
	d.send(v2Call{method: http.MethodPut, path: path, form: d.sometimes(2, "ttl", fmt.Sprint(ttlStep)) + "value=x"})
	query := d.sometimes(2, "prevValue", "x", "x", "y") + d.sometimes(2, "prevIndex", d.recentEvent(1), d.recentEvent(3)) + d.sometimes(3, "prevExist", "true")
	d.send(v2Call{d.oneOf(http.MethodPut, http.MethodDelete), path, query, d.oneOf("value=y", "value=", fmt.Sprint("refresh=true&ttl=", ttlStep))})
}

// ttlStep is so long that the time which a test takes can be rounded away.
const ttlStep = 10_000

func (d *v2Comparison) oneOf(choices ...string) string { return choices[d.random.IntN(len(choices))] }

// sometimes returns a field once in so many times.
func (d *v2Comparison) sometimes(times int, name string, values ...string) string {
	if d.random.IntN(times) != 0 {
		return ""
	}
	return name + "=" + d.oneOf(values...) + "&"
}

// path uses no name that begins another, since etcd's history takes /a for a parent of /ab.
func (d *v2Comparison) path() (path string) {
	for range 1 + d.random.IntN(3) {
		path += "/" + d.oneOf("a", "a", "b", "b", "c:d.e@f", "_h")
	}
	return path
}

func (d *v2Comparison) recentEvent(within int) string {
	return fmt.Sprint("#", max(0, len(d.ours.indexes)-1-d.random.IntN(within)))
}

func (d *v2Comparison) randomWatch() v2Call {
	query := "wait=true&" + d.sometimes(2, "waitIndex", "0", d.recentEvent(5), d.recentEvent(300), d.recentEvent(300))
	if d.random.IntN(12) == 0 {
		return v2Call{method: http.MethodGet, path: "/", query: query + "recursive=true"}
	}
	return v2Call{method: http.MethodGet, path: d.path(), query: query + d.sometimes(2, "recursive", "true")}
}

func (d *v2Comparison) randomCall() v2Call {
	call := v2Call{method: d.oneOf("GET", "GET", "GET", "PUT", "PUT", "PUT", "PUT", "PUT", "PUT", "DELETE", "DELETE", "POST", "HEAD"), path: d.path()}
	if d.random.IntN(12) == 0 {
		call.path = d.oneOf("/", "", call.path+"/")
	}
	values := []string{"x", "x", "y", "", "%22%3C%C3%A9%26%0A+"}
	if d.random.IntN(12) == 0 {
		call.query = d.oneOf("ttl=soon", "ttl=-1", "prevIndex=x", "waitIndex=-1", "recursive=yes", "sorted=", "dir=2", "quorum=no",
			"prevExist=maybe", "refresh=x", "stream=x", "wait=x", "noValueOnSuccess=x", "prevValue=", "unknown=1") + "&"
	}
	switch call.method {
	case http.MethodGet, http.MethodHead:
		call.query += "sorted=true&" + d.sometimes(2, "recursive", "true", "false") + d.sometimes(2, "quorum", "true", "false")
	case http.MethodDelete:
		call.query += d.sometimes(4, "recursive", "true") + d.sometimes(3, "dir", "true") +
			d.sometimes(4, "prevValue", values...) + d.sometimes(6, "prevIndex", "0", d.recentEvent(1), d.recentEvent(4))
	default:
		call.query += d.sometimes(5, "dir", "true") + d.sometimes(3, "prevExist", "true", "true", "false") +
			d.sometimes(6, "prevValue", values...) + d.sometimes(8, "prevIndex", "0", d.recentEvent(1), d.recentEvent(4))
		call.form = d.sometimes(2, "ttl", "", fmt.Sprint(ttlStep), fmt.Sprint(2*ttlStep))
		if refresh := d.sometimes(7, "refresh", "true"); refresh != "" {
			call.form += refresh + d.sometimes(8, "value", values...)
		} else {
			call.form += d.sometimes(1, "value", values...)
		}
	}
	call.query += d.sometimes(15, "noValueOnSuccess", "true")
	return call
}
