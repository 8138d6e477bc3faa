package sim

import (
	"cmp"
	"errors"
	"flag"
	"reflect"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	schedules = flag.Uint64("schedules", 3000, "how many schedules to play")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first")
	stories   = flag.Int("stories", 1, "how many failures to shrink and tell before stopping")
	onlyRule  = flag.String("rule", "", "count only the failures that break this rule, and tell no story of them")
)

func TestSchedules(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(2000)) // next to nothing stays live
	var (
		played   atomic.Uint64
		workers  sync.WaitGroup
		mu       sync.Mutex
		faults   int
		failures int
		tally    = map[string]int{}
	)
	record := func(seed uint64, outcome Outcome) (goOn bool) {
		mu.Lock()
		defer mu.Unlock()
		faults += outcome.Faults
		for action, count := range outcome.Tally {
			tally[action] += count
		}
		if violation, failed := errors.AsType[Violation](outcome.Err); failed && cmp.Or(*onlyRule, violation.Rule) == violation.Rule && failures < *stories {
			failures++
			if *onlyRule == "" {
				t.Errorf("seed %d:\n%s", seed, Story(Shrink(outcome.Script)))
			} else {
				t.Errorf("seed %d: %v", seed, violation)
			}
		}
		return failures < *stories
	}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := played.Add(1); n <= *schedules && record(*firstSeed+n-1, Explore(*firstSeed+n-1)); {
				n = played.Add(1)
			}
		})
	}
	workers.Wait()
	t.Logf("%d schedules from seed %d, %d faults, and these counts: %v", min(played.Load(), *schedules), *firstSeed, faults, tally)
	for _, action := range []string{"WriteSeed", "Abort", "SetAside", "Remove", "Promote", "UpdateMember", "Retire", "MarkCorrupt", "Defragment", "TransferLeadership", "gate refusals", "zone swaps", "pauses asked", "request done", "request refused", "request unknown"} {
		if tally[action] == 0 && !t.Failed() && *schedules >= 1000 {
			t.Errorf("no schedule came to %s", action)
		}
	}
}

func TestASeedAndItsScriptPlayOutAlike(t *testing.T) {
	for seed := range uint64(50) {
		first, again, replay := Explore(seed), Explore(seed), NewWorld()
		if err := replay.play(first.Script); err != nil || !reflect.DeepEqual(first, again) || !reflect.DeepEqual(first.Tally, replay.Tally) {
			t.Fatalf("seed %d does not repeat (%v):\n%s", seed, err, Story(first.Script))
		}
	}
}
