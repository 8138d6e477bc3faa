package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// Retirement finds the host that an operator wants out, by name, address or
// member ID, and checks that the cluster can do without it. A spare's ID is the
// next member ID that it reports.
func Retirement(o Observation, target string) (model.Member, error) {
	if !o.Self.Serves() {
		return model.Member{}, fmt.Errorf("%s has no quorum, so it can remove nobody: ask a ready member, or bring the voters back", o.Self.Address)
	}
	c := o.cluster(o.Self)
	hosts := slices.Clone(c.view.Members)
	for _, spare := range c.candidates() {
		hosts = append(hosts, model.Member{ID: spare.NextID, Name: spare.Name, Address: spare.Address, Learner: true})
	}

	matches := filter(hosts, func(m model.Member) bool { return m.GoesBy(target) })
	known := list(each(hosts, func(m model.Member) string { return m.Name + " at " + m.Address }))
	switch {
	case len(matches) == 0:
		return model.Member{}, fmt.Errorf("no member goes by %q; choose one of %s", target, known)
	case len(matches) > 1:
		return model.Member{}, fmt.Errorf("%q fits several members; give the ID of one: %s", target,
			list(each(matches, func(m model.Member) string { return fmt.Sprintf("%s for %s at %s", m.ID, m.Name, m.Address) })))
	}
	m := matches[0]
	switch {
	case !m.Learner && len(c.view.Voters()) == 1:
		return model.Member{}, errors.New("it is the only voter; add another host first")
	case !c.canSpare(m):
		unhealthy := filter(c.view.Voters(), func(v model.Member) bool { return !c.ready(v) })
		return model.Member{}, fmt.Errorf("removing %s would cost quorum, as %s; bring those back or remove them first", m.Address, c.describe(unhealthy))
	}
	return m, nil
}

// handle is what to type for a member: its address, unless another has taken that.
func (c cluster) handle(m model.Member) string {
	taken := slices.ContainsFunc(c.view.Members, func(other model.Member) bool { return other.ID != m.ID && other.GoesBy(m.Address) })
	if taken || slices.ContainsFunc(c.candidates(), func(r *model.Report) bool { return model.Member{Name: r.Name, Address: r.Address}.GoesBy(m.Address) }) {
		return m.ID.String()
	}
	return m.Address
}

// HasLeft reports whether the retirement of a member or spare is complete.
func HasLeft(o Observation, m model.Member) bool {
	if host := o.host(m.Address); host.Report != nil && host.Report.Disk == model.Retired {
		return true
	}
	return o.Self.HasRemoved(m.ID) || m.ID == o.Self.ID && o.wasRemoved()
}
