package daemon

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"syscall"

	"golang.org/x/net/netutil"

	"github.com/autoetcd/autoetcd/internal/api/contact"
	"github.com/autoetcd/autoetcd/internal/config"
)

// maxConnections bounds the status and agent ports, each.
const maxConnections = 1024

// portError is an address that cannot be bound. Only a person can mend that.
type portError struct {
	role, address string
	cause         error
}

func (e *portError) Error() string {
	next := "check --address and the listen URLs against this host's addresses"
	if errors.Is(e.cause, syscall.EADDRINUSE) {
		next = "stop what uses it, or choose another --client-port or --peer-port (the status port is peer + 1, the agent port peer + 2)"
	}
	return fmt.Sprintf("cannot listen on the %s port %s: %v; %s", e.role, e.address, plainCause(e.cause), next)
}

// Fatal has the agent give up, rather than try again.
func (*portError) Fatal() {}

func (e *portError) Unwrap() error { return e.cause }

func listen(role, network, address string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, &portError{role, address, err}
	}
	return netutil.LimitListener(listener, maxConnections), nil
}

// checkEtcdPorts finds a taken port before the cluster comes to depend on this host.
func checkEtcdPorts(cfg *config.Member) error {
	if cfg.Etcd.SocketOpts.ReusePort {
		return nil
	}
	return errors.Join(
		checkPorts("client", slices.Concat(cfg.Etcd.ListenClientUrls, cfg.Etcd.ListenClientHttpUrls)),
		checkPorts("peer", cfg.Etcd.ListenPeerUrls),
	)
}

func checkPorts(role string, urls []url.URL) error {
	for _, address := range tcpAddresses(urls) {
		listener, err := listen(role, "tcp", address)
		if err != nil {
			return err
		}
		if err := listener.Close(); err != nil {
			return err
		}
	}
	return nil
}

// listenersOf returns the TCP addresses that a member must have to itself.
func listenersOf(cfg *config.Member) (listeners []contact.Listener) {
	add := func(role string, addresses []string) {
		for _, address := range addresses {
			listeners = append(listeners, contact.Listener{Role: role, Address: address})
		}
	}
	if !cfg.Etcd.SocketOpts.ReusePort {
		add("client", tcpAddresses(slices.Concat(cfg.Etcd.ListenClientUrls, cfg.Etcd.ListenClientHttpUrls)))
		add("peer", tcpAddresses(cfg.Etcd.ListenPeerUrls))
	}
	add("status", tcpAddresses(cfg.StatusURLs))
	add("agent", cfg.AgentListen)
	return listeners
}

func isTCP(u url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

func tcpAddresses(urls []url.URL) []string {
	var addresses []string
	for _, u := range urls {
		if isTCP(u) && !slices.Contains(addresses, u.Host) {
			addresses = append(addresses, u.Host)
		}
	}
	return addresses
}
