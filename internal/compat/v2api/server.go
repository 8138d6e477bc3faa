// Package v2api serves etcd's v2 keys API from a v3 store.
//
// Like etcd's own v2 store, each member holds the whole tree in memory. One v3
// watch feeds it. A write is decided on that tree, and committed as a v3
// transaction that fails if the tree was stale. An index is a v3 revision.
package v2api

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	keysPath = "/v2/keys"

	// requestTimeout bounds everything but the wait of a watch.
	requestTimeout = 7 * time.Second
	// transferTimeout bounds the reading of a body, and the writing of a reply.
	transferTimeout = 30 * time.Second
)

// Client is the part of a v3 client that is used.
type Client interface {
	clientv3.KV
	clientv3.Watcher
}

// Cluster is what a v3 client cannot learn without a round trip.
type Cluster interface {
	ID() string
	Members() []Member
	Raft() (index, term uint64)
	Leads() bool
	AuthEnabled() bool
	// SteppedAside reports whether the member sends its clients away. next is closed when it next begins to.
	SteppedAside() (now bool, next <-chan struct{})
}

// Server is the handler of /v2/.
type Server struct {
	client   Client
	cluster  Cluster
	log      *slog.Logger
	running  context.Context
	searches chan struct{}
	oldTree  sharedTree

	mu   sync.RWMutex
	tree *tree
	// problem is why the tree is not current.
	problem  error
	updated  chan struct{}
	history  history
	watchers watchers
}

// Start returns a server that works until ctx ends. It then ends its watchers
// with the empty reply after which clients ask again.
func Start(ctx context.Context, client Client, cluster Cluster, log *slog.Logger) *Server {
	s := &Server{
		client: client, cluster: cluster, log: log, running: ctx, searches: make(chan struct{}, maxSearches),
		tree: newTree(), problem: errors.New("the keys are not loaded yet"), updated: make(chan struct{}),
	}
	go s.follow(ctx)
	go s.expire(ctx)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Etcd-Cluster-ID", s.cluster.ID())
	if aside, _ := s.cluster.SteppedAside(); aside {
		w.Header().Set("Connection", "close") // a gateway gives the next one to another member
	}
	switch path := r.URL.Path; {
	case s.cluster.AuthEnabled():
		// This server's own client is not its caller's, so it may not act for anyone.
		writeError(w, newError(codeUnauthorized, "the v2 API is off while etcd's auth is on; use the v3 API", 0))
	case path == keysPath || isBelow(path, keysPath):
		if allow(w, r, http.MethodHead, http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete) {
			s.serveKeys(w, r)
		}
	case path == "/v2/machines":
		s.serveMachines(w, r)
	case path == "/v2/members" || isBelow(path, "/v2/members"):
		s.serveMembers(w, r)
	default:
		http.NotFound(w, r)
	}
}

func allow(w http.ResponseWriter, r *http.Request, methods ...string) bool {
	if slices.Contains(methods, r.Method) {
		return true
	}
	w.Header().Set("Allow", strings.Join(methods, ","))
	http.Error(w, "Method Not Allowed", http.StatusMethodNotAllowed)
	return false
}

func (s *Server) serveKeys(w http.ResponseWriter, from *http.Request) {
	control := http.NewResponseController(w)
	from.Body = http.MaxBytesReader(w, from.Body, maxBody)
	_ = control.SetReadDeadline(time.Now().Add(transferTimeout)) // a test's recorder has none
	r, fault := parseRequest(from, time.Now())
	_ = control.SetReadDeadline(time.Time{})
	if fault != nil {
		writeError(w, fault)
		return
	}

	ctx, cancel := context.WithTimeout(from.Context(), requestTimeout)
	defer cancel()
	err := s.await(ctx, 0, false)
	var event *Event
	var index uint64
	switch {
	case err != nil:
	case r.wait:
		err = s.serveWatch(ctx, w, from, r)
	case r.method == http.MethodGet || r.method == http.MethodHead:
		event, index, err = s.get(ctx, r)
	default:
		if event, err = s.change(ctx, r); err == nil {
			index = event.index()
		}
	}
	if err != nil {
		writeError(w, err)
	} else if event != nil {
		s.writeEvent(w, r, *event, index)
	}
}

func (s *Server) writeEvent(w http.ResponseWriter, r request, event Event, index uint64) {
	s.setHeaders(w, index)
	if event.created() {
		w.WriteHeader(http.StatusCreated)
	}
	if r.noValueOnSuccess && event.Action != actionGet && !isRemoval(event.Action) {
		event.Node, event.PrevNode = nil, nil
	}
	writeJSON(w, event)
}

// serveWatch sends the headers at once, and each event as it comes.
func (s *Server) serveWatch(ctx context.Context, w http.ResponseWriter, from *http.Request, r request) error {
	watcher, index, err := s.watch(ctx, r)
	if err != nil {
		return err
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watchers.end(watcher)
	}()
	s.setHeaders(w, index)
	// Some clients never ask again after a reply that was cut. Without chunks the end of
	// the connection is the end of the reply, so that is whole even if this process is killed.
	if len(watcher.events) == 0 && from.ProtoMajor == 1 {
		w.Header().Set("Transfer-Encoding", "identity")
	}
	_, steppingAside := s.cluster.SteppedAside()
	for http.NewResponseController(w).Flush() == nil {
		select {
		case event, more := <-watcher.events:
			if !more || s.cluster.AuthEnabled() {
				return nil
			}
			if writeJSON(w, event); !r.stream {
				return nil
			}
		case <-from.Context().Done():
			return nil
		case <-steppingAside:
			return nil
		case <-s.running.Done():
			return nil
		}
	}
	return nil
}

func (s *Server) setHeaders(w http.ResponseWriter, index uint64) {
	raftIndex, term := s.cluster.Raft()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Etcd-Index", strconv.FormatUint(index, 10))
	w.Header().Set("X-Raft-Index", strconv.FormatUint(raftIndex, 10))
	w.Header().Set("X-Raft-Term", strconv.FormatUint(term, 10))
}

func writeError(w http.ResponseWriter, err error) {
	fault, ok := errors.AsType[*Error](err)
	if !ok {
		fault = newError(codeInternal, err.Error(), 0)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Etcd-Index", strconv.FormatUint(fault.Index, 10))
	w.WriteHeader(errorKinds[fault.Code].status)
	writeJSON(w, fault)
}

func writeJSON(w http.ResponseWriter, body any) {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(transferTimeout))
	_ = json.NewEncoder(w).Encode(body) // the client has gone
	_ = control.SetWriteDeadline(time.Time{})
}
