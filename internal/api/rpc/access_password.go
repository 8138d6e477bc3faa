package rpc

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/time/rate"
)

const (
	// An address may fail freeGuesses logins at once, and then one each guessInterval.
	freeGuesses   = 10
	guessInterval = time.Second
	// guessPause follows each failed login, and so bounds those of all addresses together.
	guessPause = 100 * time.Millisecond
	// maxGuessers bounds the addresses that are remembered.
	maxGuessers = 1024
)

var errTooManyGuesses = &Refusal{http.StatusTooManyRequests, "too many logins have failed; wait ten seconds, and try again"}

// verifyLogin passes only a user with the root role.
func verifyLogin(admins Admins, claim login) error {
	hash, isRoot := admins.Hashes[claim.User]
	switch {
	case claim.Certified && isRoot:
		return nil
	case claim.Certified:
		return errNotRootCertificate
	case bcrypt.CompareHashAndPassword(hash, []byte(claim.Password)) != nil:
		return errWrongLogin
	}
	return nil
}

// deniesLogin tells a verdict on the credentials from a failure to reach one.
func (r *Refusal) deniesLogin() bool {
	return r.Reason == errWrongLogin.Reason || r.Reason == errNotRootCertificate.Reason
}

// guesses bounds the rate at which passwords are tried. It checks one login at
// a time, since bcrypt would otherwise take every core from etcd.
type guesses struct {
	once sync.Once
	// busy is held during a check, and guards failures.
	busy     chan struct{}
	failures map[netip.Addr]*rate.Limiter
}

func (g *guesses) try(ctx context.Context, source netip.Addr, verify func() error) error {
	g.once.Do(func() { g.busy, g.failures = make(chan struct{}, 1), map[netip.Addr]*rate.Limiter{} })
	select {
	case g.busy <- struct{}{}:
		defer func() { <-g.busy }()
	case <-ctx.Done():
		return errTooManyGuesses
	}
	allowance := g.failures[source]
	if allowance != nil && allowance.Tokens() < 1 {
		return errTooManyGuesses
	}
	err := verify()
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.deniesLogin() {
		if allowance == nil {
			if len(g.failures) >= maxGuessers {
				clear(g.failures)
			}
			allowance = rate.NewLimiter(rate.Every(guessInterval), freeGuesses)
			g.failures[source] = allowance
		}
		allowance.Allow()
		time.Sleep(guessPause)
	}
	return err
}

func sourceOf(r *http.Request) netip.Addr {
	source, _ := netip.ParseAddrPort(r.RemoteAddr) // the peer port is always TCP
	return source.Addr().Unmap().WithZone("")
}
