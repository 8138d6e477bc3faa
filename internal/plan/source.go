package plan

import (
	"fmt"
	"slices"
)

// RevisionJump is how far a new generation's revision lies above every earlier
// one, so that no cache mistakes the new history for the old.
const RevisionJump = 1_000_000_000

// Origin is where a generation's first data comes from.
type Origin string

// The origins.
const (
	FromNothing  Origin = "no data"
	FromDisk     Origin = "its disk"
	FromBackup   Origin = "the backup"
	FromSnapshot Origin = "the operator's snapshot"
)

// rank orders copies as Raft does, within a generation. Nil is the worst.
func (h *Head) rank() []uint64 {
	if h == nil {
		return nil
	}
	return []uint64{h.Generation.Number, h.Position.Term, h.Position.Index}
}

// best prefers the first of equals.
func best(heads ...*Head) *Head {
	return slices.MaxFunc(heads, func(a, b *Head) int { return slices.Compare(a.rank(), b.rank()) })
}

// holdings returns a host's data, and its backup of the lineage; either may be nil.
func (o Observation) holdings(r *Report, lineage string) (disk, backup *Head) {
	if r.Disk == Intact {
		disk = &Head{Generation: o.identify(r.Generation), Position: r.Position}
	}
	if head, ok := first(r.Backups, func(h Head) bool { return h.Generation.Lineage == lineage }); ok {
		backup = &head
	}
	return disk, backup
}

func (o Observation) newestBackup() (Head, bool) {
	var heads []Head
	for _, r := range o.everyone() {
		heads = append(heads, r.Backups...)
	}
	if len(heads) == 0 {
		return Head{}, false
	}
	return slices.MaxFunc(heads, func(a, b Head) int { return a.Time.Compare(b.Time) }), true
}

// chooseSource depends on the promises alone, so every host comes to the same
// builder, and there is never a second one.
func (o Observation) chooseSource(attempt Attempt, chosen string) (builder string, build Build) {
	promiseOf := func(address string) *Promise { return o.host(address).Report.Promise }
	builder, build.Origin = attempt.Voters()[0].Address, FromNothing
	consider := func(address string, origin Origin, head *Head) {
		if best(build.Source, head) != build.Source {
			builder, build.Origin, build.Source = address, origin, head
		}
	}
	for _, m := range attempt.Voters() {
		if chosen == "" || chosen == m.Address {
			consider(m.Address, FromDisk, promiseOf(m.Address).Disk)
		}
	}
	var held []*Head
	for _, seat := range attempt.Seats {
		promise := promiseOf(seat.Address)
		held = append(held, promise.Disk, promise.Backup, promise.Damaged)
		if chosen == "" && !seat.Spare {
			consider(seat.Address, FromBackup, promise.Backup)
		}
	}
	held = filter(held, func(h *Head) bool { return h != nil })
	slices.SortStableFunc(held, func(a, b *Head) int { return slices.Compare(b.rank(), a.rank()) })

	build.Highest = int64(attempt.Generation.Number-2) * RevisionJump
	for _, head := range held {
		build.Highest = max(build.Highest, head.Position.Revision)
	}
	if order := attempt.Recovery.Order; order != nil && order.Snapshot != nil {
		builder, build.Origin = chosen, FromSnapshot
		build.Highest = max(build.Highest, order.Snapshot.Highest)
		build.Source = &Head{Position: Position{Revision: order.Snapshot.Revision}}
		if len(held) > 0 {
			build.Source.Generation = held[0].Generation
			build.Source.Position.Term, build.Source.Position.Index = held[0].Position.Term, held[0].Position.Index
		}
	}
	if build.Source != nil {
		held = append([]*Head{build.Source}, held...)
	}
	build.Generation = attempt.Generation
	build.Generation.Forks = o.forks(held, attempt.Recovery.Supersedes)
	return builder, build
}

// forks makes an ancestor of all that the hosts hold, the losers of a conflict
// too, so that their absent members give way when they return.
func (o Observation) forks(held []*Head, superseded []ID) []Fork {
	var forks, older []Fork
	for _, head := range held {
		forks = append(forks, Fork{ClusterID: head.Generation.ClusterID, Position: head.Position, Time: o.Now})
		older = append(older, head.Generation.Forks...)
	}
	for _, id := range superseded {
		forks = append(forks, Fork{ClusterID: id, Time: o.Now})
	}
	// An ancestor that has been left twice counts from the later time.
	slices.SortStableFunc(older, func(a, b Fork) int { return b.Time.Compare(a.Time) })
	seen := map[ID]bool{0: true}
	return filter(append(forks, older...), func(f Fork) bool {
		first := !seen[f.ClusterID]
		seen[f.ClusterID] = true
		return first
	})
}

func (b Build) reason() string {
	switch b.Origin {
	case FromNothing:
		return "no data is left anywhere, and an operator asked to begin again"
	case FromSnapshot:
		return fmt.Sprintf("from %s, at revision %d", b.Origin, b.Source.Position.Revision)
	default:
		return fmt.Sprintf("from %s, the best source: %s, term %d, log index %d", b.Origin, b.Source.Generation, b.Source.Position.Term, b.Source.Position.Index)
	}
}
