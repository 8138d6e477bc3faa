package plan_test

import (
	"testing"

	"github.com/autoetcd/autoetcd/internal/plan"
)

func TestOnlyBadFilesCountAsDamage(t *testing.T) {
	for crash, damage := range map[string]bool{
		"panic: tocommit(58) is out of range [lastIndex(0)]. Was the raft log corrupted, truncated, or lost?":    true,
		`{"level":"panic","msg":"failed to recover v3 backend from snapshot","error":"no such file"}`:            false,
		`{"level":"panic","msg":"failed to recover v3 backend from snapshot","error":"no space left on device"}`: false,
		`{"level":"fatal","msg":"failed to save Raft hard state and entries","error":"no space left on device"}`: false,
		`{"level":"fatal","msg":"failed to read WAL, cannot be repaired","error":"open: too many open files"}`:   false,
		"fatal error: runtime: out of memory":                                     false,
		"panic: runtime error: invalid memory address or nil pointer dereference": false,
		"": false,
	} {
		if got := plan.DamageIn(crash) != ""; got != damage {
			t.Errorf("%q: damage is %t", crash, got)
		}
	}
}
