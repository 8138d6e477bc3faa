package plan

import "slices"

// Screen has hosts of another --initial-cluster-token count as not answering, as
// do those of another --cluster. Neither side then joins, adds or waits for the other.
func Screen(self *Report, peers []Peer) []Peer {
	return each(peers, func(p Peer) Peer {
		if p.Report != nil && otherToken(self, p.Report) {
			return Peer{Address: p.Address, Problem: "it has another --initial-cluster-token"}
		}
		return p
	})
}

// otherToken goes by the recorded token and the flag alike, since etcd ignores the flag once there is data.
func otherToken(a, b *Report) bool {
	if k := a.kinshipOf(b); k != nothing && k != stranger {
		return false
	}
	ours, theirs := a.tokens(), b.tokens()
	if len(ours) > 0 && len(theirs) > 0 {
		return !slices.ContainsFunc(ours, func(token string) bool { return slices.Contains(theirs, token) })
	}
	// A cluster with no token is still not that of a host which has one, and lists only itself.
	alone := func(r, other *Report) bool {
		return r.Token != "" && slices.Equal(r.Roster, []string{r.Address}) && other.HoldsData()
	}
	return alone(a, b) || alone(b, a)
}

func (r *Report) tokens() []string {
	return filter([]string{r.Generation.Token, r.Token}, func(token string) bool { return token != "" })
}

// mayHaveData reports whether a host may be given a copy of the data. With auth on
// and no peer certificates, anyone could ask for one, so a member must list it (rule 16).
func (o Observation) mayHaveData(host *Report) bool {
	if host.HoldsData() {
		return true
	}
	holders := filter(o.everyone(), (*Report).HoldsData)
	guarded := slices.ContainsFunc(holders, func(r *Report) bool { return r.Auth && !r.PeerCerts })
	return !guarded || slices.ContainsFunc(holders, func(r *Report) bool {
		return slices.Contains(r.Roster, host.Address) || r.hasSeatAt(host.Address)
	})
}
