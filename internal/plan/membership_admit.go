package plan

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Screen has the hosts that this one has nothing to do with count as not answering, as
// do those of another --cluster. Neither side then joins, adds or waits for the other.
func Screen(self *model.Report, peers []model.Peer) []model.Peer {
	home := homeOf(self, peers)
	return each(peers, func(p model.Peer) model.Peer {
		switch {
		case p.Report == nil:
		case otherToken(self, p.Report):
			return model.Peer{Address: p.Address, OtherToken: true, Problem: "it has another --initial-cluster-token"}
		case unrelated(self, p.Report), home != nil && unrelated(home, p.Report) && p.Report.HoldsData() && !expects(p.Report, self.Address):
			return model.Peer{Address: p.Address, Problem: "it is not of this cluster"}
		}
		return p
	})
}

// homeOf returns a member of the cluster that a blank host is returning to, if it is.
func homeOf(self *model.Report, peers []model.Peer) *model.Report {
	if self.HoldsData() || !self.CalledAsEtcd() {
		return nil
	}
	home, _ := first(peers, func(p model.Peer) bool {
		return p.Report != nil && expects(p.Report, self.Address) && !otherToken(self, p.Report)
	})
	return home.Report
}

// expects reports whether a host's cluster has a member at an address, or is replacing one there.
func expects(r *model.Report, address string) bool {
	return r.HasMemberAt(address) || hasOpenRemoval(r.Removals, address, true)
}

// unrelated reports whether nothing but a stale --initial-cluster brings two hosts together (rule 15).
func unrelated(a, b *model.Report) bool {
	if !a.CalledAsEtcd() || !b.CalledAsEtcd() || !a.HoldsData() && !b.HoldsData() {
		return false
	}
	k := relationOf(a, b)
	return (k == unknown || k == foreign) && !countsOn(a, b) && !countsOn(b, a) && (a.ID != b.ID || a.ID == 0)
}

func countsOn(r, other *model.Report) bool {
	named := func(address string) bool { return address != r.Address && slices.Contains(r.Roster, address) }
	if r.Promise != nil && slices.ContainsFunc(r.Promise.Bootstrap.Participants, func(p model.Participant) bool { return p.Address == other.Address }) {
		return true
	}
	// A disk that does not tell its members knows no more than a blank one.
	if len(r.Members) == 0 {
		return named(other.Address) || slices.ContainsFunc(other.Members, func(m model.Member) bool { return named(m.Address) })
	}
	return expects(r, other.Address) || !r.RosterIsInitial && named(other.Address)
}

func (o Observation) hearsOtherToken() bool {
	return slices.ContainsFunc(o.Peers, func(p model.Peer) bool { return p.OtherToken })
}

// otherToken goes by the recorded token and the flag alike, since etcd ignores the flag once there is data.
func otherToken(a, b *model.Report) bool {
	if k := relationOf(a, b); k != unknown && k != foreign {
		return false
	}
	// etcd also ignores it for a member that a person has added.
	added := func(r, other *model.Report) bool {
		return other.JoinOnly && slices.ContainsFunc(r.Members, func(m model.Member) bool { return m.Unstarted && m.Address == other.Address })
	}
	if added(a, b) || added(b, a) {
		return false
	}
	ours, theirs := tokensOf(a), tokensOf(b)
	if len(ours) > 0 && len(theirs) > 0 {
		return !slices.ContainsFunc(ours, func(token string) bool { return slices.Contains(theirs, token) })
	}
	// A cluster with no token is still not that of a host which has one, and lists only itself.
	alone := func(r, other *model.Report) bool {
		return r.Token != "" && slices.Equal(r.Roster, []string{r.Address}) && other.HoldsData()
	}
	return alone(a, b) || alone(b, a)
}

func tokensOf(r *model.Report) []string {
	return filter([]string{r.Generation.Token, r.Token}, func(token string) bool { return token != "" })
}

// admits reports whether a host may become a member without a person adding it.
func (o Observation) admits(host *model.Report) bool {
	keepsOut := func(r *model.Report) bool { return r.HoldsData() && o.keptOut(r, host) }
	return o.mayHaveData(host) && (host.HoldsData() || !host.CalledAsEtcd() || !slices.ContainsFunc(o.everyone(), keepsOut))
}

// mayHaveData reports whether a host may be given a copy of the data. With auth on
// and no peer certificates, anyone could ask for one, so a member must list it (rule 16).
func (o Observation) mayHaveData(host *model.Report) bool {
	if host.HoldsData() {
		return true
	}
	holders := filter(o.everyone(), (*model.Report).HoldsData)
	guarded := slices.ContainsFunc(holders, func(r *model.Report) bool { return r.Auth && !r.PeerCerts })
	return !guarded || slices.ContainsFunc(holders, func(r *model.Report) bool {
		return slices.Contains(r.Roster, host.Address) || r.HasMemberAt(host.Address)
	})
}
