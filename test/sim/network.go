package sim

import (
	"math/bits"
	"slices"
	"strings"
)

// addressBook numbers the addresses, so that a set of them is one word.
type addressBook []string

type addressSet uint64

func (b *addressBook) of(addresses ...string) (set addressSet) {
	for _, address := range addresses {
		i := slices.Index(*b, address)
		if i < 0 {
			i, *b = len(*b), append(*b, address)
		}
		set |= 1 << i
	}
	return set
}

func (b *addressBook) sorted(set addressSet) []string {
	addresses := make([]string, 0, bits.OnesCount64(uint64(set)))
	for ; set != 0; set &= set - 1 {
		addresses = append(addresses, (*b)[bits.TrailingZeros64(uint64(set))])
	}
	slices.Sort(addresses)
	return addresses
}

func (s addressSet) has(h *host) bool { return s&h.place != 0 }

// wiring is a host's place in the network, and what is wrong with it.
type wiring struct {
	place addressSet
	faults
}

type faults struct {
	// A host that is cut off reaches nobody, and one that is split off only others that are.
	cut, split bool
	// blocked are the addresses that it cannot dial. They may still dial it.
	blocked addressSet
	// The agents of others cannot call a walled host, and Raft does not reach a deaf one.
	walled, deaf bool
}

func (h *host) dials(other *host) bool {
	return h.awake() && other.awake() && !h.cut && !other.cut && h.split == other.split && !h.blocked.has(other)
}

func (h *host) calls(other *host) bool { return h.dials(other) && !other.walled }

// linked needs only one of the two to dial, as etcd's transport does.
func (h *host) linked(other *host) bool {
	if h == other || !h.running || !other.running || h.clusterID() != other.clusterID() || h.deaf || other.deaf {
		return false
	}
	return (h.dials(other) || other.dials(h)) && h.sendsTo(other) && other.sendsTo(h)
}

// sendsTo reports whether h's Raft transport accepts the other, and has its present address.
func (h *host) sendsTo(other *host) bool {
	if urls, ok := h.routes[other.disk.id]; ok && !slices.Contains(h.disk.applied.removed, other.disk.id) {
		return addressIn(urls) == other.address
	}
	if m, ok := h.disk.applied.member(other.disk.id); ok {
		return m.Address == other.address
	}
	return !slices.Contains(h.disk.applied.removed, other.disk.id)
}

func urlsOf(address string) []string { return []string{"http://" + address + ":2380"} }

func addressIn(urls []string) string {
	address, _, _ := strings.Cut(strings.TrimPrefix(urls[0], "http://"), ":")
	return address
}
