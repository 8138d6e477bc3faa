package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/roster"
	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

// A listing is the roster as it was given at start.
type listing struct {
	flag    string // that gave it; "" if none did
	source  roster.Source
	entries []entry
}

// An entry is a listed host.
type entry struct {
	roster.Host
	// Address first. Only --initial-cluster can give a host more than one.
	addresses []string
}

// The flags that give a roster.
const (
	peers          = "--peers"
	initialCluster = "--initial-cluster"
	daemonSet      = "--kube-daemonset"
	statefulSet    = "--kube-statefulset"
)

func (l *loader) readRoster() error {
	given := filter([]string{peers, daemonSet, statefulSet}, func(flag string) bool { return l.own.isSet(flag[2:]) })
	if l.stock.IsSet("initial-cluster") || l.here.discovered != "" {
		given = append(given, initialCluster)
	}
	if len(given) > 1 {
		return usagef("%s and %s both list the hosts; remove one of them", given[0], given[1])
	} else if len(given) == 1 {
		l.listed.flag = given[0]
	}
	l.RosterIsInitial = l.listed.flag == initialCluster || l.listed.flag == ""
	l.fillWitness()

	var err error
	switch l.listed.flag {
	case peers:
		err = l.listed.readPeers(l.own.peers, l.peer.port)
	case initialCluster:
		err = l.listed.readInitialCluster(l.Etcd.InitialCluster, l.peer.port)
	}
	if err != nil {
		return l.unlessSpent(blame(fmt.Errorf("%s: %w", l.listed.flag, err)))
	}
	return nil
}

func (s *listing) readPeers(text string, defaultPort int) error {
	if path, isFile := strings.CutPrefix(text, "@"); isFile {
		file, err := roster.OpenFile(path, defaultPort)
		if err != nil {
			return err
		}
		s.source = file
	} else {
		hosts, err := roster.Parse(text, defaultPort)
		if err != nil {
			return err
		}
		s.source = roster.New(hosts...)
	}
	r, err := s.source.Roster()
	for _, h := range r.Hosts {
		s.entries = append(s.entries, entry{h, []string{h.Address}})
	}
	return err
}

// readInitialCluster differs from readPeers in that a name may repeat, once for each URL of its host.
func (s *listing) readInitialCluster(text string, defaultPort int) error {
	var firsts []string
	others := map[string][]string{}
	for item := range strings.SplitSeq(withoutWildcards(text), ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		h, err := roster.ParseEntry(item, defaultPort)
		if err != nil {
			return fmt.Errorf("entry %s: %w", roster.Quote(item), err)
		}
		if _, seen := others[h.Name]; seen && h.Name != "" {
			others[h.Name] = append(others[h.Name], h.Address)
			continue
		}
		others[h.Name] = nil
		firsts = append(firsts, item)
	}
	if err := s.readPeers(strings.Join(firsts, ","), defaultPort); err != nil {
		return err
	}
	for i, e := range s.entries {
		for _, address := range others[e.Name] {
			if !slices.Contains(s.entries[i].addresses, address) {
				s.entries[i].addresses = append(s.entries[i].addresses, address)
			}
		}
	}
	return nil
}

var wildcardURL = lazy.Regexp(`://(0\.0\.0\.0|\[::\]):`)

// withoutWildcards spells out where stock etcd lands when it dials a wildcard. Its own release
// notes start a container that advertises http://0.0.0.0:2380.
func withoutWildcards(urls string) string {
	return wildcardURL().ReplaceAllLiteralString(urls, "://"+loopback+":")
}

func describe(entries []entry) string {
	const most = 8
	var addresses []string
	for _, e := range entries[:min(len(entries), most)] {
		addresses = append(addresses, e.Address)
	}
	if len(entries) > most {
		addresses = append(addresses, fmt.Sprintf("and %d more", len(entries)-most))
	}
	return strings.Join(addresses, ", ")
}
