package plan

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Screen has hosts of another --initial-cluster-token count as not answering, as
// do those of another --cluster. Neither side then joins, adds or waits for the other.
func Screen(self *model.Report, peers []model.Peer) []model.Peer {
	return each(peers, func(p model.Peer) model.Peer {
		if p.Report != nil && otherToken(self, p.Report) {
			return model.Peer{Address: p.Address, OtherToken: true, Problem: "it has another --initial-cluster-token"}
		}
		return p
	})
}

func (o Observation) hearsOtherToken() bool {
	return slices.ContainsFunc(o.Peers, func(p model.Peer) bool { return p.OtherToken })
}

// otherToken goes by the recorded token and the flag alike, since etcd ignores the flag once there is data.
func otherToken(a, b *model.Report) bool {
	if k := relationOf(a, b); k != unknown && k != foreign {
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
