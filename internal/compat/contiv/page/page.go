// Package page is the web page that the proxy serves when it has no Contiv UI:
// login, users, grants and directory settings. The page holds no rights of its
// own; it calls the proxy's API like any other client.
package page

import (
	"embed"
	"net/http"
)

//go:embed static
var static embed.FS

// policy confines the page to its own files and the proxy's API. Trusted Types
// make the browser refuse to parse any string as markup, and form-action keeps a
// password out of the address bar should the script not load.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Content types are spelled out, since the host's MIME table may be wrong about them.
var files = map[string]struct{ name, contentType string }{
	"/":             {"index.html", "text/html; charset=utf-8"},
	"/page.js":      {"page.js", "text/javascript; charset=utf-8"},
	"/actions.js":   {"actions.js", "text/javascript; charset=utf-8"},
	"/api.js":       {"api.js", "text/javascript; charset=utf-8"},
	"/directory.js": {"directory.js", "text/javascript; charset=utf-8"},
	"/page.css":     {"page.css", "text/css; charset=utf-8"},
	"/icon.svg":     {"icon.svg", "image/svg+xml"},
}

// Handler serves the page at the root. Any other path or method gets 404.
func Handler() http.Handler {
	return http.HandlerFunc(serve)
}

func serve(w http.ResponseWriter, r *http.Request) {
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	if reads && r.URL.Path == "/index.html" {
		w.Header().Set("Location", "./")
		w.WriteHeader(http.StatusMovedPermanently)
		return
	}
	file, found := files[r.URL.Path]
	if !reads || !found {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", file.contentType)
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	http.ServeFileFS(w, r, static, "static/"+file.name)
}
