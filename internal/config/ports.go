package config

import (
	"cmp"
	"fmt"
	"math"
	"net/url"

	"github.com/autoetcd/autoetcd/internal/etcd/flags"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// statusPortOffset is how far the default status port is from the peer port.
const statusPortOffset = 1

// A claim is a listener's TCP address, and what it is for.
type claim struct{ use, address string }

// fillOwnPorts takes over stock's metrics URLs for the status port.
func (l *loader) fillOwnPorts() error {
	l.StatusURLs, l.Etcd.ListenMetricsUrls = l.Etcd.ListenMetricsUrls, nil
	if AnyTLS(l.StatusURLs...) && !l.client.hasCert {
		return usagef("%w", flags.ErrMetricsWithoutTLS)
	}
	if l.DefaultStatus = len(l.StatusURLs) == 0 && l.Mode == Run; !l.DefaultStatus {
		return nil
	}
	for _, u := range filter(l.Etcd.ListenPeerUrls, hasPort) {
		host, port := roster.Split(u.Host)
		status := claim{"status", roster.Join(host, port+statusPortOffset)}
		if port+statusPortOffset > math.MaxUint16 {
			l.warnf("%s", NoStatusPort(status.address, "there is no such port"))
		} else if clash := l.clash(status, l.claims()); clash != "" {
			l.warnf("%s", NoStatusPort(status.address, clash))
		} else {
			l.StatusURLs = appendNew(l.StatusURLs, url.URL{Scheme: "http", Host: status.address})
		}
	}
	return nil
}

// NoStatusPort words the warning for a default status port that cannot be had.
func NoStatusPort(address, cause string) string {
	return fmt.Sprintf("the status port %s is not open, so probes and metrics are not served there: %s; choose another with --listen-metrics-urls", address, cause)
}

// checkPorts finds two listeners that would need the same port.
func (l *loader) checkPorts() error {
	claims := l.claims()
	for i, c := range claims {
		if clash := l.clash(c, claims[:i]); clash != "" {
			return usagef("%s; move one of them", clash)
		}
	}
	return nil
}

func (l *loader) claims() (claims []claim) {
	add := func(use string, urls []url.URL) {
		for _, u := range filter(urls, hasPort) {
			claims = append(claims, claim{use, u.Host})
		}
	}
	add("client", l.Etcd.ListenClientUrls)
	add("client HTTP", l.Etcd.ListenClientHttpUrls)
	add("peer", l.Etcd.ListenPeerUrls)
	add("status", l.StatusURLs)
	return claims
}

// clash says which of the other claims, or which host of the roster, needs the same port. It is "" if none does.
func (l *loader) clash(a claim, others []claim) (clash string) {
	for _, b := range others {
		wild := isWildcard(hostOf(a.address)) || isWildcard(hostOf(b.address))
		if a.use != b.use && portOf(a.address) == portOf(b.address) && (wild || l.samePlace(a.address, b.address)) {
			return fmt.Sprintf("the %s and %s ports are both %d", b.use, a.use, portOf(a.address))
		}
	}
	for _, e := range l.entriesAt(a.address) {
		if a.use != "peer" {
			clash = cmp.Or(clash, fmt.Sprintf("this member's %s port is the peer port of %s", a.use, e.Address))
		}
	}
	return clash
}
