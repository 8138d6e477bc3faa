package roster

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

// ErrWildcard reports 0.0.0.0 or :: where the address of one host is needed.
var ErrWildcard = errors.New("a wildcard names no host; give an address that the other hosts can reach")

const maxHostName = 253

var (
	// Underscores are not legal in host names, but container runtimes hand them out.
	hostName = lazy.Regexp(`^[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?(\.[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?)*$`)
	// A name that ends in a number is a mistyped IPv4 address.
	endsInNumber = lazy.Regexp(`(^|\.)[0-9]+$`)
)

// ParseAddress turns host or host:port into the one spelling by which addresses are compared:
// host:port in lower case, with no trailing dot, IPs in canonical form and IPv6 in brackets.
func ParseAddress(text string, defaultPort int) (string, error) {
	host, port, err := ParseHostPort(text)
	if err != nil {
		return "", err
	}
	if port == 0 {
		if port, err = ParsePort(strconv.Itoa(defaultPort)); err != nil {
			return "", errors.New("the port is missing; write host:port")
		}
	}
	return Join(host, port), nil
}

// ParseHostPort is ParseAddress in parts. The port is 0 if text has none.
func ParseHostPort(text string) (host string, port int, err error) {
	host = strings.TrimSpace(text)
	switch {
	case strings.Contains(host, "://"):
		return "", 0, errors.New("expected host or host:port, without a scheme")
	case strings.Contains(host, "@"):
		return "", 0, errors.New("an address takes no user name or password")
	case strings.Contains(host, "/"):
		return "", 0, errors.New("an address takes no path or network prefix")
	case strings.HasPrefix(host, "["):
		inner, rest, closed := strings.Cut(host[1:], "]")
		portText, hasPort := strings.CutPrefix(rest, ":")
		if !closed || !strings.Contains(inner, ":") || rest != "" && !hasPort {
			return "", 0, errors.New("expected [IPv6 address] or [IPv6 address]:port")
		}
		if host = inner; hasPort {
			port, err = ParsePort(portText)
		}
	case strings.Count(host, ":") == 1:
		var portText string
		host, portText, _ = strings.Cut(host, ":")
		port, err = ParsePort(portText)
	}
	if err != nil {
		return "", 0, err
	}
	host, err = canonicalHost(host)
	return host, port, err
}

func canonicalHost(host string) (string, error) {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	ip, err := netip.ParseAddr(host)
	switch {
	case err == nil && ip.Zone() != "":
		return "", errors.New("an IPv6 zone means nothing to other hosts; give an address that needs none")
	case err == nil && ip.Unmap().IsUnspecified():
		return "", ErrWildcard
	case err == nil && ip.Unmap().IsMulticast():
		return "", errors.New("a multicast address names no host")
	case err == nil:
		return ip.Unmap().String(), nil
	case host == "":
		return "", errors.New("the host is missing")
	case strings.Contains(host, ":"):
		return "", errors.New("not an IPv6 address; with a port, write [address]:port")
	case endsInNumber().MatchString(host):
		return "", errors.New("not an IPv4 address: expected four numbers from 0 to 255, without leading zeros")
	case len(host) > maxHostName || !hostName().MatchString(host):
		return "", errors.New("not a host name or an IP address")
	}
	return host, nil
}

// ParsePort reads a TCP port number.
func ParsePort(text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("port %.20q is not a number from 1 to 65535", text)
	}
	return int(port), nil
}

// Join makes an address of a host and a port.
func Join(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// Split undoes Join. Anything that is not host:port gives zero values.
func Split(address string) (host string, port int) {
	host, portText, _ := net.SplitHostPort(address)
	port, _ = ParsePort(portText)
	return host, port
}
