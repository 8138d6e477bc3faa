package backup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

func TestChooseCuts(t *testing.T) {
	t.Parallel()
	now := time.Unix(1e9, 0)
	// generation takes the ages in hours of its snapshots, oldest first, and then of its log's end.
	generation := func(g model.Generation, ages ...int) held {
		h := held{archive: new(Repository).archiveOf(g)}
		for _, age := range ages {
			h.snapshots = append(h.snapshots, object{name: fmt.Sprint(age), time: now.Add(-time.Duration(age) * time.Hour).UnixNano()})
		}
		h.recorded, h.last, h.snapshots = true, h.snapshots[len(ages)-1], h.snapshots[:len(ages)-1]
		h.last.Position = model.Position{Index: 9, Revision: 9}
		return h
	}
	unrelated, forkedEarly := second, second
	unrelated.Forks = nil
	forkedEarly.Forks = []model.Fork{{ClusterID: first.ClusterID, Position: model.Position{Index: 5, Revision: 5}}}

	for _, c := range []struct {
		name string
		// The first is the cluster's own. The retention is 10 hours.
		generations []held
		want        string
	}{
		{"all is recent", []held{generation(first, 9, 1, 0)}, ""},
		{"the newest expired snapshot stays", []held{generation(first, 30, 11, 9, 0)}, "1 before 11"},
		{"an idle cluster keeps its last state", []held{generation(first, 90, 80, 80)}, "1 before 80"},
		{"an ancestor holds the start of the retention", []held{generation(second, 5, 0), generation(first, 40, 30, 20)}, "1 before 30"},
		{"an ancestor is no longer needed", []held{generation(second, 15, 0), generation(first, 30, 20)}, "2 before 15, all of 1"},
		{"another branch", []held{generation(unrelated, 15, 0), generation(first, 30, 20)}, "2 before 15"},
		{"an ancestor took writes after the fork", []held{generation(forkedEarly, 15, 0), generation(first, 30, 20)}, "2 before 15"},
	} {
		var got []string
		for _, cut := range chooseCuts(c.generations, c.generations[0].archive, now, Options{Retention: 10 * time.Hour}) {
			if cut.base == nil {
				got = append(got, fmt.Sprint("all of ", cut.generation.Number))
			} else {
				got = append(got, fmt.Sprint(cut.generation.Number, " before ", cut.base.name))
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: it deletes %q, want %q", c.name, got, c.want)
		}
	}
}
