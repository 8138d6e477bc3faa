package config

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"github.com/autoetcd/autoetcd/internal/roster"
)

// A side is what the user said about peer or about client traffic.
type side struct {
	name              string    // "peer" or "client"
	listen, advertise []url.URL // stock URLs; none if not given
	hasCert           bool      // the user's own, or one to be issued
	certFlags         string    // for messages

	// For the URLs that were not given.
	scheme    string
	port      int
	portGiven bool
}

func (l *loader) readSides() error {
	cfg := l.Etcd
	given := func(flag string, urls []url.URL) []url.URL {
		if !l.stock.IsSet(flag) {
			return nil
		}
		return slices.Clone(urls)
	}
	l.peer = side{
		name: "peer", port: l.own.peerPort, portGiven: l.own.isSet("peer-port"),
		listen:    given("listen-peer-urls", cfg.ListenPeerUrls),
		advertise: given("initial-advertise-peer-urls", cfg.AdvertisePeerUrls),
		hasCert:   cfg.PeerAutoTLS || !cfg.PeerTLSInfo.Empty(), certFlags: "--peer-cert-file and --peer-key-file",
	}
	l.client = side{
		name: "client", port: l.own.clientPort, portGiven: l.own.isSet("client-port"),
		listen:    given("listen-client-urls", cfg.ListenClientUrls),
		advertise: given("advertise-client-urls", cfg.AdvertiseClientUrls),
		hasCert:   cfg.ClientAutoTLS || !cfg.ClientTLSInfo.Empty(), certFlags: "--cert-file and --key-file",
	}

	for i, u := range l.peer.advertise {
		h, err := roster.ParseEntry(withoutWildcards(u.String()), 0)
		if err != nil {
			return usagef("--initial-advertise-peer-urls %s: %w", u.Redacted(), err)
		}
		l.peer.advertise[i] = url.URL{Scheme: h.Scheme, Host: h.Address}
	}
	l.chooseIssued()
	if err := l.peer.settle(); err != nil {
		return err
	}
	return l.client.settle()
}

// settle derives the scheme and port from the URLs that were given.
func (s *side) settle() error {
	if s.scheme = "http"; s.hasCert {
		s.scheme = "https"
	}
	for _, u := range s.listen {
		if isTLS(u) && !s.hasCert {
			return usagef("listening on %s needs --ca-dir, or %s", u.Redacted(), s.certFlags)
		}
	}
	urls := filter(s.listen, hasPort)
	if len(urls) == 0 {
		urls = filter(s.advertise, hasPort)
	}
	if len(urls) == 0 {
		return nil
	}
	if s.portGiven {
		onPort := filter(urls, func(u url.URL) bool { return portOf(u.Host) == s.port })
		if len(onPort) == 0 {
			return usagef("--%s-port %d and the %s URL %s disagree; remove one of them", s.name, s.port, s.name, urls[0].Redacted())
		}
		urls = onPort
	}
	u := outermost(urls)
	if u.Scheme == "https" && !s.hasCert {
		return usagef("serving %s needs --ca-dir, or %s", u.Redacted(), s.certFlags)
	}
	s.scheme, s.port, s.portGiven = u.Scheme, portOf(u.Host), true
	return nil
}

func (s *side) hasPort(port int) bool {
	return port == s.port || slices.ContainsFunc(s.listen, func(u url.URL) bool { return portOf(u.Host) == port })
}

func (s *side) given() bool { return len(s.listen)+len(s.advertise) > 0 }

func (l *loader) fillPeerURLs() error {
	cfg := l.Etcd
	own := url.URL{Scheme: l.peer.scheme, Host: l.Address}
	addresses := []string{l.Address}
	for _, e := range l.entriesAt(l.Address) {
		addresses = e.addresses
	}

	if i := slices.IndexFunc(l.peer.listen, func(u url.URL) bool {
		return portOf(u.Host) == portOf(l.Address) && l.covers(u, hostOf(l.Address))
	}); i >= 0 {
		own.Scheme = l.peer.listen[i].Scheme
	}
	var others []url.URL
	if len(l.peer.advertise) > 0 {
		mine := filter(l.peer.advertise, func(u url.URL) bool {
			return slices.ContainsFunc(addresses, func(a string) bool { return l.samePlace(a, u.Host) })
		})
		if len(mine) == 0 {
			return usagef("--address %s and --initial-advertise-peer-urls %s disagree; remove one of them", l.own.address, &l.peer.advertise[0])
		}
		own.Scheme = mine[0].Scheme
		others = filter(l.peer.advertise, func(u url.URL) bool { return !l.samePlace(u.Host, l.Address) })
	}
	cfg.AdvertisePeerUrls = append([]url.URL{own}, others...)
	l.PeerURLs = urlStrings(cfg.AdvertisePeerUrls)
	switch {
	case l.Mode == Run || l.own.isSet("address") || !l.RosterIsInitial:
		l.Advertised = l.PeerURLs
	case len(l.peer.advertise) > 0:
		l.Advertised = urlStrings(l.peer.advertise)
	}

	if len(l.peer.listen) > 0 {
		if l.own.isSet("address") && len(l.peer.advertise) == 0 && (!l.heard(hostOf(l.Address)) || !l.peer.hasPort(portOf(l.Address))) {
			return usagef("--listen-peer-urls does not include --address %s; remove one of them", l.Address)
		}
		return nil
	}
	if !IsTCP(own) {
		cfg.ListenPeerUrls = cfg.AdvertisePeerUrls
		return nil
	}
	if l.listed.flag == statefulSet {
		cfg.ListenPeerUrls = []url.URL{{Scheme: own.Scheme, Host: roster.Join(allInterfaces, portOf(l.Address))}}
		return nil
	}
	cfg.ListenPeerUrls = nil
	for _, u := range cfg.AdvertisePeerUrls {
		if p := l.place(u.Host); p.IsLocal() {
			cfg.ListenPeerUrls = appendNew(cfg.ListenPeerUrls, url.URL{Scheme: u.Scheme, Host: roster.Join(p.Local.String(), portOf(u.Host))})
		}
	}
	if len(cfg.ListenPeerUrls) == 0 {
		return fmt.Errorf("%s does not lead to an address of this machine (%s); say where to listen with --listen-peer-urls", l.Address, l.ownIPs())
	}
	if host, p := hostOf(l.Address), l.place(l.Address); isLoopbackAlias(host, p) && len(l.listed.entries) > 1 {
		l.warnf("%s resolves to %s here, where no other machine can reach it; correct the hosts file, or list IP addresses", host, p.Local)
	}
	return nil
}

func (l *loader) fillClientURLs() error {
	cfg := l.Etcd
	host, bind := hostOf(l.Address), cfg.ListenPeerUrls[0].Hostname()
	if !IsTCP(cfg.ListenPeerUrls[0]) {
		host, bind = l.loopbackHost(), loopback
	} else if p := l.place(l.Address); p.IsLocal() && !isLoopbackAlias(host, p) {
		bind = p.Local.String()
	}
	if !l.client.given() && !l.client.hasCert && !l.own.insecure && l.peerURLsGiven() && !isLoopback(bind) {
		// Stock URLs for peers are no consent to open the keys to the network.
		host, bind = l.loopbackHost(), loopback
		l.warnf("clients are served on loopback only; to serve the network, give --listen-client-urls, %s, or --insecure", l.client.certFlags)
	}

	if len(l.client.listen) == 0 {
		cfg.ListenClientUrls = []url.URL{{Scheme: l.client.scheme, Host: roster.Join(bind, l.client.port)}}
	}
	if len(l.client.advertise) == 0 {
		listeners := narrow(cfg.ListenClientUrls, IsTCP)
		u := outermost(narrow(listeners, func(u url.URL) bool { return l.covers(u, host) }))
		if IsTCP(u) && (len(l.client.listen) == 0 || l.covers(u, host)) {
			u.Host = roster.Join(host, portOf(u.Host))
		}
		cfg.AdvertiseClientUrls = []url.URL{u}
	}
	l.ClientURLs = urlStrings(cfg.AdvertiseClientUrls)
	return nil
}

func (l *loader) peerURLsGiven() bool { return l.peer.given() || l.listed.flag == initialCluster }

// checkExposure refuses to open a plain port to the network by default.
func (l *loader) checkExposure() error {
	var chosen []url.URL
	if !l.peerURLsGiven() {
		chosen = append(chosen, l.Etcd.ListenPeerUrls...)
	}
	if !l.client.given() {
		chosen = append(chosen, l.Etcd.ListenClientUrls...)
	}
	for _, u := range chosen {
		if u.Scheme == "http" && !isLoopback(u.Hostname()) && !l.own.insecure {
			return usagef("%s would be open to the network without TLS; give --ca-dir (autoetcd pki init makes one) or certificates (%s; %s), or accept that with --insecure",
				&u, l.client.certFlags, l.peer.certFlags)
		}
	}
	return nil
}

// covers reports whether a listener takes connections to host.
func (l *loader) covers(listener url.URL, host string) bool {
	return IsTCP(listener) && (isWildcard(listener.Hostname()) || l.sameHost(listener.Hostname(), host))
}

// outermost returns the first URL that is not on loopback, else the first.
func outermost(urls []url.URL) url.URL {
	return narrow(urls, func(u url.URL) bool { return !isLoopback(u.Hostname()) })[0]
}

// IsTCP tells an http or https URL from that of a Unix socket.
func IsTCP(u url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

// hasPort is false for a Unix socket, and where the kernel is to choose the port.
func hasPort(u url.URL) bool { return IsTCP(u) && portOf(u.Host) != 0 }

func isWildcard(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsUnspecified()
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

func urlStrings(urls []url.URL) []string {
	texts := make([]string, len(urls))
	for i, u := range urls {
		texts[i] = u.String()
	}
	return texts
}

func appendNew[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}
