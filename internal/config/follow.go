package config

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/kube"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// relookAfter is how long a name that did not resolve is left alone.
const relookAfter = 10 * time.Second

func (l *loader) followRoster() error {
	scheme := l.Etcd.AdvertisePeerUrls[0].Scheme
	switch l.listed.flag {
	case "":
		l.Roster = roster.New(roster.Host{Name: l.Name, Scheme: scheme, Address: l.Address})
		return nil
	case daemonSet:
		l.Roster = kube.DaemonSet(l.own.daemonSet, l.Address)
		return nil
	case statefulSet:
		if l.own.zone != "" {
			l.own.node = ""
		}
		l.Roster = kube.StatefulSet(l.own.statefulSet, l.Address, l.own.node)
		return nil
	}
	f := &follower{
		source: l.listed.source, flag: l.listed.flag, machine: l.here.Machine,
		scheme: scheme, address: l.Address, places: l.places, lookedUp: map[string]time.Time{},
	}
	for host := range l.places {
		f.lookedUp[host] = time.Now()
	}
	r, err := f.Roster()
	if err != nil {
		return blame(err)
	}
	l.Roster = f
	if _, fixed := l.listed.source.(roster.Roster); fixed {
		l.Roster = r
	}
	return nil
}

// A follower holds each version of a roster to what Load checked in the first, and keeps this
// host's entry under the address that the member started with, however an edit spells it.
type follower struct {
	source          roster.Source
	flag            string
	machine         roster.Machine
	scheme, address string

	mu       sync.Mutex
	places   map[string]roster.Place
	lookedUp map[string]time.Time
	good     roster.Roster
}

func (f *follower) Roster() (roster.Roster, error) {
	r, err := f.source.Roster()

	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		return f.good, err
	}
	hosts := slices.Clone(r.Hosts)
	listed := false
	for i, h := range hosts {
		self := f.isSelf(h.Address)
		switch {
		// A stock cluster may be half-way through a change of scheme.
		case h.Scheme != "" && h.Scheme != f.scheme && f.flag != initialCluster:
			return f.good, fmt.Errorf("%s lists %s://%s, but this member speaks %s to its peers; correct the entry, or the peer URLs and certificates",
				f.flag, h.Scheme, h.Address, f.scheme)
		case self && listed:
			return f.good, fmt.Errorf("%s lists this host (%s) more than once; keep one entry", f.flag, f.address)
		case self:
			hosts[i].Address, listed = f.address, true
		}
	}
	f.good = roster.New(hosts...)
	return f.good, nil
}

// isSelf answers from what is known. A new name is looked up in the background, and counts
// as another host until the answer is in.
func (f *follower) isSelf(address string) bool {
	if address == f.address || portOf(address) != portOf(f.address) {
		return address == f.address
	}
	host := hostOf(address)
	place := f.places[host]
	if ip, err := netip.ParseAddr(host); err == nil {
		place.IPs = []netip.Addr{ip}
	}
	if !place.Resolved() && time.Since(f.lookedUp[host]) > relookAfter {
		f.lookedUp[host] = time.Now()
		go func() {
			found := f.machine.Locate(context.Background(), host)
			f.mu.Lock()
			defer f.mu.Unlock()
			f.places[host] = found[host]
		}()
	}
	return place.Meets(f.places[hostOf(f.address)])
}
