package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// accept passes on only a well-formed request that is meant for this cluster.
func accept[T any](s *Server, handle func(http.ResponseWriter, *http.Request, T)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, err := decode[T](r.Body)
		switch {
		case errors.Is(err, errTooLarge):
			http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		case s.admit(w, r):
			handle(w, r, request)
		}
	}
}

// admit refuses a request that is meant for another cluster.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) bool {
	cluster, _ := url.QueryUnescape(r.Header.Get(clusterHeader))
	if cluster != s.config.Cluster {
		http.Error(w, fmt.Sprintf("it is in cluster %q, not %.80q; check --cluster", s.config.Cluster, cluster), http.StatusConflict)
	}
	return cluster == s.config.Cluster
}

func answer[T, U any](s *Server, handle func(context.Context, T) (U, error)) http.HandlerFunc {
	return accept(s, func(w http.ResponseWriter, r *http.Request, request T) {
		// The request has been read, and each handler bounds its own work.
		control := http.NewResponseController(w)
		_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{})
		message, err := handle(r.Context(), request)
		reply(stallWriter{w}, message, err)
	})
}

func reply[T any](w http.ResponseWriter, message T, refusal error) {
	if refusal != nil {
		refuse(w, refusal)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(message) // the caller has gone
}

func refuse(w http.ResponseWriter, why error) {
	code := http.StatusConflict
	if refusal, ok := errors.AsType[*Refusal](why); ok {
		code = refusal.Code
	}
	http.Error(w, why.Error(), code)
}

// stallWriter gives each write, rather than the whole reply, a deadline.
type stallWriter struct{ http.ResponseWriter }

func (w stallWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}

// stallReader gives each read, rather than the whole request, a deadline.
type stallReader struct {
	io.Reader
	control *http.ResponseController
}

func (r stallReader) Read(p []byte) (int, error) {
	if err := r.control.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
