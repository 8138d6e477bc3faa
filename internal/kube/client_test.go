package kube

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestFaultsAreNamedWithoutPorts(t *testing.T) {
	for want, setUp := range map[string]func(*testing.T){
		"rejects the credentials":    func(t *testing.T) { serve(t, answer(401, "")) },
		`"get" on "secrets" named a`: func(t *testing.T) { serve(t, answer(403, "")) },
		"does not exist":             func(t *testing.T) { serve(t, answer(404, "")) },
		"(Too Many Requests)":        func(t *testing.T) { serve(t, answer(429, "")) },
		"(Bad Gateway)":              func(t *testing.T) { serve(t, answer(502, "<html>")) },
		"is not a Secret":            func(t *testing.T) { serve(t, answer(200, "{}")) },
		"is malformed":               func(t *testing.T) { serve(t, answer(200, `{"kind":"Secret","data":{"k":"!"}}`)) },
		"larger than":                func(t *testing.T) { serve(t, answer(200, strings.Repeat(" ", maxAnswer+1))) },
		"connection refused":         func(t *testing.T) { serve(t, nil).Close() },
		"is not trusted": func(t *testing.T) {
			server := httptest.NewUnstartedServer(nil)
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			server.StartTLS()
			t.Cleanup(server.Close)
			useServer(t, server.URL)
		},
	} {
		t.Run(want, func(t *testing.T) {
			setUp(t)
			_, err := ReadSecret(t.Context(), "ns/a")
			expectError(t, err, "Secret ns/a", want)
			if err != nil && strings.Contains(err.Error(), "127.0.0.1") {
				t.Errorf("the text will change from call to call: %v", err)
			}
		})
	}
}

func TestAnAnswerThatStallsTimesOut(t *testing.T) {
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := ReadSecret(ctx, "ns/a")
	expectError(t, err, "does not answer (timed out)")
}

func TestThereIsNoDefaultServer(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for value, want := range map[string]string{"": "KUBECONFIG is not set", filepath.Join(t.TempDir(), "absent"): "is missing"} {
		t.Setenv("KUBECONFIG", value)
		_, err := connect()
		expectError(t, err, want)
	}
}

func FuzzParseRef(f *testing.F) {
	f.Add("Kube-System / etcd.a")
	f.Add("ns/../x")
	f.Fuzz(func(t *testing.T, text string) {
		if o := secrets.at(text); o.invalid == nil && o.path() != "api/v1/namespaces/"+o.namespace+"/secrets/"+o.name {
			t.Errorf("%q leads to %s", text, o.path())
		}
	})
}
