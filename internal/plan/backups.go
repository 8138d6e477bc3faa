package plan

import (
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// backups returns how far each generation is backed up, in any host's store.
func (o Observation) backups() (heads []model.Head) {
	for _, r := range o.everyone() {
		for _, head := range r.Backups {
			switch i := slices.IndexFunc(heads, func(h model.Head) bool { return h.Generation.ClusterID == head.Generation.ClusterID }); {
			case i < 0:
				heads = append(heads, head)
			case heads[i].Position.Before(head.Position):
				heads[i] = head
			}
		}
	}
	return heads
}

// newestBackup is of the lineage that the witness records, if there is a backup of that.
func (o Observation) newestBackup() (model.Head, bool) {
	heads := o.backups()
	if len(heads) == 0 {
		return model.Head{}, false
	}
	attested, ok := first(heads, func(h model.Head) bool {
		return slices.ContainsFunc(o.Witnesses, func(w Witness) bool { return w.attests(h.Generation) })
	})
	if !ok {
		attested = heads[0]
	}
	return slices.MaxFunc(filter(heads, func(h model.Head) bool { return h.Generation.Lineage == attested.Generation.Lineage }), model.Head.Compare), true
}

// successorInBackup finds a later generation that these very hosts have run. It holds writes
// that view's disk lacks, as when a host has restored itself before its volume mounted.
func (o Observation) successorInBackup(view *model.Report) *model.Head {
	head, ok := first(o.backups(), func(h model.Head) bool {
		ours := slices.ContainsFunc(h.Voters, func(address string) bool { return address == view.Address || view.HasMemberAt(address) })
		return ours && h.Generation.DescendsFrom(view.Generation)
	})
	if !ok {
		return nil
	}
	return &head
}

func behindBackup(view *model.Report, successor *model.Head) Verdict {
	return Verdict{
		State:  Conflict,
		Reason: fmt.Sprintf("%s holds %s, but the backup holds the later %s, of %s", view.Address, view.Generation, successor.Generation, list(successor.Voters)),
		Advice: fmt.Sprintf("start the hosts that hold the later one; if it is only in the backup, `autoetcd recover` serves it, and `autoetcd recover --keep %s` keeps this disk's data instead", view.Address),
	}
}

// OtherWriter says that another cluster has written to the backup store of this
// host's cluster. It is empty if none is known to have.
func OtherWriter(o Observation) string {
	c, ok := o.visibleCluster()
	if !ok || !c.view.Generation.Known() {
		return ""
	}
	head, ok := o.branchBeside(c.view.Generation)
	if !ok {
		return ""
	}
	return fmt.Sprintf("%s; give each cluster a --backup of its own, or delete that backup if its cluster is gone for good", describeBranch(head))
}

// branchBeside finds a backup with writes that a generation neither has nor was meant to leave behind.
func (o Observation) branchBeside(g model.Generation) (model.Head, bool) {
	return first(o.backups(), func(h model.Head) bool {
		return h.Generation.ClusterID != g.ClusterID && !model.Head{Generation: g}.Contains(h)
	})
}

func describeBranch(head model.Head) string {
	return fmt.Sprintf("another cluster has written to the backup store: %s of lineage %s, with the voters [%s]", head.Generation, head.Generation.Lineage, list(head.Voters))
}
