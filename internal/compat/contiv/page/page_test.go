package page

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func request(method, path string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	Handler().ServeHTTP(reply, httptest.NewRequest(method, path, nil))
	return reply
}

func TestThePageAndAllThatItLinksAreServedUnderThePolicy(t *testing.T) {
	paths, text := []string{"/"}, request(http.MethodGet, "/").Body.String()+request(http.MethodGet, "/page.js").Body.String()
	for _, link := range regexp.MustCompile(`(?:src="|href="|from "\./)(.*?)"`).FindAllStringSubmatch(text, -1) {
		paths = append(paths, "/"+link[1])
	}
	if len(paths) != len(files) {
		t.Errorf("the page uses %q, but %d files are served", paths, len(files))
	}
	for _, path := range paths {
		reply := request(http.MethodGet, path)
		if reply.Code != http.StatusOK || reply.Body.Len() == 0 || !strings.HasPrefix(reply.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s gave %d, %d bytes and %v", path, reply.Code, reply.Body.Len(), reply.Header())
		}
	}
}

func TestIndexRedirectsToTheRoot(t *testing.T) {
	if reply := request(http.MethodGet, "/index.html"); reply.Code != http.StatusMovedPermanently || reply.Header().Get("Location") != "./" {
		t.Errorf("got %d and %v", reply.Code, reply.Header())
	}
}

func TestAnythingElseIsNotFound(t *testing.T) {
	for _, line := range []string{"POST /", "DELETE /index.html", "GET /static/", "GET /static/page.js", "GET /../page.go", "GET /api/v1/auth_proxy/login"} {
		method, path, _ := strings.Cut(line, " ")
		if reply := request(method, path); reply.Code != http.StatusNotFound || reply.Body.String() != "404 page not found\n" {
			t.Errorf("%s gave %d %q", line, reply.Code, reply.Body)
		}
	}
}
