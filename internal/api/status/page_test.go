package status

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
)

func browse(target, accept string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	request.Header.Set("Accept", accept)
	NewServer(source{}, slog.New(slog.DiscardHandler)).Handler.ServeHTTP(reply, request)
	return reply
}

func TestOnlyClientsThatAskForHTMLGetThePage(t *testing.T) {
	for accept, want := range map[string]string{
		"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8": "text/html",

		"text/plain, TEXT/HTML; q=0.5": "text/html",
		"text/html;q=0, */*":           "text/plain",
		"*/*":                          "text/plain",
		";;,=":                         "text/plain",
		"":                             "text/plain",
	} {
		reply := browse("/", accept)
		if !strings.HasPrefix(reply.Header().Get("Content-Type"), want) || reply.Header().Get("Vary") != "Accept" {
			t.Errorf("%q: got %v, want %s", accept, reply.Header(), want)
		}
		if isPage := strings.HasPrefix(reply.Body.String(), "<!doctype html>"); isPage != (want == "text/html") {
			t.Errorf("%q: got %.40q", accept, reply.Body)
		}
	}
}

func TestEachFileOfThePageHasATypeAndThePolicy(t *testing.T) {
	files, err := static.ReadDir("static")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		reply := browse(path.Join("/static", file.Name()), "*/*")
		if header := reply.Header(); reply.Code != http.StatusOK || header.Get("Content-Type") == "" || header.Get("Content-Security-Policy") != pagePolicy {
			t.Errorf("%s: got %d and %v", file.Name(), reply.Code, header)
		}
	}
}

func TestOtherFilesAreNotFound(t *testing.T) {
	for _, target := range []string{"/static/", "/static/missing.js", "/static/..%2Fpage.go", "/static/%2E", "/page.js"} {
		if reply := browse(target, "text/html"); reply.Code != http.StatusNotFound {
			t.Errorf("%s: got %d", target, reply.Code)
		}
	}
}
