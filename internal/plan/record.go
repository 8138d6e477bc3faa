package plan

import (
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// NewRecord returns the record of data that is about to be installed, whose membership is given.
func NewRecord(o Observation, generation model.Generation, members []model.Member) model.Record {
	m, listed := first(members, func(m model.Member) bool { return m.ID == o.Self.NextID })
	return model.Record{
		Cluster: o.Self.Cluster, Generation: generation, Advertised: o.Advertised,
		Moved: listed && !samePlace(m.PeerURLs, o.Self.PeerURLs), JoinedBeside: o.joinsBeside(members),
	}
}

// RecordOfCopy is NewRecord for a copy of a member's database.
func RecordOfCopy(o Observation, source *model.Report) model.Record {
	record := NewRecord(o, source.Generation, source.Members)
	record.Retired, record.Removals, record.MinCAVersion = source.Retired, source.Removals, source.Trust.MinVersion
	// In a bootstrap every member begins with the seed's keys, so none has others to lose.
	if o.Self.Promise == nil {
		record.CopiedFrom = originOf(source)
	}
	return record
}

// missingFromRecord brings this host's record up to what the other members know (rule 4).
func (c cluster) missingFromRecord() (_ SaveRecord, why string, ok bool) {
	old := c.Record
	record := model.Record{
		Retired: c.retirements(), MinCAVersion: c.minCAVersion(), Removals: c.removals(c.Self),
		Advertised: old.Advertised, Moved: c.movedSince(old), JoinedBeside: old.JoinedBeside,
	}
	if len(c.Advertised) > 0 {
		record.Advertised = c.Advertised
	}
	if old.CopiedFrom != 0 && !c.allAgree() {
		record.CopiedFrom = old.CopiedFrom
	}
	record.Generation, why = c.recordedGeneration()
	switch {
	case why != "":
	case len(record.Retired) > len(old.Retired):
		why = "an operator has retired a host"
	case record.MinCAVersion != c.Self.Trust.MinVersion:
		why = "all have moved to the new CAs, so the old ones are no longer trusted"
	case !slices.Equal(record.Removals, old.Removals):
		why = "the members have changed"
	case !slices.Equal(record.Advertised, old.Advertised):
		why = "this host advertises " + list(record.Advertised)
	case record.Moved != old.Moved:
		why = "the membership has this host's peer URLs"
	case record.CopiedFrom != old.CopiedFrom:
		return SaveRecord{Record: record, Minor: true}, "every voter has the keys that this member copied", true
	}
	return SaveRecord{Record: record}, why, why != ""
}

// recordedGeneration gives a reason if the generation differs from this host's.
// Where nobody has a record, the leader starts a lineage for the data.
func (c cluster) recordedGeneration() (g model.Generation, why string) {
	self := c.Self
	others := c.related(self, sameCluster)
	informed := filter(others, func(r *model.Report) bool { return r.Generation.Known() })
	if leader, ok := first(informed, (*model.Report).Leads); ok && leader.Generation.Lineage != self.Generation.Lineage {
		return leader.Generation, "the leader supplied the lineage"
	}
	if self.Generation.Known() {
		return self.Generation, ""
	}
	if len(informed) > 0 {
		return informed[0].Generation, informed[0].Address + " supplied the lineage"
	}
	for _, w := range c.Witnesses {
		if w.Generation != nil && w.Generation.ClusterID == self.Generation.ClusterID {
			return *w.Generation, w.Name + " supplied the lineage"
		}
	}
	if known := c.identify(self.Generation); known.Known() {
		return known, "the backup supplied the lineage"
	}
	if !self.Leads() || len(others)+1 < len(filter(self.Members, func(m model.Member) bool { return !m.Unstarted })) || slices.ContainsFunc(c.Witnesses, Witness.unreachable) {
		return self.Generation, ""
	}
	return model.Generation{ClusterID: self.Generation.ClusterID, Lineage: c.Fresh.Lineage.String(), Number: 1, Token: self.Token},
		"no member has a record of this data's lineage, so it starts one"
}

// retirements returns every retired ID that this host or another member knows of.
func (o Observation) retirements() []model.ID {
	retired := slices.Concat(o.Self.Retired, o.Retiring)
	for _, r := range o.related(o.Self, sameCluster) {
		retired = append(retired, r.Retired...)
	}
	slices.Sort(retired)
	return slices.Compact(retired)
}
