package sim

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var searched = flag.Int("search", 20000, "how many schedules may be needed to catch a mutant")

// edits maps a piece of source to what replaces it.
type edits map[string]string

// mutants each break one safety rule in a file under internal. A mutant is caught by a story in
// internal/plan/testdata, or by a schedule. The search for one begins at a seed that has caught
// it before, and goes on from there if that no longer does.
var mutants = []struct {
	rule, name, file string
	caughtBy         string
	edits            edits
}{
	{"1", "creates a cluster before all have promised", "plan/create.go", "7", edits{"len(undecided) > 0": "false"}},
	{"1", "creates a cluster without a witness", "plan/create.go", "8", edits{"Witness.empty); ok": "Witness.empty); ok && false"}},
	{"1", "does not keep its promise", "agent/execute.go", "2", edits{
		"h.Disk.SavePromise(promise); err != nil {": `error(nil); true {
			if promise.Bootstrap.DecidedBy(&self) { return h.Disk.SavePromise(promise) }
			h.Disk = inMemory{h.Disk, &promise}`,
		"// checkHash returns": `type inMemory struct { Disk; promise *model.Promise }
			func (d inMemory) Inspect() (model.Contents, error) {
				contents, err := d.Disk.Inspect()
				if contents.Disk == model.Blank { contents.Promise = d.promise }
				return contents, err
			}
			//`,
	}},
	{"2", "gives a wiped host its old ID", "plan/blank.go", "2", edits{
		"nextID := o.Self.NextID": `nextID := o.Self.NextID
		if old, ok := first(view.Members, func(m model.Member) bool { return m.Address == o.Self.Address }); ok && view.Running {
			return do(Joining, Copy{From: view, As: old.ID}, "its member is there")
		}`,
	}},
	{"2", "keeps its next ID once a disk has it", "agent/host.go", "1", edits{"h.nextID = model.MemberID(h.Clock.NewID())": ""}},
	{"5", "takes no answer for a lost disk", "plan/cluster.go", "17", edits{
		"if c.owned(m) || !host.Answers() {": "if !c.owned(m) && !host.Answers() { return model.Blank, true }; if c.owned(m) {",
	}},
	{"5", "replaces a voter without waiting", "plan/membership.go", "17", edits{"c.unreachableFor(m, c.Policy.ReplaceAfter)": "c.unreachableFor(m, 0)"}},
	{"5", "removes a voter that the quorum needs", "plan/cluster.go", "445", edits{"len(working) >= quorum(len(c.view.Voters())-1)": "len(working) >= 0"}},
	{"5", "skips the gate", "agent/gated.go", "gate_stale_answer", edits{
		"x.observeAfresh(ctx, decision.Action)": "x.Observe(), error(nil)",
		"plan.Allow(o, decision.Action)":        `"", error(nil)`,
	}},
	{"6", "rebuilds without waiting", "plan/recovery.go", "5", edits{"o.waited(o.lossTimer()) >= o.Policy.RecoverAfter": "true"}},
	{"6", "rebuilds while voters are unreachable", "plan/recovery_loss.go", "15", edits{
		"!c.owned(m) && !c.isLost(m)":                                  "false",
		"return c.isLost(m) ||":                                        "return !c.owned(m) ||",
		"unreachable := o.unreachable(expected); len(unreachable) > 0": "unreachable := o.unreachable(expected); false",
	}},
	{"6", "rebuilds from the worst copy", "plan/recovery_source.go", "31", edits{"copies = o.copiesOfOneLineage(hosts)": "copies = o.copiesOfOneLineage(hosts)[:1]"}},
	{"7", "starts beside another history", "plan/stopped.go", "86", edits{"len(conflicting) > 0 && !o.rosterSharesHistory()": "false"}},
	{"7", "drops what an ancestor wrote after the fork", "model/history.go", "ancestor_served_since", edits{"return end.Index > f.Position.Index || end.Term > f.Position.Term": "return false"}},
	{"13", "carries out a request on other data than was shown", "plan/request.go", "129", edits{"case !ok, now == shown:": "case true:"}},
	{"13", "restores another snapshot", "agent/gated.go", "3", edits{"h.Disk.FromUpload(recovery.Request.Snapshot.SHA256)": `h.Disk.FromUpload("upload.db")`}},
	{"13", "calls a request refused that may yet commit", "plan/request_outcome.go", "request_unknown_then_done", edits{"Result: model.Unknown, Why": "Result: model.Refused, Why"}},
	{"14", "rebuilds automatically beside a damaged disk", "plan/recovery_loss.go", "43", edits{"return r.Disk == model.Damaged }); ok": "return false }); ok"}},
	{"14", "sets data aside without evidence", "plan/stopped.go", "182", edits{"if o.outlivedItsFork(o.Self) {": "if false {"}},
	{"18", "hands over to a member that is as slow", "plan/sick.go", "slow_leader", edits{"*fasterBy < slow.Pace.Sync": " > 0"}},
	{"20", "forgets a pause at a restart", "agent/agent.go", "1", edits{"a.host.pauses = plan.LoadPauses(stored, parts.Clock.Now())": "_ = stored"}},
	{"5", "ends a swap while a voter is down", "plan/zones.go", "zones_swap_waits", edits{"len(voters) <= c.Policy.MaxVoters || !c.maySwap()": "len(voters) <= c.Policy.MaxVoters || !all(voters, c.owned)"}},
	{"7", "does not notice that its files are gone", "agent/report.go", "432", edits{"h.Disk.Vanished()": "false"}},
}

func TestTheChecksCatchEachBrokenRule(t *testing.T) {
	for _, mutant := range mutants {
		t.Run("rule "+mutant.rule+" "+mutant.name, func(t *testing.T) {
			t.Parallel()
			original := must(filepath.Abs("../../internal/" + mutant.file))
			source := string(must(os.ReadFile(original)))
			for sound, broken := range mutant.edits {
				if strings.Count(source, sound) != 1 {
					t.Fatalf("%s must have %q exactly once; update the mutant", mutant.file, sound)
				}
				source = strings.Replace(source, sound, broken, 1)
			}
			mutated := tempFile(t, []byte(source))
			overlay := tempFile(t, must(json.Marshal(map[string]any{"Replace": map[string]string{original: mutated}})))

			args := []string{"-run", "^TestScripts$/^" + mutant.caughtBy + "$", "../../internal/plan"}
			catch := `--- FAIL: TestScripts/` + mutant.caughtBy + ` `
			if _, err := strconv.Atoi(mutant.caughtBy); err == nil {
				args = []string{"-run", "^TestSchedules$", ".", "-seed", mutant.caughtBy, "-schedules", strconv.Itoa(*searched), "-rule", mutant.rule}
				catch = `seed \d+:.*rule ` + mutant.rule + ` is broken: [^\n]*`
			}
			output, _ := exec.CommandContext(t.Context(), "go", append([]string{"test", "-overlay", overlay, "-vet", "off", "-ldflags", "-s -w"}, args...)...).CombinedOutput()
			caught := regexp.MustCompile(catch).Find(output)
			if caught == nil {
				t.Fatalf("the mutant was not caught:\n%s", output)
			}
			t.Logf("%s", caught)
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
