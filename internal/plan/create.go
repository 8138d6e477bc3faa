package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// create begins a first generation, but only on unanimity (rule 1).
func create(o Observation) Decision {
	if objection, ok := o.objectionToCreating(); ok {
		return objection
	}
	self := o.Self
	if proposer := self.Roster[0]; proposer != self.Address {
		if bootstrap, ok := first(o.proposals(), func(a model.Bootstrap) bool { return a.Recovery == nil }); ok {
			return do(Waiting, SavePromise{Promise: model.Promise{Bootstrap: bootstrap, MemberID: self.NextID}}, "%s proposes it, and every host is blank", proposer)
		}
		return wait(Waiting, "if this lasts, read the status of "+proposer, "every host is blank; waiting for %s to propose a cluster", proposer)
	}

	hosts := each(self.Roster, func(address string) *model.Report { return o.host(address).Report })
	if bound := filter(hosts, func(r *model.Report) bool { return r.Promise != nil }); len(bound) > 0 {
		return wait(Waiting, "", "waiting for %s to leave an earlier bootstrap", addresses(bound))
	}
	generation := model.Generation{Lineage: o.Fresh.Lineage.String(), Number: 1, ClusterID: o.Fresh.ClusterID}
	generation.Token = cmp.Or(each(hosts, func(r *model.Report) string { return r.Token })...)
	promise := model.Promise{Bootstrap: propose(generation, hosts, o.Policy.MaxVoters), MemberID: self.NextID}
	return do(Waiting, SavePromise{Promise: promise}, "every host is blank and has the same roster")
}

func (o Observation) objectionToCreating() (Decision, bool) {
	self := o.Self
	var unreachable, vanished []string
	for _, p := range o.Peers {
		switch {
		case p.Answers():
		case p.HeldData:
			vanished = append(vanished, p.Describe())
		case slices.Contains(self.Roster, p.Address):
			unreachable = append(unreachable, p.Describe())
		}
	}

	switch {
	case len(vanished) > 0:
		return wait(Waiting, "start autoetcd there, or mend the network; if that data is gone for good, restart autoetcd here to forget it",
			"the cluster that this host knew is unreachable: there is no answer from %s", list(append(vanished, unreachable...))), true
	case self.RosterProblem != "":
		return wait(Waiting, "mend that; this host keeps asking", "a new cluster needs the roster, but %s", self.RosterProblem), true
	case self.JoinOnly || !slices.Contains(self.Roster, self.Address):
		return o.waitToBeJoined(unreachable), true
	case len(unreachable) > 0:
		return wait(Waiting, o.adviseStart("them")+" and let this host reach their peer port, or correct the roster",
			"a new cluster needs an answer from every host, and there is none from %s", list(unreachable)), true
	}
	if o.RaftCaller != 0 && !o.hearsOtherToken() {
		return wait(Waiting, "name a member of that cluster in this host's roster, or remove this host from it with `etcdctl member remove`",
			"the cluster with ID %s sends Raft messages to this host, so this host creates no other", o.RaftCaller), true
	}
	if dissent := o.dissent(); len(dissent) > 0 {
		return wait(Waiting, "give every host the same roster, and none of them --initial-cluster-state=existing",
			"a new cluster needs every host to agree on the roster %s, but %s", list(self.Roster), list(dissent)), true
	}
	if !o.Listened || !o.CalledAll {
		return wait(Waiting, "", "listening for a cluster that already counts this host as a member"), true
	}
	return o.witnessObjects()
}

func (o Observation) waitToBeJoined(unreachable []string) Decision {
	why, fix := "is not in its own roster", "add "+o.Self.Address+" to the roster of every host"
	if o.Self.JoinOnly {
		why, fix = "has --initial-cluster-state=existing", "drop that flag"
	}
	seen := fmt.Sprintf("no host of %s holds a cluster", list(o.Self.Roster))
	if len(unreachable) > 0 {
		seen = "there is no answer from " + list(unreachable)
	}
	return wait(Waiting, "name a running member in the roster; or, for a new cluster, "+fix,
		"this host %s, so it only joins, and %s", why, seen)
}

// dissent describes the roster's hosts that would not create this cluster.
func (o Observation) dissent() []string {
	var dissent []string
	for _, address := range o.Self.Roster {
		switch r := o.host(address).Report; {
		case r == nil:
			dissent = append(dissent, address+" has not been called yet")
		case r.Disk != model.Blank:
			dissent = append(dissent, fmt.Sprintf("%s is %s", address, r.Disk))
		case r.JoinOnly:
			dissent = append(dissent, address+" only joins")
		case !slices.Equal(r.Roster, o.Self.Roster):
			dissent = append(dissent, fmt.Sprintf("%s lists [%s]", address, list(r.Roster)))
		}
	}
	return dissent
}

// completeCreation continues a bootstrap whose seed member no host has written yet.
func completeCreation(o Observation, bootstrap model.Bootstrap) Decision {
	proposes := bootstrap.Proposer() == o.Self.Address && bootstrap.Includes(o.Self)
	// Once a witness has the lineage, no other bootstrap can succeed.
	if proposes && slices.ContainsFunc(o.Witnesses, func(w Witness) bool { return w.attests(bootstrap.Generation) }) {
		return writeSeed(o, bootstrap)
	}
	if o.Self.RosterProblem == "" && !slices.Equal(each(bootstrap.Participants, func(s model.Participant) string { return s.Address }), o.Self.Roster) {
		return do(Waiting, Abort{}, "the roster has changed since this host promised")
	}
	if holder, ok := first(o.others(), (*model.Report).HoldsData); ok {
		return do(Waiting, Abort{}, "%s already holds a cluster", holder.Address)
	}
	if w, ok := o.witnessed(); ok && w.contradicts(bootstrap.Generation) {
		return do(Waiting, Abort{}, "%s records that a cluster existed", w.Name)
	}
	if why := o.deserted(bootstrap); why != "" {
		return do(Waiting, Abort{}, "%s", why)
	}
	if undecided := o.undecided(bootstrap); len(undecided) > 0 {
		return wait(Waiting, "if this lasts, start those hosts and read their status",
			"promised to %s; waiting for %s to promise too", bootstrap, list(undecided))
	}
	if !proposes {
		return wait(Waiting, "", "waiting for %s to write the seed member", bootstrap.Proposer())
	}
	return writeSeed(o, bootstrap)
}

// writeSeed writes the witnesses first, so that no cluster serves without them.
func writeSeed(o Observation, bootstrap model.Bootstrap) Decision {
	if w, ok := first(o.Witnesses, func(w Witness) bool { return w.contradicts(bootstrap.Generation) }); ok {
		return do(Waiting, Abort{}, "%s records another cluster", w.Name)
	}
	if waiting, ok := o.awaitWitness(); ok {
		return waiting
	}
	if w, ok := first(o.Witnesses, Witness.empty); ok {
		return do(Waiting, WriteWitness{Witness: w.Name, Generation: bootstrap.Generation}, "every host has promised")
	}
	return do(Waiting, WriteSeed{Origin: FromNothing, Generation: bootstrap.Generation, Voters: bootstrap.Voters()}, "every host has promised")
}
