package config

import (
	"math"
	"net/url"

	"github.com/autoetcd/autoetcd/internal/roster"
)

const maxPeerPort = math.MaxUint16 - AgentPortOffset

// fillOwnPorts places the status and agent listeners beside each peer listener.
func (l *loader) fillOwnPorts() error {
	for _, u := range l.Etcd.ListenPeerUrls {
		host, port := roster.Split(u.Host)
		if port > maxPeerPort {
			return usagef("peer port %d leaves no room for the status and agent ports after it; use %d or less", port, maxPeerPort)
		}
		l.StatusURLs = appendNew(l.StatusURLs, url.URL{Scheme: "http", Host: roster.Join(host, port+StatusPortOffset)})
		l.AgentListen = appendNew(l.AgentListen, roster.Join(host, port+AgentPortOffset))
	}
	if len(l.Etcd.ListenMetricsUrls) > 0 {
		l.StatusURLs, l.Etcd.ListenMetricsUrls = l.Etcd.ListenMetricsUrls, nil
	}
	return nil
}

// checkPorts finds two listeners that would need the same port.
func (l *loader) checkPorts() error {
	type claim struct{ use, address string }
	var claims []claim
	add := func(use string, urls []url.URL) {
		for _, u := range filter(urls, isTCP) {
			claims = append(claims, claim{use, u.Host})
		}
	}
	add("client", l.Etcd.ListenClientUrls)
	add("client HTTP", l.Etcd.ListenClientHttpUrls)
	add("peer", l.Etcd.ListenPeerUrls)
	add("status", l.StatusURLs)
	for _, address := range l.AgentListen {
		claims = append(claims, claim{"agent", address})
	}

	const layout = "a member takes its peer port and the two after it, for status and agents"
	for i, a := range claims {
		for _, b := range claims[:i] {
			wild := isWildcard(hostOf(a.address)) || isWildcard(hostOf(b.address))
			if a.use != b.use && portOf(a.address) == portOf(b.address) && (wild || l.samePlace(a.address, b.address)) {
				return usagef("the %s and %s ports are both %d: %s; move one of them", b.use, a.use, portOf(a.address), layout)
			}
		}
		for _, e := range l.entriesAt(a.address) {
			if a.use != "peer" {
				return usagef("this member's %s port is the peer port of %s: %s; move one of them", a.use, e.Address, layout)
			}
		}
	}
	return nil
}
