package kube

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// serve points the package at a stand-in for the API server. The tests in test/system use a
// real one; these are for the faults and races that it will not produce on demand.
func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	useServer(t, server.URL)
	return server
}

func useServer(t *testing.T, url string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", url)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", path)
}

func answer(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

// store holds one object, and accepts only updates of its latest version.
type store struct {
	sync.Mutex
	object map[string]any
	writes int
}

func serveObject(t *testing.T, text string) *store {
	t.Helper()
	s := &store{}
	if err := json.Unmarshal([]byte(text), &s.object); err != nil {
		t.Fatal(err)
	}
	metadata := func(object map[string]any) map[string]any { return object["metadata"].(map[string]any) }
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		s.Lock()
		defer s.Unlock()
		if r.Method == http.MethodPut {
			var sent map[string]any
			if json.NewDecoder(r.Body).Decode(&sent) != nil || metadata(sent)["resourceVersion"] != strconv.Itoa(s.writes) {
				w.WriteHeader(http.StatusConflict)
				return
			}
			s.object = sent
			s.writes++
		}
		metadata(s.object)["resourceVersion"] = strconv.Itoa(s.writes)
		_ = json.NewEncoder(w).Encode(s.object)
	})
	return s
}

func expectError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
}
