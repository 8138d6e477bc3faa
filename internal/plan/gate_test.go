package plan

import (
	"errors"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/internal/model"
)

// The gate must refuse by itself, whatever Next has decided, so these ask its evidence directly.
func TestTheGateNamesTheCopyThatSurvives(t *testing.T) {
	old := model.Generation{ClusterID: 1, Lineage: "l", Number: 1}
	later := model.Generation{ClusterID: 2, Lineage: "l", Number: 2, Forks: []model.Fork{{ClusterID: 1, Position: model.Position{Term: 2, Index: 10}}}}
	member := func(address string, id model.ID, generation model.Generation, change func(*model.Report)) *model.Report {
		r := &model.Report{
			Address: address, ID: id, Disk: model.Intact, Generation: generation,
			Position: model.Position{Term: 2, Index: 10}, Members: []model.Member{{ID: id, Address: address}},
		}
		change(r)
		return r
	}
	asIs := func(*model.Report) {}
	leads := func(r *model.Report) { r.Running, r.Ready, r.Leader = true, true, r.ID }
	removedA := func(r *model.Report) { leads(r); r.Removed = []model.ID{10} }
	vanished := func(r *model.Report) { r.Running, r.Vanished = true, true }

	for name, c := range map[string]struct {
		self, other *model.Report
		action      Action
		// survivor is empty for a refusal.
		survivor string
	}{
		"a removed member":           {member("a", 10, old, asIs), member("b", 11, old, removedA), SetAside{}, "committed this member's removal"},
		"a member":                   {member("a", 10, old, asIs), member("b", 11, old, leads), SetAside{}, ""},
		"a member of another":        {member("a", 10, old, asIs), member("b", 11, model.Generation{ClusterID: 3}, removedA), SetAside{}, ""},
		"an ancestor":                {member("a", 10, old, asIs), member("b", 11, later, leads), SetAside{}, "generation 2 on b"},
		"an ancestor past the fork":  {member("a", 10, old, func(r *model.Report) { r.Position.Index++ }), member("b", 11, later, leads), SetAside{}, ""},
		"an ancestor of one at rest": {member("a", 10, old, asIs), member("b", 11, later, asIs), SetAside{}, ""},
		"deleted files":              {member("a", 10, old, vanished), member("b", 11, old, leads), Stop{}, ""},
		"deleted files, removed":     {member("a", 10, old, vanished), member("b", 11, old, removedA), Stop{}, "the data of b"},
		"a record on deleted files":  {member("a", 10, old, vanished), member("b", 11, old, leads), SaveRecord{}, ""},
		"a copy over data":           {member("a", 10, old, asIs), member("b", 11, later, leads), Copy{From: member("b", 11, later, leads)}, ""},
		"a seed with no promise":     {member("a", 10, old, asIs), member("b", 11, old, asIs), WriteSeed{}, ""},
		"history that is kept":       {member("a", 10, old, leads), member("b", 11, old, func(r *model.Report) { r.KeepsHistory = true }), Compact{}, ""},
		"the only voter":             {member("a", 10, old, leads), member("b", 11, old, asIs), Remove{Member: model.Member{ID: 10}}, ""},
	} {
		o := Observation{Self: c.self, Peers: []model.Peer{{Address: "b", Report: c.other, Reachable: true}}, CalledAll: true}
		if !IsGated(c.self, c.action) {
			t.Errorf("%s: %s passes no gate", name, c.action)
		}
		if got := o.survivorOf(c.action); !strings.Contains(got, c.survivor) || (got == "") != (c.survivor == "") {
			t.Errorf("%s: the survivor is %q, want %q", name, got, c.survivor)
		}
		if _, err := Allow(o, c.action); errors.Is(err, ErrNoEvidence) != (c.survivor == "") {
			t.Errorf("%s: the gate says %v", name, err)
		}
	}
}
