package config

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/roster"
	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

const loopback = "127.0.0.1"

// findSelf settles Address and Name.
func (l *loader) findSelf() error {
	var (
		host string
		port int
		err  error
	)
	if l.own.isSet("address") {
		if host, port, err = roster.ParseHostPort(l.own.address); err != nil {
			return usagef("--address %s: %w", roster.Quote(l.own.address), err)
		}
	}
	if l.stock.IsSet("name") {
		l.Name = l.Etcd.Name
	}
	if l.listed.flag == statefulSet {
		return l.findOwnPod(host, port)
	}
	if l.listed.flag == daemonSet && host == "" && len(l.peer.advertise) == 0 {
		if host, err = l.findOwnNode(); err != nil {
			return err
		}
	}
	l.locate(host)

	switch {
	case host != "":
		l.Address, err = l.addressFromFlag(host, port)
	case len(l.peer.advertise) > 0:
		l.Address = l.addressFromAdvertised()
	case l.listed.flag != "":
		l.Address, err = l.addressFromRoster()
	default:
		l.Address = l.addressAlone()
	}
	if err != nil {
		return err
	}

	if p := l.place(l.Address); l.listed.flag == daemonSet && p.IsLocal() {
		l.Address = roster.Join(p.Local.String(), portOf(l.Address)) // Nodes are listed by IP
		l.places[p.Local.String()] = p
	}
	switch mine := l.entriesAt(l.Address); len(mine) {
	case 0:
	case 1:
		l.Address = mine[0].Address
		if l.Mode == Run || l.Name == "" {
			l.Name = cmp.Or(mine[0].Name, l.Name)
		}
	default:
		return l.errSeveral(mine)
	}
	return nil
}

// locate looks up, all at once, every host that may turn out to be this one.
func (l *loader) locate(given string) {
	hosts := []string{loopback, "localhost", given, l.outwardHost()}
	for _, e := range l.listed.entries {
		for _, address := range e.addresses {
			hosts = append(hosts, hostOf(address))
		}
	}
	for _, u := range slices.Concat(l.peer.advertise, l.peer.listen, l.client.listen) {
		hosts = append(hosts, u.Hostname())
	}
	l.places = l.here.Locate(context.Background(), slices.DeleteFunc(hosts, func(h string) bool { return h == "" })...)
}

func (l *loader) place(address string) roster.Place { return l.places[hostOf(address)] }

func (l *loader) sameHost(a, b string) bool { return a == b || l.places[a].Meets(l.places[b]) }

func (l *loader) samePlace(a, b string) bool {
	return portOf(a) == portOf(b) && l.sameHost(hostOf(a), hostOf(b))
}

func (l *loader) entriesAt(address string) []entry {
	return l.entriesWith(func(a string) bool { return l.samePlace(a, address) })
}

// entriesWith returns the entries with an address that passes test.
func (l *loader) entriesWith(test func(address string) bool) []entry {
	return filter(l.listed.entries, func(e entry) bool { return slices.ContainsFunc(e.addresses, test) })
}

func (l *loader) addressFromFlag(host string, port int) (string, error) {
	switch p := l.places[host]; {
	case !p.Resolved():
		return "", fmt.Errorf("--address %s does not resolve; give one of this machine's addresses (%s)", host, l.ownIPs())
	case !p.IsLocal():
		return "", fmt.Errorf("--address %s is not on this machine; give one of its addresses (%s)", host, l.ownIPs())
	}
	return l.withPort(host, port)
}

// withPort completes this member's address. The port is that of --address, or 0.
func (l *loader) withPort(host string, port int) (string, error) {
	switch {
	case port != 0 && l.own.isSet("peer-port") && port != l.own.peerPort:
		return "", usagef("--address %s and --peer-port %d disagree; remove one of the ports", l.own.address, l.own.peerPort)
	case port != 0:
		return roster.Join(host, port), nil
	case len(l.peer.advertise) > 0:
		return roster.Join(host, portOf(l.peer.advertise[0].Host)), nil
	}
	here := l.entriesWith(func(a string) bool { return l.sameHost(hostOf(a), host) })
	if len(here) == 0 || l.peer.portGiven {
		return roster.Join(host, l.peer.port), nil
	}
	return l.choose(here)
}

func (l *loader) addressFromAdvertised() string {
	listed := func(u url.URL) bool { return len(l.entriesAt(u.Host)) > 0 }
	if e, ok := l.unresolvedOwnEntry(); ok && !slices.ContainsFunc(l.peer.advertise, listed) && l.peer.hasPort(portOf(e.Address)) {
		l.places[hostOf(e.Address)] = l.place(l.peer.advertise[0].Host) // that is where it will lead
		return e.Address
	}
	return narrow(l.peer.advertise, listed)[0].Host
}

func (l *loader) addressFromRoster() (string, error) {
	if e, ok := l.unresolvedOwnEntry(); ok {
		return e.Address, nil
	}
	if local := l.entriesWith(func(a string) bool { return l.place(a).IsLocal() }); len(local) > 0 {
		return l.choose(local)
	}
	if l.listed.flag == initialCluster {
		return roster.Join(l.outwardHost(), l.peer.port), nil
	}

	hint := ""
	if unresolved := l.entriesWith(func(a string) bool { return !l.place(a).Resolved() }); len(unresolved) > 0 {
		hint = "; these do not resolve: " + describe(unresolved)
	}
	return "", fmt.Errorf("no entry of --peers (%s) is an address of this machine (%s)%s; add this host to the list, or pass --address",
		describe(l.listed.entries), l.ownIPs(), hint)
}

// choose picks this member's address, given the entries that are on this machine.
func (l *loader) choose(local []entry) (string, error) {
	onPort := func(e entry) bool {
		return slices.ContainsFunc(e.addresses, func(a string) bool { return l.peer.hasPort(portOf(a)) })
	}
	local = narrow(local, func(e entry) bool {
		return slices.ContainsFunc(l.peer.listen, func(u url.URL) bool { return l.covers(u, hostOf(e.Address)) })
	})
	if l.peer.portGiven {
		if !slices.ContainsFunc(local, onPort) {
			return l.addressBeside(local)
		}
		local = filter(local, onPort)
	}
	// A name that was given outranks a port that was not.
	local = narrow(local, func(e entry) bool { return e.Name == l.Etcd.Name })
	local = narrow(local, onPort)
	if len(local) > 1 {
		return "", l.errSeveral(local)
	}
	if !l.place(local[0].Address).IsLocal() || l.heard(hostOf(local[0].Address)) {
		return local[0].Address, nil
	}
	return roster.Join(l.outwardHost(), l.peer.port), nil
}

// heard reports whether the peer listeners that were given, if any, take connections to host.
// A name for 127.0.1.1, as Debian gives each machine, says nothing about that.
func (l *loader) heard(host string) bool {
	return len(l.peer.listen) == 0 || l.listed.flag == statefulSet || isLoopbackAlias(host, l.places[host]) ||
		slices.ContainsFunc(l.peer.listen, func(u url.URL) bool { return l.covers(u, host) })
}

// addressBeside is the address of an unlisted member that shares this machine with listed ones.
func (l *loader) addressBeside(local []entry) (string, error) {
	host := hostOf(local[0].Address)
	if !l.heard(host) {
		return roster.Join(l.outwardHost(), l.peer.port), nil
	}
	for _, e := range local {
		if !l.sameHost(host, hostOf(e.Address)) {
			return "", l.errSeveral(local)
		}
	}
	return roster.Join(host, l.peer.port), nil
}

func (l *loader) errSeveral(local []entry) error {
	if len(l.entriesAt(local[0].Address)) == len(local) {
		return fmt.Errorf("%s lists this host more than once (%s); keep one entry", l.listed.flag, describe(local))
	}
	return fmt.Errorf("several entries of %s are on this machine (%s); say which is this member with --address HOST:PORT", l.listed.flag, describe(local))
}

func (l *loader) addressAlone() string {
	if len(l.peer.listen) > 0 {
		return roster.Join(l.outwardHost(), l.peer.port)
	}
	return roster.Join(l.loopbackHost(), l.peer.port)
}

func (l *loader) loopbackHost() string {
	if l.Mode == Stock {
		return "localhost"
	}
	return loopback
}

// outwardHost is the best guess at how others reach a host that nothing names.
func (l *loader) outwardHost() string {
	var candidates []string
	if len(l.peer.listen) > 0 {
		u := outermost(l.peer.listen)
		if !IsTCP(u) {
			return l.loopbackHost()
		}
		candidates = append(candidates, u.Hostname())
	}
	candidates = append(candidates, l.here.defaultHost)
	for _, u := range filter(l.client.advertise, IsTCP) {
		candidates = append(candidates, u.Hostname())
	}
	for _, candidate := range candidates {
		if host, _, err := roster.ParseHostPort(candidate); err == nil { // not a wildcard
			return host
		}
	}
	return loopback
}

func (l *loader) ownIPs() string {
	var ips []string
	for _, ip := range l.here.IPs {
		if !ip.IsLinkLocalUnicast() {
			ips = append(ips, ip.String())
		}
	}
	return strings.Join(ips, ", ")
}

var podName = lazy.Regexp(`^([^.]+)-([0-9]+)(\.|$)`)

// isSiblingPod reports whether two names are different pods of one StatefulSet. Its pods share
// one --name, and etcd-1 must not pass for etcd-0 just because etcd-0 is down.
func isSiblingPod(a, b string) bool {
	x, y := podName().FindStringSubmatch(a), podName().FindStringSubmatch(b)
	return x != nil && y != nil && x[1] == y[1] && x[2] != y[2]
}

// isLoopbackAlias reports whether host is a name that others may well know under another IP.
func isLoopbackAlias(host string, p roster.Place) bool {
	_, err := netip.ParseAddr(host)
	return err != nil && host != "localhost" && p.Local.IsLoopback()
}

func hostOf(address string) string {
	host, _ := roster.Split(address)
	return host
}

func portOf(address string) int {
	_, port := roster.Split(address)
	return port
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// narrow filters items, unless that would leave none.
func narrow[T any](items []T, keep func(T) bool) []T {
	if kept := filter(items, keep); len(kept) > 0 {
		return kept
	}
	return items
}
