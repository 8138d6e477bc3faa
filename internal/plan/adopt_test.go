package plan_test

import (
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
)

func TestAdoption(t *testing.T) {
	members := []model.Member{{ID: 1, Address: "a"}, {ID: 2, Address: "b"}, {ID: 3, Address: "c"}}
	holder := func(m model.Member) model.Report {
		return model.Report{Address: m.Address, ID: m.ID, Disk: model.Intact, Members: members, Generation: model.Generation{ClusterID: 9}}
	}
	agentAt := func(o *plan.Observation, r model.Report) {
		o.Peers = append(o.Peers, model.Peer{Address: r.Address, Report: &r, Reachable: true})
	}
	// Host a holds data of etcd 3.4, and so does b, which has an agent. Nothing answers at c.
	for name, test := range map[string]struct {
		change func(*plan.Observation)
		want   string
	}{
		"a silent peer may be old":       {func(*plan.Observation) {}, "no agent answers for c"},
		"also after the copy":            {func(o *plan.Observation) { o.Adoption.Pending = false }, "no agent answers for c"},
		"not in a cluster of 3.5":        {func(o *plan.Observation) { o.Adoption.Version = "3.5.0" }, "keep a copy"},
		"nor if a member already runs":   {func(o *plan.Observation) { o.Peers[0].Report.Running = true }, "keep a copy"},
		"nor if a member saw it removed": {func(o *plan.Observation) { o.Peers[0].Report.Removed = []model.ID{3} }, "keep a copy"},
		"a peer must be asked first":     {func(o *plan.Observation) { o.Adoption.Version, o.Adoption.Versions = "3.5.0", nil }, "asking c"},
		"a live old peer always counts": {func(o *plan.Observation) {
			o.Adoption.Version, o.Adoption.Versions[3], o.Peers[0].Report.Running = "3.5.0", "3.4.37", true
		}, "c runs etcd 3.4.37"},
		"a peer that was upgraded": {func(o *plan.Observation) { o.Adoption.Versions[3] = "3.10.0" }, "keep a copy"},
		"a blank agent in its place": {func(o *plan.Observation) {
			agentAt(o, model.Report{Address: "c", Disk: model.Blank})
		}, "keep a copy"},
		"its disk at a new address": {func(o *plan.Observation) { agentAt(o, holder(model.Member{ID: 3, Address: "d"})) }, "keep a copy"},
		"no room":                   {func(o *plan.Observation) { o.Adoption.Version, o.Adoption.Shortfall = "3.6.0", 1 }, "lacks 1 MiB"},
		"v2 keys": {func(o *plan.Observation) {
			o.Adoption.V2Keys = []string{"/a\n", "/b", "/c", "/d", "/e"}
		}, `("/a\n", "/b", "/c", and 2 more)`},
		"unreadable": {func(o *plan.Observation) { o.Adoption.Problem = "it is torn" }, "untouched: it is torn"},
		"adopted":    {func(o *plan.Observation) { o.Adoption.Version, o.Adoption.Pending = "3.5.0", false }, "start etcd"},
	} {
		t.Run(name, func(t *testing.T) {
			o := plan.Observation{Self: new(holder(members[0])), CalledAll: true, Adoption: plan.Adoption{
				Stock:    model.Stock{Pending: true, Version: "3.4.0", Peers: members},
				Versions: map[model.ID]string{2: "", 3: ""},
			}}
			agentAt(&o, holder(members[1]))
			test.change(&o)
			if got := plan.Next(o).Reason; !strings.Contains(got, test.want) {
				t.Errorf("got %q, want %q in it", got, test.want)
			}
		})
	}
}
