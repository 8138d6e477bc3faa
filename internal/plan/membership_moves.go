package plan

import (
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Repairing addresses takes two steps, because recording them needs a quorum
// and a quorum needs the addresses (rule 3). First each member reroutes its own
// Raft traffic; then whoever is elected records the new URLs.

func (c cluster) missingRoute() (Reroute, bool) {
	for _, m := range c.view.Members {
		host, ok := c.owner(m)
		if !ok || m.ID == c.Self.ID {
			continue
		}
		route, rerouted := c.Routes[m.ID]
		if !rerouted {
			route = m.PeerURLs
		}
		// The recorded URLs may be a person's, and the host's own stale.
		mayFollow := host.Moved || c.host(host.Address).Reachable && !m.Linked
		if mayFollow && !samePlace(route, host.PeerURLs) {
			return Reroute{Member: m, PeerURLs: host.PeerURLs}, true
		}
	}
	return Reroute{}, false
}

func (c cluster) followMoves() *Decision {
	for _, m := range c.view.Members {
		// A copied disk that is kept from starting must not pull the member to itself.
		if host, ok := c.owner(m); ok && host.Running && (host.Moved || samePlace(m.PeerURLs, host.PeerURLs)) {
			if urls := c.unclaimedSpelling(m, host.PeerURLs); !sameURLs(urls, m.PeerURLs) {
				return new(do(Degraded, UpdateMember{Member: m, PeerURLs: urls}, "it was recorded at %s", list(m.PeerURLs)))
			}
		}
	}
	return nil
}

// unclaimedSpelling lets members swap addresses. etcd refuses a URL that another
// member still has on record, but it compares text, so until the other has moved
// this one goes by the same URL with a zero before the port.
func (c cluster) unclaimedSpelling(m model.Member, urls []string) []string {
	for _, other := range c.view.Members {
		taken := func(url string) bool { return slices.Contains(other.PeerURLs, url) }
		if other.ID != m.ID && slices.ContainsFunc(urls, taken) {
			return c.unclaimedSpelling(m, each(urls, respell))
		}
	}
	return urls
}

func respell(url string) string {
	port := strings.LastIndexByte(url, ':') + 1
	return url[:port] + "0" + url[port:]
}

func plainSpelling(url string) string {
	port := strings.LastIndexByte(url, ':') + 1
	return url[:port] + strings.TrimLeft(url[port:], "0")
}

func samePlace(a, b []string) bool {
	return sameURLs(a, b) || sameURLs(each(a, plainSpelling), each(b, plainSpelling))
}

// movedSince says whether the membership has yet to follow this host's peer URLs. It follows only
// a change of what the host is told to advertise, so that a person's `member update` stands (rule 15).
func (o Observation) movedSince(record model.Record) bool {
	self := o.Self
	if m, _ := self.Member(self.ID); self.Ready && samePlace(m.PeerURLs, self.PeerURLs) {
		return false
	}
	changed := !sameURLs(record.Advertised, o.Advertised) && (len(record.Advertised) > 0 || !self.CalledAsEtcd())
	return record.Moved || changed && len(o.Advertised) > 0
}

func sameURLs(a, b []string) bool {
	return slices.Equal(a, b) || slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
