package status

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxConnections = 1024
	maxHeaderBytes = 16 << 10
	readTimeout    = 5 * time.Second
	answerTimeout  = 5 * time.Second
	writeTimeout   = 15 * time.Second
	idleTimeout    = time.Minute
)

// NewServer returns the server of the status port. It answers GET and HEAD
// without a body, on at most 1024 connections, of which a new one ends the idlest. A request has 5 s and 16 KiB to
// arrive, the source 5 s to answer, and the whole reply 15 s. An idle connection
// is closed after a minute.
func NewServer(source Source, log *slog.Logger) *http.Server {
	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	h := handlers{source}
	mux := http.NewServeMux()
	live := h.orStock(func(w http.ResponseWriter, _ *http.Request) { probe(w, source.Live()) })
	ready := h.orStock(func(w http.ResponseWriter, r *http.Request) { probe(w, source.Ready(r.Context())) })
	mux.Handle("/livez", live)
	mux.Handle("/livez/{check}", live)
	mux.Handle("/readyz", ready)
	mux.Handle("/readyz/{check}", ready)
	mux.Handle("/health", h.orStock(h.health))
	mux.HandleFunc("/status", h.status)
	mux.Handle("/metrics", metricsHandler(source, errorLog))
	mux.HandleFunc("/{$}", h.root)
	mux.HandleFunc("/static/{name}", func(w http.ResponseWriter, r *http.Request) { servePageFile(w, r, r.PathValue("name")) })
	return &http.Server{
		Handler:        secure(mux),
		ConnState:      limitConnections(maxConnections),
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		ErrorLog:       errorLog,
	}
}

func secure(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "the status port is read-only: use GET or HEAD", http.StatusMethodNotAllowed)
		case r.ContentLength != 0:
			http.Error(w, "the status port takes no request body", http.StatusRequestEntityTooLarge)
		default:
			ctx, cancel := context.WithTimeout(r.Context(), answerTimeout)
			defer cancel()
			next.ServeHTTP(w, r.WithContext(ctx))
		}
	})
}

// limitConnections makes room for each new connection, so that idle ones cannot keep a probe out.
func limitConnections(limit int) func(net.Conn, http.ConnState) {
	var mu sync.Mutex
	// Each has the connection whose state changed longest ago first.
	var idle, active []net.Conn
	return func(conn net.Conn, state http.ConnState) {
		mu.Lock()
		defer mu.Unlock()
		is := func(other net.Conn) bool { return other == conn }
		idle, active = slices.DeleteFunc(idle, is), slices.DeleteFunc(active, is)
		if state == http.StateNew && len(idle)+len(active) >= limit {
			from := &idle
			if len(idle) == 0 {
				from = &active
			}
			go (*from)[0].Close() // under TLS this writes
			*from = (*from)[1:]
		}
		switch state {
		case http.StateNew, http.StateIdle:
			idle = append(idle, conn)
		case http.StateActive:
			active = append(active, conn)
		}
	}
}

func probe(w http.ResponseWriter, err error) {
	if err != nil {
		http.Error(w, escape(err.Error()), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

type handlers struct{ source Source }

// orStock leaves a probe to etcd if it asks for etcd's single checks, or if the source prefers that.
func (h handlers) orStock(ours http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		namesChecks := r.URL.Path != "/health" && (r.URL.RawQuery != "" || r.PathValue("check") != "")
		if stock, preferred := h.source.Probes(); stock != nil && (preferred || namesChecks) {
			stock.ServeHTTP(w, r)
		} else {
			ours(w, r)
		}
	}
}

// root gives browsers the page, and other clients the terminal's view.
func (h handlers) root(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Vary", "Accept")
	if asksForHTML(r) {
		servePageFile(w, r, "index.html")
		return
	}
	Render(w, h.source.Status(r.Context()), false)
}

func (h handlers) status(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(h.source.Status(r.Context()))
}

// health answers in etcd's shape, where the verdict is a string.
func (h handlers) health(w http.ResponseWriter, r *http.Request) {
	reply := struct {
		Health string `json:"health"`
		Reason string `json:"reason"`
	}{Health: "true"}
	w.Header().Set("Content-Type", "application/json")
	if err := h.checkHealth(r); err != nil {
		reply.Health, reply.Reason = "false", err.Error()
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	body, _ := json.Marshal(reply) // two strings always encode
	_, _ = w.Write(body)
}

func (h handlers) checkHealth(r *http.Request) error {
	query := r.URL.Query()
	if query.Get("serializable") == "true" {
		// Manifests use this as a liveness probe that must pass without quorum.
		return h.source.Live()
	}
	err := h.source.Health(r.Context())
	if err != nil && onlyExcludedAlarms(err, query["exclude"]) {
		return h.source.Ready(r.Context())
	}
	return err
}

func onlyExcludedAlarms(err error, excluded []string) bool {
	found := false
	for _, alarm := range []string{"NOSPACE", "CORRUPT"} {
		if !strings.Contains(err.Error(), alarm) {
			continue
		}
		if !slices.ContainsFunc(excluded, func(e string) bool { return strings.EqualFold(e, alarm) }) {
			return false
		}
		found = true
	}
	return found
}
