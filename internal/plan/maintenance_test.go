package plan

import (
	"testing"

	"github.com/autoetcd/autoetcd/internal/model"
)

func TestTheLastMemberOfAQuickRollingRestartIsNeeded(t *testing.T) {
	members := []model.Member{{ID: 1, Address: "a"}, {ID: 2, Address: "b"}, {ID: 3, Address: "c"}}
	report := func(m model.Member, ready, justStarted bool) *model.Report {
		return &model.Report{
			Address: m.Address, ID: m.ID, Disk: model.Intact, Generation: model.Generation{ClusterID: 1, Lineage: "l", Number: 1},
			Members: members, Running: ready || justStarted, Ready: ready, JustStarted: justStarted,
		}
	}
	for name, row := range map[string]struct{ ready, justStarted, needed bool }{
		"has just restarted":          {true, true, true},
		"has yet to report it serves": {false, true, true},
		"has its clients back":        {true, false, false},
		"has stopped too":             {false, false, false},
	} {
		o := Observation{Self: report(members[0], true, false), Peers: []model.Peer{
			{Address: "b", Reachable: true, Report: report(members[1], true, true)},
			{Address: "c", Reachable: true, Report: report(members[2], row.ready, row.justStarted)},
		}}
		if got := Needed(o); got != row.needed {
			t.Errorf("c %s: needed is %t", name, got)
		}
	}
}
