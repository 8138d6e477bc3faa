package sim

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// edits maps a piece of source to what replaces it.
type edits map[string]string

// mutants each break one safety rule in a file of internal/plan.
var mutants = []struct {
	rule, name, file string
	edits            edits
}{
	{"1", "founds before all have promised", "found.go", edits{"len(undecided) > 0": "false"}},
	{"1", "founds without a witness", "found.go", edits{"Witness.empty); ok": "Witness.empty); ok && false"}},
	{"2", "gives a wiped host its old seat", "join.go", edits{
		"offer := o.Self.Offer": `offer := o.Self.Offer
		if old, ok := first(view.Members, func(m Member) bool { return m.Address == o.Self.Address }); ok && view.Running {
			return do(Joining, Copy{From: view, As: old.ID}, "the seat is there")
		}`,
	}},
	{"5", "takes silence for a lost disk", "cluster.go", edits{
		"if c.claimed(m) || !host.answers() {": "if !c.claimed(m) && !host.answers() { return Blank, true }; if c.claimed(m) {",
	}},
	{"5", "replaces a voter without waiting", "change.go", edits{"c.silentFor(m, c.Policy.ReplaceAfter)": "c.silentFor(m, 0)"}},
	{"5", "removes a voter that the quorum needs", "change.go", edits{"!c.canSpare(m)": "false"}},
	{"6", "rebuilds without waiting", "recover.go", edits{"o.waited(o.lossTimer()) >= o.Policy.RecoverAfter": "true"}},
	{"6", "rebuilds while voters are silent", "loss.go", edits{
		"!c.claimed(m) && !c.isLost(m)":                 "false",
		"return c.isLost(m) ||":                         "return !c.claimed(m) ||",
		"silent := o.silent(expected); len(silent) > 0": "silent := o.silent(expected); false",
	}},
	{"6", "rebuilds from the worst copy", "source.go", edits{"copies = o.copiesOfOneLineage(hosts)": "copies = o.copiesOfOneLineage(hosts)[:1]"}},
	{"7", "starts beside another history", "resume.go", edits{"len(rivals) > 0 && !o.rosterSharesHistory()": "false"}},
	{"7", "drops what an ancestor served after the fork", "resume.go", edits{"if o.outlivedItsFork(o.Self) {": "if false {"}},
	{"13", "carries out an order on other data than was shown", "order.go", edits{"case !ok, now == shown:": "case true:"}},
	{"13", "calls an order refused that another host may commit", "outcome.go", edits{"Outcome{Result: Unknown, Why": "Outcome{Result: Refused, Why"}},
	{"14", "rebuilds unasked beside a damaged disk", "loss.go", edits{"return r.Disk == Damaged }); ok": "return false }); ok"}},
}

func TestTheChecksCatchEachBrokenRule(t *testing.T) {
	for _, mutant := range mutants {
		t.Run("rule "+mutant.rule+" "+mutant.name, func(t *testing.T) {
			t.Parallel()
			original := must(filepath.Abs("../../internal/plan/" + mutant.file))
			source := string(must(os.ReadFile(original)))
			for sound, broken := range mutant.edits {
				if strings.Count(source, sound) != 1 {
					t.Fatalf("%s must have %q exactly once; update the mutant", mutant.file, sound)
				}
				source = strings.Replace(source, sound, broken, 1)
			}
			mutated := tempFile(t, []byte(source))
			overlay := tempFile(t, must(json.Marshal(map[string]any{"Replace": map[string]string{original: mutated}})))

			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet", "off", "-run", "^TestSchedules$", ".",
				"-schedules", "100000", "-rule", mutant.rule).CombinedOutput()
			caught := regexp.MustCompile(`(?s)(seed \d+):.*(rule ` + mutant.rule + ` is broken: [^\n]*)`).FindSubmatch(output)
			if caught == nil {
				t.Fatalf("the mutant was not caught:\n%s", output)
			}
			t.Logf("%s: %s", caught[1], caught[2])
		})
	}
}

func tempFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
