package daemon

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

// With etcd's auth on, an agent asks for what etcd would ask for (rule 16).
// This file judges administrators, and access_agents.go other agents.

const (
	// loginPath has a host with data check a login for one that has none.
	loginPath = "/autoetcd/v1/login"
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
func (d *Daemon) forRoot(next http.Handler) http.Handler { return d.allow(d.checkRoot, next) }

// forAgents wraps the routes that agents use among themselves. An administrator may too.
func (d *Daemon) forAgents(next http.Handler) http.Handler {
	return d.allow(func(r *http.Request) error {
		if d.admitsAgent(r) {
			return nil
		}
		return d.checkRoot(r)
	}, next)
}

func (d *Daemon) allow(check func(*http.Request) error, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !d.admit(w, r) {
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
func (d *Daemon) checkRoot(r *http.Request) error {
	notPeer := d.checkPeerCertificate(r)
	if notPeer == nil {
		return nil
	}
	ctx := r.Context()
	admins, err := d.admins(ctx)
	if err != nil {
		return err
	}
	verify := func(l login) error { return verifyLogin(admins, l) }
	if !admins.Auth {
		// A blank or stray host must be no way round the others' auth.
		judges, err := d.hostsWithAuth(ctx)
		if err != nil || len(judges) == 0 {
			return err
		}
		verify = func(l login) error { return d.verifyAt(ctx, judges, l) }
	}

	claim, ok := d.loginOf(r)
	if ok {
		err = d.credentials.guesses.try(ctx, sourceOf(r), func() error { return verify(claim) })
	} else {
		err = errNoLogin
	}
	if err != nil && !errors.Is(notPeer, errNoPeerCertificate) {
		return fmt.Errorf("%w (%w)", err, notPeer)
	}
	return err
}

// loginOf prefers a password to a certificate, as etcd does.
func (d *Daemon) loginOf(r *http.Request) (login, bool) {
	if escaped, password, ok := r.BasicAuth(); ok {
		user, err := url.QueryUnescape(escaped)
		return login{User: user, Password: password}, err == nil
	}
	user, ok := clientCertificateUser(d.config, r.TLS)
	return login{User: user, Certified: true}, ok
}

// admins asks the running etcd or, failing that, the database at rest.
func (d *Daemon) admins(ctx context.Context) (datadir.Admins, error) {
	for {
		if e := d.runningEngine(); e != nil {
			if admins, ok := e.Admins(); ok {
				return admins, nil
			}
		}
		admins, err := d.dir.Admins()
		if self := d.agent.Report(); err == nil || !self.Running && (self.Disk == model.Damaged || self.Disk == model.Blank) {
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
func (d *Daemon) hostsWithAuth(ctx context.Context) ([]model.Peer, error) {
	// A host that has just started has not heard them yet.
	for !d.hasCalledRoster() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return nil, &Refusal{http.StatusServiceUnavailable, "it has not yet asked the other hosts whether etcd's auth is on; try again"}
		}
	}
	peers, _ := d.agent.Peers()
	// Like a founding, an order at a blank host must not forget a cluster that has gone silent.
	remembers := !new(d.agent.Report()).HoldsData()
	return slices.DeleteFunc(peers, func(p model.Peer) bool {
		if p.Report == nil {
			return !remembers || !p.HadAuth
		}
		return !p.Report.Auth
	}), nil
}

// verifyAt has the first of the hosts that can check a login do so. A password
// goes only to a host that is listed, since anyone can claim to have auth on.
func (d *Daemon) verifyAt(ctx context.Context, hosts []model.Peer, claim login) error {
	listed := listedHosts(new(d.agent.Report()), hosts)
	var addresses []string
	for _, host := range hosts {
		addresses = append(addresses, host.Address)
		if !host.Reachable || !listed[host.Address] {
			continue
		}
		_, err := call[struct{}](ctx, d.client, host.Address, loginPath, claim)
		if refusal, ok := errors.AsType[*Refusal](err); err == nil || ok && refusal.deniesLogin() {
			return err
		}
	}
	return &Refusal{http.StatusServiceUnavailable, fmt.Sprintf(
		"etcd's auth is on at %s, which did not check the credentials for this host; ask there with --member, "+
			"or if that data is gone for good, restart autoetcd here to forget it", strings.Join(addresses, ", "))}
}

// checkLogin answers verifyAt.
func (d *Daemon) checkLogin(w http.ResponseWriter, r *http.Request, claim login) {
	ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
	defer cancel()
	admins, err := d.admins(ctx)
	switch {
	case err != nil:
	case !admins.Auth:
		err = errors.New("it has no users to check against")
	default:
		err = d.credentials.guesses.try(ctx, sourceOf(r), func() error { return verifyLogin(admins, claim) })
	}
	reply(w, struct{}{}, err)
}

// hasCalledRoster reports whether each host of the roster has been called at least once.
func (d *Daemon) hasCalledRoster() bool {
	peers, _ := d.agent.Peers()
	return !slices.ContainsFunc(d.agent.Report().Roster, func(address string) bool {
		return address != d.config.Address && !slices.ContainsFunc(peers, func(p model.Peer) bool {
			return p.Address == address && (p.Reachable || p.Problem != "")
		})
	})
}
