package v2import

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const (
	sample = `{"action": "get", "node": {"dir": true, "nodes": [
  {"key": "/a", "dir": true, "nodes": [
    {"key": "/a/lock", "value": "é\r\n", "expiration": "2017-01-01T00:00:00Z", "ttl": 30, "modifiedIndex": 9, "createdIndex": 7}]}]}}
`
	headers = "HTTP/1.1 200 OK\r\nx-etcd-index: 42\r\nTransfer-Encoding: chunked\r\n\r\n"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestSavedReplyAsPeopleKeepIt(t *testing.T) {
	want, err := ReadSaved(strings.NewReader(sample), now)
	if err != nil {
		t.Fatal(err)
	}
	if lock := want.Root.Nodes[0].Nodes[0]; *lock.Value != "é\r\n" || !lock.Expiration.Equal(now.Add(30*time.Second)) || want.LooksShallow() {
		t.Fatalf("read %+v", lock)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for text, index := range map[string]uint64{
		"\ufeff" + sample: 0, strings.ReplaceAll(sample, "\n", "\r\n"): 0, wide: 0,
		headers + sample: 42, "\ufeff\n" + strings.ReplaceAll(headers, "\r", "") + sample: 42,
		"HTTP/1.1 200 Connection established\r\n\r\n" + headers + sample: 42,
	} {
		want.Index = index
		if got, err := ReadSaved(strings.NewReader(text), now); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func TestBadSavedReplies(t *testing.T) {
	reply := func(node string) string { return `{"action":"get","node":` + node + `}` }
	for _, c := range [][2]string{
		{"", "not a reply"},
		{"404 page not found", "not a reply"},
		{sample[:100], "at byte 100"},
		{sample + sample, "after top-level value"},
		{`{"action":"set","node":{"key":"/a","value":""}}`, "not a reply"},
		{`{"errorCode":100,"message":"Key not found","cause":"/a"}`, "Key not found"},
		{"HTTP/1.1 200 OK\r\nnonsense", "headers are damaged"},
		{strings.Replace(headers, "42", "-1", 1) + sample, "not a number"},
		{reply(`{"dir":true,"nodes":[null]}`), "null node"},
		{reply(`{"key":"/a"}`), "no value"},
		{reply(`{"key":"/a","dir":true,"nodes":[{"key":"/a/../b","value":""}]}`), "out of place"},
		{reply(`{"key":"/a","value":"","modifiedIndex":18446744073709551615}`), "2^62"},
		{reply(`{"key":"` + strings.Repeat("/a", 65) + `","value":""}`), "64 levels"},
		{reply(`{"key":"/a","value":"` + strings.Repeat("v", 1<<20+1) + `"}`), "larger than"},
	} {
		if _, err := ReadSaved(strings.NewReader(c[0]), now); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.80q gives %v, want %q", c[0], err, c[1])
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessInputMeetsTheLimit(t *testing.T) {
	if _, err := ReadSaved(endless{}, now); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Fatal(err)
	}
}

func FuzzReadSaved(f *testing.F) {
	f.Add(sample)
	f.Add("\ufeff" + headers + sample)
	f.Fuzz(func(t *testing.T, text string) {
		tree, err := ReadSaved(strings.NewReader(text), now)
		if err != nil {
			return
		}
		if root := tree.Root; root.TTL > 0 && !root.Expiration.After(now) || tree.LooksShallow() && !root.Dir {
			t.Fatalf("%q gives %+v", text, root)
		}
	})
}
