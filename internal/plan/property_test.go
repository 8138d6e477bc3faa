package plan_test

import (
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/autoetcd/autoetcd/internal/plan"
)

// Faults strike between any two steps. The world checks each action as it is
// taken; in the end every host must be healthy, with no person involved.
func TestRandomOutages(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "200", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			_ = f.Value.Set(value)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		names := strings.Fields("a b c d e")[:rapid.IntRange(1, 5).Draw(t, "hosts")]
		w := newWorld(t.Fatalf)
		w.policy.MaxVoters = rapid.SampledFrom([]int{3, 5}).Draw(t, "max voters")
		everyone := strings.Join(names, " ")
		w.run("hosts " + everyone)
		w.run("start " + everyone)

		verbs := strings.Fields("step step step step step step step step start stop wipe cut mend mend")
		for range rapid.IntRange(0, 120).Draw(t, "length") {
			line := rapid.SampledFrom(verbs).Draw(t, "verb") + " " + rapid.SampledFrom(names).Draw(t, "host")
			if rapid.IntRange(0, 8).Draw(t, "pause") == 0 {
				line = rapid.SampledFrom([]string{"settle", "wait 11m"}).Draw(t, "kind")
			}
			w.run(line)
			w.expectOneCluster()
		}

		w.run("mend " + everyone)
		w.run("start " + everyone)
		for range 2 {
			w.settle()
			w.run("wait 11m")
		}
		w.settle()
		for _, h := range w.sorted() {
			d := plan.Next(w.observe(h))
			if d.State != plan.Healthy {
				t.Fatalf("%s ends %s: %s\n%s", h.name, d.State, d.Reason, strings.Join(w.log, "\n"))
			}
		}
	})
}

func (w *world) expectOneCluster() {
	serving := map[plan.ID]bool{}
	for _, h := range w.sorted() {
		if w.canLead(h) {
			serving[h.disk.generation.ClusterID] = true
		}
	}
	if len(serving) > 1 {
		w.fail("two clusters serve:\n%s", strings.Join(w.log, "\n"))
	}
}
