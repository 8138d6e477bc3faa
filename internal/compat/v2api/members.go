package v2api

import (
	"net/http"
	"slices"
	"strings"
)

// Member is one entry of /v2/members.
type Member struct {
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	PeerURLs   []string `json:"peerURLs"`
	ClientURLs []string `json:"clientURLs"`
	Leader     bool     `json:"-"`
}

func (s *Server) serveMembers(w http.ResponseWriter, r *http.Request) {
	if !allow(w, r, http.MethodGet, http.MethodHead) {
		return
	}
	type message struct {
		Message string `json:"message"`
	}
	members := s.cluster.Members()
	leader := slices.IndexFunc(members, func(m Member) bool { return m.Leader })
	w.Header().Set("Content-Type", "application/json")
	switch which := strings.Trim(strings.TrimPrefix(r.URL.Path, "/v2/members"), "/"); {
	case which == "":
		writeJSON(w, map[string][]Member{"members": members})
	case which != "leader":
		w.WriteHeader(http.StatusNotFound)
		writeJSON(w, message{"Not found"})
	case leader < 0:
		w.WriteHeader(http.StatusServiceUnavailable)
		writeJSON(w, message{"During election"})
	default:
		writeJSON(w, members[leader])
	}
}

func (s *Server) serveMachines(w http.ResponseWriter, r *http.Request) {
	if !allow(w, r, http.MethodGet, http.MethodHead) {
		return
	}
	var urls []string
	for _, m := range s.cluster.Members() {
		urls = append(urls, m.ClientURLs...)
	}
	slices.Sort(urls)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = w.Write([]byte(strings.Join(urls, ", "))) // the client has gone
}
