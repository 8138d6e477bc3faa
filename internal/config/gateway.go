package config

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/autoetcd/autoetcd/internal/etcd/flags"
	"github.com/autoetcd/autoetcd/internal/kube"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// Gateway is the configuration of a gateway.
type Gateway struct {
	Listen   []string // host:port
	Seeds    roster.Source
	DataDir  string // "" remembers nothing
	Cluster  string // "" is any
	Warnings []string
}

// GatewayFlags are the flags of `autoetcd gateway`, as typed.
type GatewayFlags struct {
	Peers, DaemonSet, Listen, DataDir, Cluster string
	PeerPort                                   int
}

// Load checks the flags.
func (f GatewayFlags) Load() (*Gateway, error) {
	g := &Gateway{DataDir: f.DataDir, Cluster: f.Cluster}
	if _, err := parseClusterName(f.Cluster); err != nil && f.Cluster != "" {
		return nil, usagef("--cluster: %w", err)
	}
	for item := range strings.SplitSeq(f.Listen, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		address, err := parseListener(item)
		if err != nil {
			return nil, usagef("--listen %s: %w", roster.Quote(item), err)
		}
		g.Listen = appendNew(g.Listen, address)
	}
	switch {
	case len(g.Listen) == 0:
		return nil, usagef("--listen is missing; give an address such as 127.0.0.1:2379")
	case f.PeerPort < 1 || f.PeerPort > math.MaxUint16:
		return nil, usagef("--peer-port %d is not a port from 1 to %d", f.PeerPort, math.MaxUint16)
	case (f.Peers == "") == (f.DaemonSet == ""):
		return nil, usagef("name the members' hosts with one of %s and %s", peers, daemonSet)
	case f.DaemonSet != "":
		ref, err := kube.ParseRef(f.DaemonSet)
		if err != nil {
			return nil, usagef("%s: %w", daemonSet, err)
		}
		// Only the IP family counts, and the API's is the cluster's first.
		g.Seeds = kube.DaemonSet(ref, roster.Join(cmp.Or(os.Getenv("KUBERNETES_SERVICE_HOST"), loopback), f.PeerPort))
	default:
		var listed listing
		if err := listed.readPeers(strings.TrimSpace(f.Peers), f.PeerPort); err != nil {
			return nil, blame(fmt.Errorf("%s: %w", peers, err))
		}
		g.Seeds = listed.source
	}
	return g, nil
}

func parseListener(text string) (string, error) {
	if scheme, rest, ok := strings.Cut(strings.ToLower(text), "://"); ok && (scheme == "http" || scheme == "https") {
		text = strings.TrimSuffix(rest, "/")
	}
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		return "", fmt.Errorf("expected host:port, such as %s:%d", loopback, defaultClientPort)
	}
	port, err := roster.ParsePort(portText)
	return roster.Join(host, port), err
}

// LoadProxy returns the gateway that stock etcd's options ask for with --proxy=on. It returns
// nil if they are Load's to judge.
func LoadProxy(args, environ []string) (*Gateway, error) {
	own := newOptions()
	stock, err := flags.Parse(own.flags, args, environ)
	if wanted := err == nil && stock.Proxy; !wanted {
		return nil, nil
	}
	l := &loader{own: own, stock: stock, Member: &Member{Mode: Stock, Etcd: stock.Config, Warnings: stock.Warnings}}
	if err := l.readVariables(environ); err != nil {
		return nil, err
	}
	if err := l.fillDirs(); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(l.DataDir, "member")); err == nil {
		return nil, nil // as in stock etcd, a member's data outranks the flag
	}

	l.peer.port = own.peerPort
	if err := l.readRoster(); err != nil {
		return nil, err
	}
	if l.listed.source == nil {
		return nil, usagef("proxy mode needs the members' peer URLs; give --initial-cluster or ETCD_INITIAL_CLUSTER")
	}
	g := &Gateway{Seeds: l.listed.source, DataDir: l.DataDir}
	if own.isSet("cluster") {
		g.Cluster = own.cluster
	}
	for _, u := range l.Etcd.ListenClientUrls {
		if !IsTCP(u) {
			return nil, usagef("proxy mode cannot listen on %s; give an http or https URL", u.Redacted())
		}
		g.Listen = appendNew(g.Listen, u.Host)
	}
	// Stock etcd ended TLS here. To pass plain text through instead would drop a guard in silence.
	if !l.Etcd.ClientTLSInfo.Empty() || !l.Etcd.PeerTLSInfo.Empty() || l.Etcd.ClientAutoTLS || l.Etcd.PeerAutoTLS {
		return nil, usagef("proxy mode passes TLS through to the members and uses no certificate; remove the certificate options, and give the clients their own")
	}
	g.Warnings = l.Warnings
	return g, nil
}

func (l *loader) checkProxy() error {
	switch {
	case !l.stock.Proxy:
	case l.Mode == Run:
		return usagef("--proxy=on and ETCD_PROXY=on are not for a member; use `autoetcd gateway`")
	default:
		l.warnf("proxy mode is ignored: the data directory holds a member")
	}
	return nil
}
