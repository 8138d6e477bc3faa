package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Voters spread over the zones as evenly as the hosts allow (rule 21). A swap adds a spare as
// learner, promotes it, and only then removes a voter, so the cluster never tolerates fewer failures.

// byNeedOfZone orders hosts by how much their zones need another voter, given the voters' zones.
// A host with no zone comes last. Where none has one, all are equal.
func byNeedOfZone(taken []string) func(a, b *model.Report) int {
	rank := func(r *model.Report) []uint64 {
		if r.Zone == "" {
			return []uint64{1}
		}
		return []uint64{0, uint64(count(taken, r.Zone)), bit(r.Zone != r.LeaderZone)}
	}
	return func(a, b *model.Report) int { return slices.Compare(rank(a), rank(b)) }
}

// firstVoters picks the voters of a new generation: the first host, those with data, and then by zone.
func firstVoters(hosts []*model.Report, maxVoters int) []*model.Report {
	one := min(1, len(hosts))
	voters, rest := slices.Clone(hosts[:one]), slices.Clone(hosts[one:])
	for len(rest) > 0 && len(voters) < maxVoters {
		byZone := byNeedOfZone(each(voters, func(r *model.Report) string { return r.Zone }))
		next := slices.MinFunc(rest, func(a, b *model.Report) int {
			return cmp.Or(cmp.Compare(bit(a.Disk != model.Intact), bit(b.Disk != model.Intact)), byZone(a, b))
		})
		voters, rest = append(voters, next), slices.DeleteFunc(rest, func(r *model.Report) bool { return r == next })
	}
	return voters
}

// zoneOf is empty if a member has none, or this process has never heard it.
func (c cluster) zoneOf(m model.Member) string {
	if host, ok := c.owner(m); ok {
		return host.Zone
	}
	return c.host(m.Address).Zone
}

func (c cluster) hasZones() bool {
	return slices.ContainsFunc(c.hosts, func(r *model.Report) bool { return r.Zone != "" })
}

// workingZones has one entry for each member in sight. One that is not may be about to be replaced.
func (c cluster) workingZones() []string {
	return each(filter(c.managed(), func(m model.Member) bool { return c.owned(m) && !c.hasStalled(m) }), c.zoneOf)
}

// crowdedZone returns the zone that has the most voters.
func (c cluster) crowdedZone() (zone string, voters int) {
	zones := slices.Sorted(slices.Values(each(c.view.Voters(), c.zoneOf)))
	for _, z := range zones {
		if n := count(zones, z); z != "" && n > voters {
			zone, voters = z, n
		}
	}
	return zone, voters
}

// maySwap reports whether every member is a sound voter with a zone and the same keys, and none is about to pause.
func (c cluster) maySwap() bool {
	return c.hasZones() && len(c.view.Alarms) == 0 && len(c.differing()) == 0 && all(c.managed(), func(m model.Member) bool {
		host, _ := c.owner(m)
		return !m.Learner && c.ready(m) && host.Zone != "" && !host.Vanished && !host.HoldsLock && host.LockHolder == 0 && !stalled(host)
	})
}

// beginSwap adds a spare whose zone has at least two voters fewer than another.
func (c cluster) beginSwap() *Decision {
	if !c.maySwap() || len(c.view.Members)-len(c.view.Voters()) >= max(1, c.Policy.MaxLearners) {
		return nil
	}
	crowded, most := c.crowdedZone()
	zones := c.workingZones()
	spare, ok := first(c.candidates(), func(r *model.Report) bool {
		return r.Zone != "" && count(zones, r.Zone)+2 <= most && lacksRoom(r, c.view.DatabaseSize()) == "" && r.Trouble == ""
	})
	if !ok {
		return nil
	}
	m := newMember(spare, c.view.Members)
	m.PeerURLs, m.Learner = c.unclaimedSpelling(m, m.PeerURLs), true
	return new(do(Healthy, AddMember{Member: m}, "zone %s has %d voters, and its zone %s has %d", crowded, most, spare.Zone, count(zones, spare.Zone)))
}

// joinsBeside returns the voters of a cluster that is full without this host. While they all
// remain, its swap is unfinished. That tells it from a voter that a person has added, who stays.
func (o Observation) joinsBeside(members []model.Member) []model.ID {
	voters := filter(members, func(m model.Member) bool { return !m.Learner })
	joinsAsLearner := slices.ContainsFunc(members, func(m model.Member) bool { return m.ID == o.Self.NextID && m.Learner })
	if o.Self.Zone == "" || !joinsAsLearner || len(voters) < o.Policy.MaxVoters {
		return nil
	}
	return each(voters, func(m model.Member) model.ID { return m.ID })
}

// endSwap removes a voter of the most crowded zone, if possible not the leader.
func (c cluster) endSwap() *Decision {
	voters := c.view.Voters()
	if len(voters) <= c.Policy.MaxVoters || !c.maySwap() {
		return nil
	}
	newcomer, unfinished := first(voters, func(m model.Member) bool {
		host, _ := c.owner(m)
		return len(host.JoinedBeside) > 0 && all(host.JoinedBeside, c.view.Lists)
	})
	if !unfinished {
		return nil
	}
	_, most := c.crowdedZone()
	zones := c.workingZones()
	crowd := filter(voters, func(m model.Member) bool { return count(zones, c.zoneOf(m)) == most })
	leaver := slices.MaxFunc(crowd, func(a, b model.Member) int {
		rank := func(m model.Member) []uint64 { return []uint64{bit(m.ID != newcomer.ID), bit(m.ID != c.view.Leader)} }
		return cmp.Or(slices.Compare(rank(a), rank(b)), strings.Compare(a.Address, b.Address))
	})
	step := c.remove(leaver, "zone %s has %d voters, and %s has joined in its place", c.zoneOf(leaver), most, newcomer.Address)
	if step.Action != nil {
		step.State = Healthy
	}
	return step
}

func (c cluster) zoneWarnings() (warnings []string) {
	voters := c.view.Voters()
	if zone := c.view.LeaderZone; zone != "" && all(voters, func(m model.Member) bool { return c.owned(m) && c.zoneOf(m) != zone }) {
		warnings = append(warnings, fmt.Sprintf("no voter is in zone %s, which --leader-zone names; check --zone on each host", zone))
	}
	if !c.hasZones() {
		return warnings
	}
	if without := filter(voters, func(m model.Member) bool { return c.owned(m) && c.zoneOf(m) == "" }); len(without) > 0 {
		warnings = append(warnings, fmt.Sprintf("the voters are not spread over zones while %s has none; give every host a --zone", memberAddresses(without)))
	}
	if zone, most := c.crowdedZone(); len(voters) > 2 && len(voters)-most < quorum(len(voters)) {
		warnings = append(warnings, fmt.Sprintf("the loss of zone %s would cost quorum, as it has %d of the %d voters; run hosts in three zones or more", zone, most, len(voters)))
	}
	return warnings
}
