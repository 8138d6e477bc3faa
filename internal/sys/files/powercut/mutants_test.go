package powercut

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// mutants each break one line under internal/, and name the test that must then fail.
var mutants = []struct{ name, file, sound, broken, pkg, test string }{
	{
		"a file is not synced", "sys/files/write.go", "err = syncFile(f)", "err = nil",
		"etcd/datadir", "TestAPromiseSurvivesAPowerCut",
	},
	{
		"a directory is not synced", "sys/files/write.go", "return SyncDir(filepath.Dir(path))", "return nil",
		"etcd/datadir", "TestARecordSurvivesAPowerCut",
	},
	{
		"a new database's directory is not synced", "etcd/datadir/install.go", "files.SyncDir(filepath.Dir(path))", "nil",
		"etcd/datadir", "TestANewClusterSurvivesAPowerCut",
	},
	{
		"an install keeps its promise", "etcd/datadir/intent.go", "d.clearPromise()", "error(nil)",
		"etcd/datadir", "TestANewClusterSurvivesAPowerCut",
	},
	{
		"a deletion from the backup is not synced", "backup/store/directory.go", "files.RemoveFile(path)", "files.RemoveScratch(path)",
		"backup", "TestPruningSurvivesAPowerCut",
	},
}

func TestThePowerCutTestsCatchEachMutant(t *testing.T) {
	internal, err := filepath.Abs("../../..")
	must(t, err)
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			original := filepath.Join(internal, m.file)
			source, err := os.ReadFile(original)
			must(t, err)
			if strings.Count(string(source), m.sound) != 1 {
				t.Fatalf("%s must have %q exactly once; update the mutant", m.file, m.sound)
			}
			mutated, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			must(t, os.WriteFile(mutated, []byte(strings.Replace(string(source), m.sound, m.broken, 1)), 0o600))
			replacement, err := json.Marshal(map[string]any{"Replace": map[string]string{original: mutated}})
			must(t, err)
			must(t, os.WriteFile(overlay, replacement, 0o600))

			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet", "off",
				"-run", "^"+m.test+"$", filepath.Join(internal, m.pkg)).CombinedOutput()
			caught := regexp.MustCompile(`the power was cut .*`).Find(output)
			if caught == nil {
				t.Fatalf("the mutant was not caught:\n%s", output)
			}
			t.Logf("%s", caught)
		})
	}
}
