package harness

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

var seeds = flag.Uint64("seeds", 2, "how many seeds each randomized test runs")

// ForEachSeed runs a randomized test. A seed fixes its choices and delays.
func ForEachSeed(t *testing.T, test func(*testing.T, *rand.Rand)) {
	t.Helper()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			test(t, rand.New(rand.NewPCG(seed, seed)))
		})
	}
}

// Pause sleeps for a random time below limit.
func Pause(random *rand.Rand, limit time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(limit))))
}

// Pick returns one at random.
func Pick[T any](random *rand.Rand, all []T) T {
	return all[random.IntN(len(all))]
}
