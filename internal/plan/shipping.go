package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Shipper returns the one member that writes to this host's backup store: the
// leader if it shares that store, else the first ready voter that does.
func Shipper(o Observation) (*model.Report, bool) {
	sharers := filter(o.participants(), func(r *model.Report) bool {
		return o.countsOn(r) && r.Serves() && r.Generation.Known() && r.Shipping.Store != "" && r.Shipping.Store == o.Self.Shipping.Store
	})
	if leader, ok := first(sharers, (*model.Report).Leads); ok {
		return leader, true
	}
	return first(sharers, func(*model.Report) bool { return true })
}

// MayMerge reports whether the backup's log may be merged. A voter with no agent in reach may be of a release that cannot read it then.
func MayMerge(o Observation) bool {
	return !slices.ContainsFunc(o.Self.Voters(), o.cluster(o.Self).agentless)
}

// BackupProblem says what is wrong with the backup, on whichever host of the
// cluster it was seen, or is empty.
func BackupProblem(o Observation) string {
	firstOf := func(text func(model.Shipping) string) string {
		found := text(o.Self.Shipping)
		for _, r := range o.participants() {
			if o.countsOn(r) && text(r.Shipping) != "" {
				found = cmp.Or(found, "on "+r.Address+", "+text(r.Shipping))
			}
		}
		return found
	}
	problems := []string{OtherWriter(o), firstOf(func(s model.Shipping) string { return s.Problem }), firstOf(func(s model.Shipping) string { return s.Loss })}
	return strings.Join(slices.DeleteFunc(problems, func(text string) bool { return text == "" }), "; and ")
}

// NewestBackup is the same on every host that shares a store: the word of the member that ships, or else the best that any knows.
func NewestBackup(o Observation) model.BackupAge {
	store := o.Self.Shipping.Store
	sharers := filter(o.everyone(), func(r *model.Report) bool {
		return o.countsOn(r) && (store == "" || r.Shipping.Store == "" || r.Shipping.Store == store)
	})
	if r, ok := first(sharers, func(r *model.Report) bool { return r.Shipping.Revision > 0 }); ok {
		return model.BackupAge{Revision: r.Shipping.Revision, Age: r.Shipping.Lag}
	}
	return slices.MaxFunc(each(sharers, func(r *model.Report) model.BackupAge { return r.Shipping.Last }), func(a, b model.BackupAge) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(b.Age, a.Age))
	})
}

// OwnBackup returns the end of this host's generation in its store. For a host
// that has none, it is that of the store's newest.
func OwnBackup(o Observation) (model.Head, bool) {
	own := o.Self.Generation.ClusterID
	return first(o.Self.Backups, func(h model.Head) bool { return own == 0 || h.Generation.ClusterID == own })
}

// countsOn reports whether what a host ships is a backup of this host's cluster.
func (o Observation) countsOn(r *model.Report) bool {
	return r.Address == o.Self.Address || !o.Self.HoldsData() || relationOf(o.Self, r) == sameCluster
}
