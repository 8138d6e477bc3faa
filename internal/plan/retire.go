package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Retirement finds the host that an operator wants out, by name, address or
// member ID, and checks that the cluster can do without it. A spare's ID is the
// one that it offers.
func Retirement(o Observation, target string) (Member, error) {
	if !o.Self.Serves() {
		return Member{}, fmt.Errorf("%s has no quorum, so it can remove nobody: ask a ready member, or bring the voters back", o.Self.Address)
	}
	c := o.cluster(o.Self)
	hosts := slices.Clone(c.view.Members)
	for _, spare := range c.candidates() {
		hosts = append(hosts, Member{ID: spare.Offer, Name: spare.Name, Address: spare.Address, Learner: true})
	}

	matches := filter(hosts, func(m Member) bool { return m.goesBy(target) })
	known := list(each(hosts, func(m Member) string { return m.Name + " at " + m.Address }))
	switch {
	case len(matches) == 0:
		return Member{}, fmt.Errorf("no member goes by %q; choose one of %s", target, known)
	case len(matches) > 1:
		return Member{}, fmt.Errorf("%q fits several members; give the ID of one: %s", target,
			list(each(matches, func(m Member) string { return fmt.Sprintf("%s for %s at %s", m.ID, m.Name, m.Address) })))
	}
	m := matches[0]
	switch {
	case !m.Learner && len(c.view.voters()) == 1:
		return Member{}, errors.New("it is the only voter; add another host first")
	case !c.canSpare(m):
		ailing := filter(c.view.voters(), func(v Member) bool { return !c.ready(v) })
		return Member{}, fmt.Errorf("removing %s would cost quorum, as %s; bring those back or remove them first", m.Address, c.describe(ailing))
	}
	return m, nil
}

// handle is what to type for a member: its address, unless another has taken that.
func (c cluster) handle(m Member) string {
	taken := slices.ContainsFunc(c.view.Members, func(other Member) bool { return other.ID != m.ID && other.goesBy(m.Address) })
	if taken || slices.ContainsFunc(c.candidates(), func(r *Report) bool { return Member{Name: r.Name, Address: r.Address}.goesBy(m.Address) }) {
		return m.ID.String()
	}
	return m.Address
}

func (m Member) goesBy(target string) bool {
	host := strings.Trim(m.Address[:max(0, strings.LastIndexByte(m.Address, ':'))], "[]")
	return slices.ContainsFunc([]string{m.Name, m.Address, host, m.ID.String()}, func(s string) bool {
		return strings.EqualFold(s, strings.TrimSpace(target))
	})
}

// HasLeft reports whether the retirement of a member or spare is complete.
func HasLeft(o Observation, m Member) bool {
	if host := o.host(m.Address); host.Report != nil && host.Report.Disk == Retired {
		return true
	}
	return o.Self.removed(m.ID) || m.ID == o.Self.ID && o.wasRemoved()
}
