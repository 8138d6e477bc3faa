package v2api

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

func TestStoredFormat(t *testing.T) {
	stored := &mvccpb.KeyValue{Key: []byte(nodeKey("/a")), ModRevision: 7, Value: []byte(`f{"v":1,"action":"update","base":100,"created":103}` + "\ntwo\nlines")}
	r, err := decodeRecord(stored)
	if err != nil || r.value != "two\nlines" || r.dir || r.Created != 103 || r.Modified != 107 {
		t.Errorf("version 1 reads as %+v, %v", r, err)
	}
	stored.Value = []byte("f{\"v\":2}\n")
	if _, err := decodeRecord(stored); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("version 2 gives %v", err)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte("d{\"v\":1,\"expires\":\"2030-01-01T00:00:00Z\"}\n"))
	f.Fuzz(func(t *testing.T, value []byte) {
		r, err := decodeRecord(&mvccpb.KeyValue{Value: value, ModRevision: 1})
		if err != nil {
			return
		}
		again, err := decodeRecord(&mvccpb.KeyValue{Value: []byte(r.encode()), ModRevision: 1})
		if err != nil || again.value != r.value || again.Created != r.Created || !again.Expires.Equal(r.Expires) {
			t.Fatalf("%+v came back as %+v, %v", r, again, err)
		}
	})
}

// Whatever is asked, a write stays under the prefix and within one transaction.
func FuzzRequest(f *testing.F) {
	f.Add("/a/../b//c", "prevExist=false&ttl=99999999999999999&value=x", uint8(0))
	f.Add("/", "dir=true", uint8(1))
	f.Fuzz(func(t *testing.T, path, query string, method uint8) {
		from := &http.Request{
			Method: []string{http.MethodPut, http.MethodPost, http.MethodDelete}[method%3],
			URL:    &url.URL{Path: keysPath + path, RawQuery: query}, Body: http.NoBody,
		}
		r, fault := parseRequest(from, time.Now())
		if fault != nil {
			return
		}
		w, refusal := newTree().decide(r)
		if refusal != nil {
			return
		}
		for _, op := range w.ops {
			if _, err := decodeRecord(&mvccpb.KeyValue{Value: op.ValueBytes()}); err != nil || !isBelow(string(op.KeyBytes()), nodesPrefix) || len(w.ops) > 128 {
				t.Fatalf("%d operations, one on %q: %v", len(w.ops), op.KeyBytes(), err)
			}
		}
	})
}
