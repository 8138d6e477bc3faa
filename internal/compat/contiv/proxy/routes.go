package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/accounts"
	"github.com/autoetcd/autoetcd/internal/compat/contiv/directory"
)

const (
	apiPrefix = "/api/v1"
	ownPrefix = apiPrefix + "/auth_proxy"

	// The version of the contract, which clients and netmaster's own are compared with.
	version                    = "1.2.1"
	versionMajor, versionMinor = 1, 2
)

// call is one API request.
type call struct {
	*http.Request
	// segments are the decoded parts of the path after /api/v1.
	segments []string
	body     []byte
	// These are set once the token has been checked.
	state  *accounts.State
	caller accounts.Caller
	// change describes, for the audit line, what a request alters beyond what its path says.
	change []any
}

// reply is a status with a body: raw if it is bytes, none if nil, else JSON.
type reply struct {
	status int
	body   any
}

type handler func(*call) (reply, error)

// statusError is a failure with the contract's status and text.
type statusError struct {
	status int
	text   string
}

func (e statusError) Error() string { return e.text }

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Strict-Transport-Security", "max-age=15768000")
	// A little is left of the write timeout, to say that time ran out.
	ctx, cancel := context.WithTimeout(r.Context(), seconds(p.options.writeTimeout)-250*time.Millisecond)
	defer cancel()
	c := &call{Request: r.WithContext(ctx), segments: apiSegments(r.URL)}
	handle := p.route(c)
	if handle == nil {
		p.serveOther(w, c.Request)
		return
	}

	var result reply
	var err error
	if c.body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody)); err != nil {
		err = statusError{http.StatusRequestEntityTooLarge, "the request body is larger than 1 MiB, or was cut short"}
	} else {
		result, err = handle(c)
	}
	if err != nil {
		result = p.failure(err)
	}
	p.record(c, result.status)
	result.write(w)
}

// apiSegments returns nil unless the path is below /api/v1, ends in a slash, and
// has no part that netmaster's router would read as several or as none.
func apiSegments(u *url.URL) []string {
	inner, below := strings.CutPrefix(u.EscapedPath(), apiPrefix+"/")
	inner, closed := strings.CutSuffix(inner, "/")
	if !below || !closed {
		return nil
	}
	segments := strings.Split(inner, "/")
	for i, escaped := range segments {
		segment, err := url.PathUnescape(escaped)
		if err != nil || segment == "" || segment == "." || segment == ".." || strings.Contains(segment, "/") {
			return nil
		}
		segments[i] = segment
	}
	return segments
}

func (p *proxy) route(c *call) handler {
	s := c.segments
	if len(s) >= 2 && len(s) <= 3 && s[0] == "auth_proxy" {
		pattern := c.Method + " " + s[1]
		if len(s) == 3 {
			pattern += "/*"
		}
		if handle := p.ownRoute(pattern); handle != nil {
			return handle
		}
	}
	reads := c.Method == http.MethodGet
	writes := slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodDelete}, c.Method)
	if len(s) == 1 && reads || len(s) == 2 && (reads || writes) || len(s) == 3 && reads && s[0] == "inspect" {
		return p.authenticated(p.forward)
	}
	return nil
}

func (p *proxy) ownRoute(pattern string) handler {
	switch pattern {
	case "GET version":
		return func(*call) (reply, error) { return reply{http.StatusOK, map[string]string{"version": version}}, nil }
	case "GET health":
		return p.health
	case "POST login":
		return p.login
	}
	handle, ok := managementRoutes[pattern]
	if !ok {
		return nil
	}
	return p.authenticated(func(c *call) (reply, error) {
		self := (pattern == "GET local_users/*" || pattern == "PATCH local_users/*") && c.caller.Local && c.caller.Name == c.item()
		if c.caller.Role != accounts.RoleAdmin && !self {
			return reply{}, statusError{http.StatusForbidden, "access denied"}
		}
		return handle(c)
	})
}

// item is the last part of the path.
func (c *call) item() string { return c.segments[len(c.segments)-1] }

func (p *proxy) readStore(c *call) (err error) {
	if waiting := p.starting.Load(); waiting != nil {
		return statusError{http.StatusServiceUnavailable, *waiting}
	}
	c.state, err = p.store.Read(c.Context())
	return err
}

func (p *proxy) authenticated(handle handler) handler {
	return func(c *call) (_ reply, err error) {
		tokens := c.Header.Values("X-Auth-Token")
		switch {
		case len(tokens) == 0:
			return reply{}, accounts.RefusedError("X-Auth-Token header is missing")
		case accounts.Blank(tokens[0]):
			return reply{}, accounts.RefusedError("Empty auth token")
		}
		if err := p.readStore(c); err != nil {
			return reply{}, err
		}
		if c.caller, err = c.state.Authenticate(c.Context(), tokens[0]); err != nil {
			return reply{}, err
		}
		return handle(c)
	}
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

func (p *proxy) failure(err error) reply {
	status := http.StatusInternalServerError
	switch known, ok := errors.AsType[statusError](err); {
	case ok:
		status = known.status
	case errors.Is(err, accounts.ErrNotFound):
		return reply{status: http.StatusNotFound}
	case is[accounts.RefusedError](err), is[directory.InvalidError](err):
		status = http.StatusBadRequest
	case is[accounts.UnauthorizedError](err):
		status = http.StatusUnauthorized
	case errors.Is(err, accounts.ErrOutage), errors.Is(err, context.DeadlineExceeded):
		status = http.StatusServiceUnavailable
		p.log.Warn("a request failed", "reason", err)
	}
	return reply{status, map[string]string{"error": publicText(err)}}
}

// publicText keeps the store's address, and its own words, for the log.
func publicText(err error) string {
	switch {
	case errors.Is(err, accounts.ErrUnconfirmed):
		return accounts.ErrUnconfirmed.Error()
	case errors.Is(err, accounts.ErrOutage):
		return accounts.ErrOutage.Error() + ": try again in a moment; the proxy's log has the cause"
	}
	return err.Error()
}

func (r reply) write(w http.ResponseWriter) {
	body, raw := r.body.([]byte)
	if !raw && r.body != nil {
		body, _ = json.Marshal(r.body) // only plain structs and maps get here
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(r.status)
	_, _ = w.Write(body) // the client has gone
}

// record leaves out bodies, headers and queries, which may hold secrets.
func (p *proxy) record(c *call, status int) {
	p.metrics.count(c.Method, status)
	facts := append([]any{"user", c.caller.Name, "from", c.RemoteAddr, "method", c.Method, "path", c.URL.Path, "status", status}, c.change...)
	if c.Method == http.MethodGet {
		p.log.Debug("request", facts...)
	} else {
		p.log.Info("audit", facts...)
	}
}
