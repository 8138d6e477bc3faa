package plan_test

import (
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/autoetcd/autoetcd/test/sim"
)

// TestScripts runs the stories in testdata. Each block is some commands, one a
// line, and then what the hosts did and said. After a deliberate change, run
// `go test ./internal/plan -rewrite` and read the diff.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		world := sim.NewWorld()
		datadriven.RunTest(t, path, func(t *testing.T, block *datadriven.TestData) string {
			first := block.Cmd
			for _, arg := range block.CmdArgs {
				first += " " + arg.String()
			}
			transcript, err := world.Tell(strings.Split(first+"\n"+block.Input, "\n"))
			if err != nil {
				t.Fatalf("%s: %v, after:\n%s", block.Pos, err, transcript)
			}
			return transcript
		})
	})
}
