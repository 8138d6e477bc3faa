package harness

import (
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
)

// Relayed returns another address for a host, for admin commands alone. Their
// requests pass freely until one has uploaded a snapshot. Each after that goes
// to afterUpload, with the handler that would pass it on.
func (h *Host) Relayed(afterUpload func(w http.ResponseWriter, r *http.Request, pass http.Handler)) *Host {
	h.t.Helper()
	target, err := url.Parse(h.PeerURL())
	Must(h.t, err)
	pass := httputil.NewSingleHostReverseProxy(target)
	pass.Transport = &http.Transport{DisableKeepAlives: true}
	pass.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }

	relayed := (&Host{Name: "the relay to " + h.Name, IP: h.IP, t: h.t, cluster: h.cluster}).Move()
	listener, err := net.Listen("tcp", relayed.Address())
	Must(h.t, err)
	var uploaded atomic.Bool
	server := &http.Server{ReadHeaderTimeout: Patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if uploaded.Load() {
			afterUpload(w, r, pass)
			return
		}
		if strings.Contains(r.URL.Path, "upload") {
			uploaded.Store(true)
		}
		pass.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }()
	h.t.Cleanup(func() { _ = server.Close() })
	return relayed
}
