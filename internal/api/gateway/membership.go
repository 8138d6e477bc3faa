package gateway

import (
	"cmp"
	"slices"
)

// An identity tells one cluster from another. Stock etcd has only the ID.
type identity struct {
	ClusterID  string `json:"cluster_id"`
	Lineage    string `json:"lineage,omitempty"`
	Generation uint64 `json:"generation,omitempty"`
}

// isKin holds across a recovery, which changes the ID, and an adoption, which adds the lineage.
func (i identity) isKin(other identity) bool {
	if i.Lineage != "" && other.Lineage != "" {
		return i.Lineage == other.Lineage
	}
	return i.ClusterID == other.ClusterID
}

type member struct {
	Peer   string `json:"peer"`             // host:port
	Client string `json:"client,omitempty"` // host:port; unknown while a member is silent
	Voter  bool   `json:"voter"`
}

// A membership is a cluster's hosts, sorted by peer address.
type membership struct {
	identity
	Members []member `json:"members"`
}

func (m membership) find(peer string) (member, bool) {
	if i := slices.IndexFunc(m.Members, func(m member) bool { return m.Peer == peer }); i >= 0 {
		return m.Members[i], true
	}
	return member{}, false
}

func (m membership) equal(other membership) bool {
	return m.identity == other.identity && slices.Equal(m.Members, other.Members)
}

func sortMembers(members []member) {
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.Peer, b.Peer) })
}

// A authority is how far a host's account of the membership can be trusted.
type authority int

const (
	cutOff   authority = iota // from the quorum, so it may be stale
	unproven                  // stock etcd, which does not say
	inQuorum
	leading
)

// A view is one host's account of its cluster.
type view struct {
	membership
	host      string // the peer address that was asked
	name      string // of the cluster; stock etcd has none
	authority authority
	// These are peer addresses.
	unready, unreachable []string
}

// An outcome is what one round of asking amounts to.
type outcome struct {
	membership
	backends []Backend
	strays   []string // hosts that answer for another cluster
}

// conclude updates what is known from the views of some of the hosts that were asked.
func conclude(known membership, name string, views []view, asked int) outcome {
	named := filter(views, func(v view) bool {
		return name == "" || v.name == name || v.name == "" && v.isKin(known.identity)
	})
	kin := kinOf(known.identity, named)
	if len(kin) == 0 {
		// Another cluster is ours only at first sight, or once it has taken over most of the hosts.
		if party := largestParty(named); len(known.Members) == 0 || len(party) > asked/2 {
			known, kin = membership{}, party
		}
	}

	var o outcome
	for _, v := range views {
		if !slices.ContainsFunc(kin, func(k view) bool { return k.host == v.host }) {
			o.strays = append(o.strays, v.host)
		}
	}
	current := filter(kin, func(v view) bool { return v.Generation >= known.Generation || v.ClusterID == known.ClusterID })
	best := mostTrusted(current)
	o.membership = merge(known, best)
	for _, m := range o.Members {
		if !m.Voter || m.Client == "" || slices.Contains(o.strays, m.Peer) {
			continue
		}
		serves := slices.ContainsFunc(current, func(v view) bool {
			return v.host == m.Peer && v.ClusterID == o.ClusterID && v.authority > cutOff
		})
		answers := slices.ContainsFunc(views, func(v view) bool { return v.host == m.Peer })
		o.backends = append(o.backends, Backend{
			Address: m.Client, Ready: serves && !slices.Contains(best.unready, m.Peer), Unreachable: !answers && slices.Contains(best.unreachable, m.Peer),
		})
	}
	return o
}

func kinOf(i identity, views []view) []view {
	return filter(views, func(v view) bool { return v.isKin(i) })
}

func largestParty(views []view) (largest []view) {
	for _, v := range views {
		party := kinOf(v.identity, views)
		if len(largest) == 0 || cmp.Or(cmp.Compare(len(party), len(largest)), cmp.Compare(len(v.Members), len(largest[0].Members))) > 0 {
			largest = party
		}
	}
	return largest
}

func mostTrusted(views []view) view {
	if len(views) == 0 {
		return view{}
	}
	seconded := func(v view) int {
		return len(filter(views, func(other view) bool { return other.equal(v.membership) }))
	}
	return slices.MaxFunc(views, func(a, b view) int {
		return cmp.Or(cmp.Compare(a.Generation, b.Generation), cmp.Compare(a.authority, b.authority), cmp.Compare(seconded(a), seconded(b)))
	})
}

// merge lets a view that may be stale add hosts, but take none away.
func merge(known membership, v view) membership {
	merged := membership{identity: v.identity}
	if v.ClusterID == "" || v.Lineage == "" && v.ClusterID == known.ClusterID {
		merged.identity = known.identity
	}
	if v.authority == cutOff {
		merged.Members = slices.Clone(known.Members)
	}
	for _, m := range v.Members {
		if _, kept := merged.find(m.Peer); !kept {
			before, _ := known.find(m.Peer)
			m.Client = cmp.Or(m.Client, before.Client)
			merged.Members = append(merged.Members, m)
		}
	}
	sortMembers(merged.Members)
	return merged
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
