package doctor

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/autoetcd/autoetcd/internal/api/rpc"
	"github.com/autoetcd/autoetcd/internal/roster"
)

func measurePorts(ctx context.Context, listeners []rpc.Listener) []port {
	ports := make([]port, len(listeners))
	for i, listener := range listeners {
		ports[i] = port{listener, tryBind(ctx, listener.Address)}
	}
	return ports
}

func (p port) isTaken() bool { return errors.Is(p.err, unix.EADDRINUSE) }

// tryBind binds an address and never listens on it. On Linux, such a socket
// does not stand in the way of a member that starts at that very moment.
func tryBind(ctx context.Context, address string) error {
	host, number := roster.Split(address)
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", cmp.Or(host, "0.0.0.0"))
	if err != nil {
		return err
	}
	family, where := socketAddress(ips, number)
	socket, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	if err := unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return err
	}
	return unix.Bind(socket, where)
}

// socketAddress prefers IPv4, as net.Listen does.
func socketAddress(ips []netip.Addr, port int) (family int, _ unix.Sockaddr) {
	for _, ip := range ips {
		if ip.Unmap().Is4() {
			return unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: port}
		}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: ips[0].As16(), Port: port}
}
