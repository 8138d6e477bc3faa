package roster

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// LookupTimeout bounds all the name lookups of one call to Locate.
const LookupTimeout = 2 * time.Second

// A Machine is what is needed to tell whether a host is this one.
type Machine struct {
	IPs     []netip.Addr // of the network interfaces
	Resolve func(ctx context.Context, name string) ([]netip.Addr, error)
}

// ThisMachine returns the machine that the process runs on.
func ThisMachine() (Machine, error) {
	m := Machine{Resolve: func(ctx context.Context, name string) ([]netip.Addr, error) {
		return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	}}
	addrs, err := net.InterfaceAddrs()
	if err != nil {
		return Machine{}, fmt.Errorf("list this machine's addresses: %w", err)
	}
	for _, a := range addrs {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			m.IPs = append(m.IPs, prefix.Addr().Unmap())
		}
	}
	return m, nil
}

// A Place is where a host name or IP leads.
type Place struct {
	IPs   []netip.Addr // none if the name does not resolve
	Local netip.Addr   // the one to bind, if any is on this machine
}

// Resolved reports whether the place is known.
func (p Place) Resolved() bool { return len(p.IPs) > 0 }

// IsLocal reports whether the place is this machine.
func (p Place) IsLocal() bool { return p.Local.IsValid() }

// Meets reports whether two places share an IP.
func (p Place) Meets(q Place) bool {
	return slices.ContainsFunc(p.IPs, func(ip netip.Addr) bool { return slices.Contains(q.IPs, ip) })
}

// Locate finds the place of each host (a name or an IP, without a port), looking names up in
// parallel. A name that fails to resolve in time is simply not local: DNS may be down, or
// may itself be waiting for this cluster.
func (m Machine) Locate(ctx context.Context, hosts ...string) map[string]Place {
	ctx, cancel := context.WithTimeout(ctx, LookupTimeout)
	defer cancel()

	var (
		wg     sync.WaitGroup
		mu     sync.Mutex
		places = map[string]Place{}
	)
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		wg.Go(func() {
			p := m.locate(ctx, host)
			mu.Lock()
			defer mu.Unlock()
			places[host] = p
		})
	}
	wg.Wait()
	return places
}

func (m Machine) locate(ctx context.Context, host string) Place {
	var p Place
	for _, ip := range m.resolve(ctx, host) {
		p.IPs = append(p.IPs, ip.Unmap())
	}
	// Sorted, so that the choice does not follow a resolver's rotation.
	slices.SortFunc(p.IPs, netip.Addr.Compare)
	for _, ip := range p.IPs {
		// Interfaces list only 127.0.0.1, yet all of 127/8 can be bound.
		local := ip.Is4() && ip.IsLoopback() || slices.Contains(m.IPs, ip) && (ip.Is4() || !ip.IsLinkLocalUnicast())
		if local && (!p.IsLocal() || p.Local.IsLoopback() && !ip.IsLoopback()) {
			p.Local = ip
		}
	}
	return p
}

func (m Machine) resolve(ctx context.Context, host string) []netip.Addr {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip}
	}
	if host == "localhost" { // an image built from scratch may have no hosts file
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	ips, err := m.Resolve(ctx, host)
	if err != nil {
		return nil
	}
	return ips
}
