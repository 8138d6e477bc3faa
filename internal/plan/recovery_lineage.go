package plan

import (
	"cmp"

	"github.com/autoetcd/autoetcd/internal/model"
)

func (o Observation) lineageToContinue(request *model.Request) string {
	holders := filter(o.everyone(), func(r *model.Report) bool { return r.Disk == model.Intact })
	if request != nil && request.History != nil {
		return cmp.Or(request.History.Generation.Lineage, o.Fresh.Lineage.String())
	}
	if survivors := o.survivors(); len(survivors) > 0 {
		holders = survivors
	}
	if len(holders) > 0 {
		return cmp.Or(o.identify(mostAuthoritative(holders).Generation).Lineage, o.Fresh.Lineage.String())
	}
	if backup, ok := o.newestBackup(); ok {
		return backup.Generation.Lineage
	}
	if w, ok := o.witnessed(); ok {
		return w.Generation.Lineage
	}
	if damaged, ok := first(o.everyone(), func(r *model.Report) bool { return r.Generation.Known() }); ok {
		return damaged.Generation.Lineage
	}
	return o.Fresh.Lineage.String()
}

// knownGenerations returns every generation that a disk, a backup or a witness names.
func (o Observation) knownGenerations() []model.Generation {
	var generations []model.Generation
	for _, r := range o.everyone() {
		generations = append(generations, r.Generation)
		for _, head := range r.Backups {
			generations = append(generations, head.Generation)
		}
	}
	for _, w := range o.Witnesses {
		if w.Generation != nil {
			generations = append(generations, *w.Generation)
		}
	}
	return generations
}

func (o Observation) highestGeneration() (highest uint64) {
	for _, g := range o.knownGenerations() {
		highest = max(highest, g.Number)
	}
	for _, r := range o.everyone() {
		if r.Promise != nil {
			highest = max(highest, r.Promise.Bootstrap.Generation.Number)
		}
	}
	return highest
}

// identify fills in a generation whose record was lost, if anyone else has it.
func (o Observation) identify(g model.Generation) model.Generation {
	if g.Known() {
		return g
	}
	if known, ok := first(o.knownGenerations(), func(other model.Generation) bool { return other.Known() && other.ClusterID == g.ClusterID }); ok {
		return known
	}
	return g
}
