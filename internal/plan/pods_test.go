package plan

import (
	"testing"

	"github.com/autoetcd/autoetcd/internal/model"
)

func TestPodsGoByTheirNamesExceptInCommands(t *testing.T) {
	const self, other = "db-0.db.apps.svc.cluster.local:2380", "db-1.db.apps.svc.cluster.local:2380"
	o := Observation{Self: &model.Report{Address: self, RosterKind: model.Ordinals, Roster: []string{self, other}}}
	if got, want := ShortNames(o, other+" is full; run `x --member "+other+"`"), "db-1 is full; run `x --member "+other+"`"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := o.adviseStart(other), "see what is wrong with `kubectl -n apps describe pod db-1`"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
