package plan

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// propose lists hosts for a new generation, the first of them among the voters.
func propose(generation model.Generation, hosts []*model.Report, maxVoters int) model.Bootstrap {
	bootstrap := model.Bootstrap{Generation: generation}
	voters := firstVoters(hosts, maxVoters)
	var listed []model.Member
	for i, host := range hosts {
		listed = append(listed, newMember(host, listed))
		bootstrap.Participants = append(bootstrap.Participants, model.Participant{Member: listed[i], Spare: !slices.Contains(voters, host)})
	}
	return bootstrap
}

// newMember gives a host a name that none of the others has.
func newMember(host *model.Report, others []model.Member) model.Member {
	name := host.Name
	if slices.ContainsFunc(others, func(m model.Member) bool { return m.Name == name }) {
		name += "-" + host.Address
	}
	return model.Member{ID: host.NextID, Name: name, Address: host.Address, PeerURLs: host.PeerURLs}
}

// proposals returns the bootstraps that include this host and whose proposers stand by them.
func (o Observation) proposals() []model.Bootstrap {
	proposers := filter(o.others(), func(r *model.Report) bool {
		return r.Promise != nil && r.Promise.Bootstrap.Includes(o.Self) && r.Promise.Bootstrap.Proposer() == r.Address
	})
	return each(proposers, func(r *model.Report) model.Bootstrap { return r.Promise.Bootstrap })
}

// stepPromised sees a bootstrap through, or leaves it once it cannot succeed.
func stepPromised(o Observation) Decision {
	bootstrap := o.Self.Promise.Bootstrap
	state, complete := Joining, completeCreation
	if bootstrap.Recovery != nil {
		state, complete = Recovering, completeRecovery
	}
	if successor, ok := first(o.others(), func(r *model.Report) bool { return r.HoldsData() && r.Generation.DescendsFrom(bootstrap.Generation) }); ok {
		return do(state, Abort{}, "%s holds a generation that has replaced this bootstrap", successor.Address)
	}
	holders := filter(o.others(), func(r *model.Report) bool {
		return r.Disk == model.Intact && r.Generation.ClusterID == bootstrap.Generation.ClusterID
	})
	if len(holders) == 0 {
		return complete(o, bootstrap)
	}
	if source, ok := o.sourceAmong(holders); ok {
		return o.copyFrom(state, source, "it holds the new generation")
	}
	switch {
	case holders[0].Lists(o.Self.NextID):
		return wait(state, "", "waiting for %s to start etcd", holders[0].Address)
	case o.Self.HoldsData():
		// Freed of their promises, enough such hosts would start the old generation again.
		return do(state, SetAside{}, "generation %d has replaced it", bootstrap.Generation.Number)
	}
	return do(state, Abort{}, "the cluster has formed, and this host is not one of its voters")
}

// undecided describes the hosts that are not known to have promised.
func (o Observation) undecided(bootstrap model.Bootstrap) []string {
	var undecided []string
	for _, participant := range bootstrap.Participants {
		if host := o.host(participant.Address); !host.Answers() || !bootstrap.PromisedBy(host.Report) {
			undecided = append(undecided, host.Describe())
		}
	}
	return undecided
}

func (o Observation) moved(s model.Participant) bool {
	return slices.ContainsFunc(o.everyone(), func(r *model.Report) bool { return r.NextID == s.ID && r.Address != s.Address })
}

// deserted says who has left a bootstrap, once it is sure that nobody has written its seed member.
func (o Observation) deserted(bootstrap model.Bootstrap) string {
	// An unreachable host may hold the seed member, and would need this host's vote.
	if !all(bootstrap.Participants, func(s model.Participant) bool { return o.host(s.Address).Answers() || o.moved(s) }) {
		return ""
	}
	if participant, ok := first(bootstrap.Participants, o.moved); ok {
		return "the host that promised at " + participant.Address + " has moved"
	}
	if participant, ok := first(bootstrap.Participants, func(s model.Participant) bool { return !bootstrap.Includes(o.host(s.Address).Report) }); ok {
		return participant.Address + " has left the bootstrap"
	}
	return ""
}
