// Package initer stands in for the init container of Contiv's etcd: it turns the ETCD_INIT_*
// variables into the arguments of the member on this machine.
package initer

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/roster"
	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

const prefix = "ETCD_INIT_"

// The server's shell splits and expands the arguments, and nothing can quote them.
var shellSafe = lazy.Regexp(`^[\pL\pN_./:@%+=,~-]*$`)

// Settings are the checked variables.
type Settings struct {
	ArgsFile string

	dataDir                 string
	entries                 []entry
	client, peer, localhost endpoint
	onLocalhost             bool
}

type entry struct{ text, name, host string }

type endpoint struct {
	scheme string
	port   int
}

func (e endpoint) at(host string) string { return e.scheme + "://" + roster.Join(host, e.port) }

// A reader keeps the first mistake that it meets.
type reader struct {
	getenv func(string) (string, bool)
	err    error
}

func (r *reader) failf(name, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(prefix+name+": "+format, args...)
	}
}

// text returns a variable, which is required if it has no fallback.
func (r *reader) text(name, fallback string) string {
	value, _ := r.getenv(prefix + name)
	if value = cmp.Or(strings.TrimSpace(value), fallback); value == "" {
		r.failf(name, "it is unset or empty; give it a value")
	}
	return value
}

func (r *reader) endpoint(schemeName, portName, scheme, port string) endpoint {
	e := endpoint{scheme: strings.ToLower(r.text(schemeName, scheme))}
	if e.scheme != "http" && e.scheme != "https" {
		r.failf(schemeName, "%.60q is neither http nor https", e.scheme)
	}
	var err error
	if e.port, err = roster.ParsePort(r.text(portName, port)); err != nil {
		r.failf(portName, "%w", err)
	}
	return e
}

func (r *reader) checkShellSafe(name, value string) {
	if !shellSafe().MatchString(value) {
		r.failf(name, "%s would not pass through the shell whole; use only letters, digits and _./:@%%+=,~-", roster.Quote(value))
	}
}

func (r *reader) entries(defaultPort int) (entries []entry) {
	const name = "CLUSTER"
	list, set := r.getenv(prefix + name)
	if !set {
		r.failf(name, "it is unset; list the members as name=http://host:port,...")
	}
	items := strings.FieldsFunc(list, func(c rune) bool { return c == ',' || c == '\n' || c == '\r' })
	if len(list) > roster.MaxBytes || len(items) > roster.MaxHosts {
		r.failf(name, "it may hold %d entries in %d KiB", roster.MaxHosts, roster.MaxBytes>>10)
		return nil
	}
	for _, item := range items {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		h, err := roster.ParseEntry(item, defaultPort)
		if err != nil {
			r.failf(name, "entry %s: %w", roster.Quote(item), err)
		} else if h.Name == "" {
			r.failf(name, "entry %s has no name; write name=http://host:port", roster.Quote(item))
		}
		r.checkShellSafe(name, h.Name)
		r.checkShellSafe(name, strings.NewReplacer("[", "", "]", "").Replace(item)) // around an IPv6 address
		host, _ := roster.Split(h.Address)
		entries = append(entries, entry{item, h.Name, host})
	}
	return entries
}

// Read checks the variables. getenv is like os.LookupEnv.
func Read(getenv func(string) (string, bool)) (Settings, error) {
	r := &reader{getenv: getenv}
	s := Settings{
		ArgsFile:    r.text("ARGSFILE", ""),
		dataDir:     r.text("DATA_DIR", ""),
		client:      r.endpoint("LISTEN_PROTOCOL", "LISTEN_PORT", "http", ""),
		peer:        r.endpoint("LISTEN_PEER_PROTOCOL", "PEER_PORT", "http", ""),
		onLocalhost: r.text("LISTEN_ON_LOCALHOST", "1") == "1",
	}
	s.localhost = r.endpoint("LISTEN_LOCALHOST_PROTOCOL", "LISTEN_LOCALHOST_PORT", s.client.scheme, fmt.Sprint(s.client.port))
	s.entries = r.entries(s.peer.port)
	r.checkShellSafe("DATA_DIR", s.dataDir)
	return s, r.err
}

// Cluster returns the list of members, without spaces.
func (s Settings) Cluster() string {
	var texts []string
	for _, e := range s.entries {
		texts = append(texts, e.text)
	}
	return strings.Join(texts, ",")
}

// Member is the entry that is on this machine.
type Member struct {
	Name string
	IP   netip.Addr
	Args string // one line
}

// Find returns the first entry that leads to an address of one of the machine's interfaces.
func (s Settings) Find(ctx context.Context, machine roster.Machine) (Member, bool) {
	var hosts []string
	for _, e := range s.entries {
		hosts = append(hosts, e.host)
	}
	places := machine.Locate(ctx, hosts...)
	for _, e := range s.entries {
		if ip := places[e.host].Local; slices.Contains(machine.IPs, ip) {
			return Member{Name: e.name, IP: ip, Args: s.args(e, ip.String())}, true
		}
	}
	return Member{}, false
}

// args advertises the host as it is listed, and listens on its IP, since etcd binds no name.
func (s Settings) args(e entry, ip string) string {
	listen := s.client.at(ip)
	if local := s.localhost.at("127.0.0.1"); s.onLocalhost && local != listen {
		listen += "," + local
	}
	return strings.Join([]string{
		"--name", e.name,
		"--initial-advertise-peer-urls", s.peer.at(e.host), "--listen-peer-urls", s.peer.at(ip),
		"--advertise-client-urls", s.client.at(e.host), "--listen-client-urls", listen,
		"--initial-cluster", s.Cluster(), "--data-dir", s.dataDir,
	}, " ") + "\n"
}
