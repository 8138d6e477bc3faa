package proxy

import (
	"errors"
	"net/http"
	"strings"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/accounts"
	"github.com/autoetcd/autoetcd/internal/compat/contiv/directory"
)

// maxLoginName is longer than any directory allows.
const maxLoginName = 1024

func (p *proxy) login(c *call) (reply, error) {
	var credentials struct{ Username, Password string }
	if err := c.decode(&credentials, "Failed to unmarshal credentials from request body"); err != nil {
		return reply{}, err
	}
	name := credentials.Username
	if accounts.Blank(name) || accounts.Blank(credentials.Password) || len(name) > maxLoginName {
		return reply{}, accounts.RefusedError("Username and password must be provided")
	}
	forgive, allowed := p.throttle.attempt(c.RemoteAddr, name)
	if !allowed {
		return reply{}, statusError{http.StatusTooManyRequests, "Too many failed logins from this address; wait a few seconds"}
	}

	token, err := p.issueToken(c, name, credentials.Password)
	if errors.Is(err, accounts.ErrDenied) || errors.Is(err, directory.ErrDenied) {
		return reply{}, accounts.UnauthorizedError("Invalid username/password")
	}
	if forgive(); err != nil {
		return reply{}, err
	}
	// The name of a failed login is not logged: people type passwords there.
	c.caller.Name = name
	return reply{http.StatusOK, map[string]string{"token": token}}, nil
}

// issueToken asks the directory only about a name that no local user has in any
// spelling, so that a local password never leaves this host.
func (p *proxy) issueToken(c *call, name, password string) (string, error) {
	if err := p.readStore(c); err != nil {
		return "", err
	}
	user, err := c.state.Login(c.Context(), name, password)
	if err == nil {
		return c.state.LocalToken(c.Context(), user)
	} else if !errors.Is(err, accounts.ErrNotFound) {
		return "", err
	}

	admit := func(name string) error { return c.state.RefuseLocalName(c.Context(), name) }
	if err := admit(name); err != nil {
		return "", err
	}
	settings, err := c.state.OpenDirectory()
	if errors.Is(err, accounts.ErrNotFound) {
		return "", accounts.ErrDenied
	}
	var dn string
	var groups []string
	if err == nil {
		dn, groups, err = directory.Login(c.Context(), settings, strings.TrimSpace(name), password, admit)
	}
	switch {
	case err == nil:
		return c.state.DirectoryToken(c.Context(), dn, groups)
	case errors.Is(err, directory.ErrDenied), errors.Is(err, accounts.ErrDenied), errors.Is(err, accounts.ErrOutage):
		return "", err
	default:
		p.log.Warn("directory login is unavailable", "reason", err)
		return "", statusError{http.StatusServiceUnavailable, "the directory is unavailable; the proxy's log says why"}
	}
}
