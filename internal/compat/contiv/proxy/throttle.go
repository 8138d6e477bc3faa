package proxy

import (
	"maps"
	"net/netip"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/accounts"
)

const (
	failuresPerName    = 10
	failuresPerAddress = 40
	// forgetFailure is how long each failure counts, after those before it.
	forgetFailure = 5 * time.Second
	maxThrottled  = 100_000
)

// throttle limits failed logins by where they come from. No limit is on a name
// alone, so an attacker cannot lock anyone out who is elsewhere.
type throttle struct {
	mu sync.Mutex
	// clearAt is when each source's failures will all be forgotten.
	clearAt map[source]time.Time
}

type source struct {
	network netip.Prefix
	name    string
}

// attempt counts a login as failed from the start, so that a burst gains nothing. forgive takes that back.
func (t *throttle) attempt(remoteAddress, name string) (forgive func(), allowed bool) {
	remote, _ := netip.ParseAddrPort(remoteAddress) // net/http wrote it
	ip := remote.Addr().Unmap()
	network, _ := ip.Prefix(min(ip.BitLen(), 64)) // one IPv6 host has a whole /64
	limits := map[source]int{{network, ""}: failuresPerAddress, {network, accounts.FoldName(name)}: failuresPerName}

	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if len(t.clearAt) >= maxThrottled {
		maps.DeleteFunc(t.clearAt, func(_ source, at time.Time) bool { return at.Before(now) })
	}
	if t.clearAt == nil || len(t.clearAt) >= maxThrottled {
		t.clearAt = map[source]time.Time{}
	}
	for s, limit := range limits {
		if t.clearAt[s].Sub(now) > time.Duration(limit-1)*forgetFailure {
			return nil, false
		}
	}
	for s := range limits {
		t.clearAt[s] = now.Add(max(0, t.clearAt[s].Sub(now)) + forgetFailure)
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for s := range limits {
			t.clearAt[s] = t.clearAt[s].Add(-forgetFailure)
		}
	}, true
}
