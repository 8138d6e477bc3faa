package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Origin is where a generation's first data comes from.
type Origin string

// The origins.
const (
	FromNothing  Origin = "no data"
	FromDisk     Origin = "its disk"
	FromBackup   Origin = "the backup"
	FromSnapshot Origin = "the operator's snapshot"
)

// dataCopy is data that one host could start a generation from.
type dataCopy struct {
	model.Head
	address string
	origin  Origin
}

// copiesOn lists the intact disks, and then the backups.
func (o Observation) copiesOn(hosts []*model.Report) (copies []dataCopy) {
	for _, r := range hosts {
		if r.Disk == model.Intact && !awaitsData(r) {
			copies = append(copies, dataCopy{o.headOf(r), r.Address, FromDisk})
		}
	}
	for _, r := range hosts {
		for _, head := range r.Backups {
			copies = append(copies, dataCopy{head, r.Address, FromBackup})
		}
	}
	return copies
}

// copiesOfOneLineage leaves out the backups of other clusters.
func (o Observation) copiesOfOneLineage(hosts []*model.Report) []dataCopy {
	lineage := o.lineageToContinue(nil)
	return filter(o.copiesOn(hosts), func(c dataCopy) bool { return c.origin == FromDisk || c.Generation.Lineage == lineage })
}

func (o Observation) headOf(r *model.Report) model.Head {
	return model.Head{Generation: o.identify(r.Generation), Position: r.Position}
}

// bestCopy prefers the first of equals.
func bestCopy(copies []dataCopy) (dataCopy, bool) {
	if len(copies) == 0 {
		return dataCopy{}, false
	}
	return slices.MaxFunc(copies, func(a, b dataCopy) int { return a.Compare(b.Head) }), true
}

// sourceOf picks the copy that a recovery starts from.
func (o Observation) sourceOf(recovery *model.Recovery, hosts []*model.Report) dataCopy {
	var copies []dataCopy
	switch request := recovery.Request; {
	case request == nil:
		copies = o.copiesOfOneLineage(hosts)
	case request.History != nil:
		copies = copiesOf(*request.History, o, hosts)
	case request.Snapshot != nil:
		return dataCopy{model.Head{Position: model.Position{Revision: request.Snapshot.Revision}}, recovery.Proposer, FromSnapshot}
	}
	source, ok := bestCopy(copies)
	if !ok {
		return dataCopy{address: recovery.Proposer, origin: FromNothing}
	}
	// Of equal copies, this host's spares passing the decision on.
	if own, ok := first(copies, func(c dataCopy) bool {
		return c.address == o.Self.Address && c.origin == source.origin && c.Generation.ClusterID == source.Generation.ClusterID && c.Compare(source.Head) == 0
	}); ok {
		return own
	}
	return source
}

func (o Observation) seedFrom(source dataCopy, bootstrap model.Bootstrap, hosts []*model.Report) WriteSeed {
	held := each(filter(hosts, (*model.Report).HoldsData), o.headOf)
	for _, r := range hosts {
		held = append(held, filter(r.Backups, func(h model.Head) bool { return h.Generation.Lineage == bootstrap.Generation.Lineage })...)
	}
	slices.SortStableFunc(held, func(a, b model.Head) int { return b.Compare(a) })

	seed := WriteSeed{Generation: bootstrap.Generation, Voters: votersWith(bootstrap, source.address), Origin: source.origin, Source: source.Head}
	seed.Removals = o.removalsAtSeed(seed.Voters, hosts)
	seed.Highest = int64(bootstrap.Generation.Number-2) * model.RevisionJump
	for _, head := range held {
		seed.Highest = max(seed.Highest, head.Position.Revision)
	}
	parent := source.Head
	if request := bootstrap.Recovery.Request; request == nil {
		seed.Generation.Loss = fmt.Sprintf("generation %d was rebuilt automatically by %s from %s, at revision %d: a later write that only a lost disk had is lost",
			bootstrap.Generation.Number, source.address, source.origin, source.Position.Revision)
	} else if request.History == nil {
		if request.Snapshot != nil {
			seed.Highest = max(seed.Highest, request.Snapshot.Highest)
		}
		if len(held) > 0 {
			parent = held[0]
		}
	}
	seed.Generation.RequestID = bootstrap.RequestID()
	seed.Generation.Token = cmp.Or(parent.Generation.Token, o.Self.Token)
	seed.Generation.Forks = forks(parent, held, bootstrap.Recovery.Supersedes)
	return seed
}

// votersWith gives the source host a voter's place, if it was to be a spare.
func votersWith(a model.Bootstrap, source string) []model.Member {
	voters := a.Voters()
	if participant, ok := first(a.Participants, func(s model.Participant) bool { return s.Address == source && s.Spare }); ok {
		voters[len(voters)-1] = participant.Member
	}
	return voters
}

// forks makes an ancestor of all that the hosts hold, the losers of a conflict too,
// so that their absent members give way when they return, unless they hold more.
func forks(parent model.Head, held []model.Head, superseded []model.ID) []model.Fork {
	var others []model.Fork
	for _, head := range held {
		others = append(append(others, model.Fork{ClusterID: head.Generation.ClusterID, Position: head.Position}), head.Generation.Forks...)
	}
	for _, id := range superseded {
		others = append(others, model.Fork{ClusterID: id, Position: firstPosition})
	}
	forks := []model.Fork{{ClusterID: parent.Generation.ClusterID, Position: parent.Position}}
	for _, fork := range others {
		// An ancestor that has been left twice counts from the later point.
		switch i := slices.IndexFunc(forks, func(f model.Fork) bool { return f.ClusterID == fork.ClusterID }); {
		case i < 0:
			forks = append(forks, fork)
		case i > 0 && forks[i].Position.Before(fork.Position):
			forks[i] = fork
		}
	}
	return filter(forks, func(f model.Fork) bool { return f.ClusterID != 0 })
}

func (b WriteSeed) reason() string {
	switch b.Origin {
	case FromNothing:
		return "no data is in reach, and an operator asked to begin again"
	case FromSnapshot:
		return fmt.Sprintf("from %s, at revision %d", b.Origin, b.Source.Position.Revision)
	default:
		return fmt.Sprintf("from %s, the best source: %s, term %d, log index %d", b.Origin, b.Source.Generation, b.Source.Position.Term, b.Source.Position.Index)
	}
}
