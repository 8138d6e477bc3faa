package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/model"
)

// With etcd's auth on, the agent port asks for what etcd would ask for (rule 16).
// This file judges administrators, and access_agents.go other agents.

const (
	// loginPath has a host with data check a login for one that has none.
	loginPath = "/v1/login"
	// checkTimeout bounds the check of one request's credentials.
	checkTimeout = 10 * time.Second
)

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
func (a *Agent) forRoot(next http.Handler) http.Handler { return a.allow(a.checkRoot, next) }

// forAgents wraps the routes that agents use among themselves. An administrator may too.
func (a *Agent) forAgents(next http.Handler) http.Handler {
	return a.allow(func(r *http.Request) error {
		if a.admitsAgent(r) {
			return nil
		}
		return a.checkRoot(r)
	}, next)
}

func (a *Agent) allow(check func(*http.Request) error, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !a.admit(w, r) {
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
func (a *Agent) checkRoot(r *http.Request) error {
	notPeer := a.checkPeerCertificate(r)
	if notPeer == nil {
		return nil
	}
	ctx := r.Context()
	admins, err := a.admins(ctx)
	if err != nil {
		return err
	}
	verify := func(l login) error { return verifyLogin(admins, l) }
	if !admins.Auth {
		// A blank or stray host must be no way round the others' auth.
		judges, err := a.hostsWithAuth(ctx)
		if err != nil || len(judges) == 0 {
			return err
		}
		verify = func(l login) error { return a.verifyAt(ctx, judges, l) }
	}

	claim, ok := a.loginOf(r)
	if ok {
		err = a.credentials.guesses.try(ctx, sourceOf(r), func() error { return verify(claim) })
	} else {
		err = errNoLogin
	}
	if err != nil && !errors.Is(notPeer, errNoPeerCertificate) {
		return fmt.Errorf("%w (%w)", err, notPeer)
	}
	return err
}

// loginOf prefers a password to a certificate, as etcd does.
func (a *Agent) loginOf(r *http.Request) (login, bool) {
	if escaped, password, ok := r.BasicAuth(); ok {
		user, err := url.QueryUnescape(escaped)
		return login{User: user, Password: password}, err == nil
	}
	user, ok := clientCertificateUser(a.config, r.TLS)
	return login{User: user, Certified: true}, ok
}

// admins asks the running etcd or, failing that, the database at rest.
func (a *Agent) admins(ctx context.Context) (datadir.Admins, error) {
	for {
		if e := a.runningEngine(); e != nil {
			if admins, ok := e.Admins(); ok {
				return admins, nil
			}
		}
		admins, err := a.dir.Admins()
		if self := a.report(); err == nil || !self.Running && (self.Disk == model.Damaged || self.Disk == model.Blank) {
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
func (a *Agent) hostsWithAuth(ctx context.Context) ([]model.Peer, error) {
	// A host that has just started has not heard them yet.
	for !a.survey.hasCalled(a.report().Roster) {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return nil, &Refusal{http.StatusServiceUnavailable, "it has not yet asked the other hosts whether etcd's auth is on; try again"}
		}
	}
	peers, _ := a.survey.peers()
	// Like a founding, an order at a blank host must not forget a cluster that has gone silent.
	remembers := !new(a.report()).HoldsData()
	return slices.DeleteFunc(peers, func(p model.Peer) bool {
		if p.Report == nil {
			return !remembers || !a.survey.lastHadAuth(p.Address)
		}
		return !p.Report.Auth
	}), nil
}

// verifyAt has the first of the hosts that can check a login do so. A password
// goes only to a host that is listed, since anyone can claim to have auth on.
func (a *Agent) verifyAt(ctx context.Context, hosts []model.Peer, claim login) error {
	listed := listedHosts(new(a.report()), hosts)
	var addresses []string
	for _, host := range hosts {
		addresses = append(addresses, host.Address)
		if !host.Reachable || !listed[host.Address] {
			continue
		}
		_, err := call[struct{}](ctx, a.client, host.Address, loginPath, claim)
		if refusal, ok := errors.AsType[*Refusal](err); err == nil || ok && refusal.deniesLogin() {
			return err
		}
	}
	return &Refusal{http.StatusServiceUnavailable, fmt.Sprintf(
		"etcd's auth is on at %s, which did not check the credentials for this host; ask there with --member, "+
			"or if that data is gone for good, restart autoetcd here to forget it", strings.Join(addresses, ", "))}
}

// checkLogin answers verifyAt.
func (a *Agent) checkLogin(w http.ResponseWriter, r *http.Request, claim login) {
	ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
	defer cancel()
	admins, err := a.admins(ctx)
	switch {
	case err != nil:
	case !admins.Auth:
		err = errors.New("it has no users to check against")
	default:
		err = a.credentials.guesses.try(ctx, sourceOf(r), func() error { return verifyLogin(admins, claim) })
	}
	reply(w, struct{}{}, err)
}

// hasCalled reports whether each of these hosts has been called at least once.
func (s *survey) hasCalled(addresses []string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !slices.ContainsFunc(addresses, func(address string) bool {
		h := s.hosts[address]
		return address != s.address && (h == nil || !h.called)
	})
}

// lastHadAuth reports whether a host had auth on when last heard, however long ago.
func (s *survey) lastHadAuth(address string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.hosts[address]
	return h != nil && h.latest.Report.Auth
}
