package rpc

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

// With etcd's auth on, an agent asks for what etcd would ask for (rule 16).
// This file checks administrators, and access_agents.go other agents.

const (
	// loginPath has a host with data check a login for one that has none.
	loginPath = "/autoetcd/v1/login"
	// checkTimeout bounds the check of one request's credentials.
	checkTimeout = 10 * time.Second
)

// Admins says who may administer a database.
type Admins struct {
	// Auth means that etcd's auth is on. While it is off, anyone may.
	Auth bool
	// Hashes has each user with the root role: the bcrypt hash of its password, or nil if it has none.
	Hashes map[string][]byte
}

// login is who a request claims to come from.
type login struct {
	User     string `json:"user"`
	Password string `json:"password,omitempty"`
	// Certified means that User is the CN of a client certificate that etcd would accept.
	Certified bool `json:"certified,omitempty"`
}

var (
	errNoLogin = &Refusal{
		http.StatusUnauthorized,
		"etcd's auth is on, so this needs a user with the root role; pass --user root, or a peer's certificate with --ca-dir or --cert",
	}
	errWrongLogin = &Refusal{
		http.StatusUnauthorized,
		"authentication failed: the password is wrong, or there is no such user with the root role; check --user and --password",
	}
	errNotRootCertificate = &Refusal{
		http.StatusForbidden,
		"permission denied: etcd's auth is on, and the certificate's CN is no user with the root role; pass --user root",
	}
)

// forRoot wraps the routes that only an administrator may use.
func (s *Server) forRoot(next http.Handler) http.Handler { return s.allow(s.checkRoot, next) }

// forAgents wraps the routes that agents use among themselves. An administrator may too.
func (s *Server) forAgents(next http.Handler) http.Handler {
	return s.allow(func(r *http.Request) error {
		if s.admitsAgent(r) {
			return nil
		}
		return s.checkRoot(r)
	}, next)
}

func (s *Server) allow(check func(*http.Request) error, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.admit(w, r) {
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
		defer cancel()
		if err := check(r.WithContext(ctx)); err != nil {
			refuse(w, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// checkRoot passes a peer's certificate, a user with the root role, and anyone while auth is off.
func (s *Server) checkRoot(r *http.Request) error {
	notPeer := s.checkPeerCertificate(r)
	if notPeer == nil {
		return nil
	}
	ctx := r.Context()
	admins, err := s.admins(ctx)
	if err != nil {
		return err
	}
	verify := func(l login) error { return verifyLogin(admins, l) }
	if !admins.Auth {
		// A blank or foreign host must be no way round the others' auth.
		checkers, err := s.hostsWithAuth(ctx)
		if err != nil || len(checkers) == 0 {
			return err
		}
		verify = func(l login) error { return s.verifyAt(ctx, checkers, l) }
	}

	claim, ok := s.loginOf(r)
	if ok {
		err = s.guesses.try(ctx, sourceOf(r), func() error { return verify(claim) })
	} else {
		err = errNoLogin
	}
	if err != nil && !errors.Is(notPeer, errNoPeerCertificate) {
		return fmt.Errorf("%w (%w)", err, notPeer)
	}
	return err
}

// loginOf prefers a password to a certificate, as etcd does.
func (s *Server) loginOf(r *http.Request) (login, bool) {
	if escaped, password, ok := r.BasicAuth(); ok {
		user, err := url.QueryUnescape(escaped)
		return login{User: user, Password: password}, err == nil
	}
	user, ok := clientCertificateUser(s.config, r.TLS)
	return login{User: user, Certified: true}, ok
}

// admins waits out the moments in which neither etcd nor its database can be read.
func (s *Server) admins(ctx context.Context) (Admins, error) {
	for {
		admins, err := s.host.Admins()
		if self := s.agent.Report(); err == nil || !self.Running && (self.Disk == model.Damaged || self.Disk == model.Blank) {
			return admins, nil
		}
		// etcd holds the file's lock while it starts and stops.
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return admins, &Refusal{
				http.StatusServiceUnavailable,
				fmt.Sprintf("it cannot read etcd's users to check the credentials: %v; try again, or ask another member with --member", err),
			}
		}
	}
}

// hostsWithAuth returns the other hosts whose data has auth on.
func (s *Server) hostsWithAuth(ctx context.Context) ([]model.Peer, error) {
	// A host that has just started has not heard them yet.
	for !s.hasCalledRoster() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return nil, &Refusal{http.StatusServiceUnavailable, "it has not yet asked the other hosts whether etcd's auth is on; try again"}
		}
	}
	peers, _ := s.agent.Peers()
	// As before it creates a cluster, a blank host must not forget one that has become unreachable.
	remembers := !new(s.agent.Report()).HoldsData()
	return slices.DeleteFunc(peers, func(p model.Peer) bool {
		if p.Report == nil {
			return !remembers || !p.HadAuth
		}
		return !p.Report.Auth
	}), nil
}

// verifyAt has the first of the hosts that can check a login do so. A password
// goes only to a host that is listed, since anyone can claim to have auth on.
func (s *Server) verifyAt(ctx context.Context, hosts []model.Peer, claim login) error {
	listed := listedHosts(new(s.agent.Report()), hosts)
	var addresses []string
	for _, host := range hosts {
		addresses = append(addresses, host.Address)
		if !host.Reachable || !listed[host.Address] {
			continue
		}
		_, err := call[struct{}](ctx, s.client, host.Address, loginPath, claim)
		if refusal, ok := errors.AsType[*Refusal](err); err == nil || ok && refusal.deniesLogin() {
			return err
		}
	}
	return &Refusal{http.StatusServiceUnavailable, fmt.Sprintf(
		"etcd's auth is on at %s, which did not check the credentials for this host; ask there with --member, "+
			"or if that data is gone for good, restart autoetcd here to forget it", strings.Join(addresses, ", "))}
}

// checkLogin answers verifyAt.
func (s *Server) checkLogin(w http.ResponseWriter, r *http.Request, claim login) {
	ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
	defer cancel()
	admins, err := s.admins(ctx)
	switch {
	case err != nil:
	case !admins.Auth:
		err = errors.New("it has no users to check against")
	default:
		err = s.guesses.try(ctx, sourceOf(r), func() error { return verifyLogin(admins, claim) })
	}
	reply(w, struct{}{}, err)
}

// hasCalledRoster reports whether each host of the roster has been called at least once.
func (s *Server) hasCalledRoster() bool {
	peers, _ := s.agent.Peers()
	return !slices.ContainsFunc(s.agent.Report().Roster, func(address string) bool {
		return address != s.config.Address && !slices.ContainsFunc(peers, func(p model.Peer) bool {
			return p.Address == address && (p.Reachable || p.Problem != "")
		})
	})
}
