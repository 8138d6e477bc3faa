//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"testing"
)

// source gives a row its samples of each side.
type source func(*testing.T, [2]side) [2]samples

// repeated alternates the sides, so that a change in the machine's load falls on
// both. maxRuns, if set, lowers -runs for a slow row.
func repeated(maxRuns int, measure func(*testing.T, side) float64) source {
	return func(t *testing.T, sides [2]side) (results [2]samples) {
		for range min(*runs, cmp.Or(maxRuns, *runs)) {
			for i, s := range sides {
				t.Run(string(s), func(t *testing.T) { results[i] = append(results[i], measure(t, s)) })
			}
		}
		return results
	}
}

type figure int

const (
	backupTime figure = iota
	restoreTime
	backupMemory
	hastyGap
	hastyFailures
	patientGap
	patientFailures
	throughput
	p99
	cpuEach
	idleCPU
	idleMemory
	unserved
	replaceTime
	storeReads
	listTime
	failedShare
	keptShare
	keptShareSpread
	elections
	failedProbes
	storedObjects
	verifyTime
	commandMemory
)

type figures map[figure]samples

// experiment feeds several rows. It runs once, for the first that is selected.
type experiment struct {
	run     func(*testing.T, [2]side) [2]figures
	once    sync.Once
	results [2]figures
}

func (e *experiment) of(f figure) source {
	return func(t *testing.T, sides [2]side) [2]samples {
		e.once.Do(func() { t.Run("both", func(t *testing.T) { e.results = e.run(t, sides) }) })
		return [2]samples{e.results[0][f], e.results[1][f]}
	}
}

// inTurn gives each side the machine to itself.
func inTurn(measure func(*testing.T, side) figures) *experiment {
	return &experiment{run: func(t *testing.T, sides [2]side) (results [2]figures) {
		for i, s := range sides {
			t.Run(string(s), func(t *testing.T) { results[i] = measure(t, s) })
		}
		return results
	}}
}

// together runs both sides at once, for what is set by timers and not by work.
func together(measure func(*testing.T, side) figures) *experiment {
	return &experiment{run: func(t *testing.T, sides [2]side) (results [2]figures) {
		var both sync.WaitGroup
		for i, s := range sides {
			both.Go(func() { t.Run(string(s), func(t *testing.T) { results[i] = measure(t, s) }) })
		}
		both.Wait()
		return results
	}}
}

// sideBySide runs two experiments at once, for whichever is selected first.
func sideBySide(a, b *experiment) (_, _ *experiment) {
	var once sync.Once
	joined := func(e *experiment) *experiment {
		return &experiment{run: func(t *testing.T, sides [2]side) [2]figures {
			once.Do(func() {
				var both sync.WaitGroup
				both.Go(func() { a.results = a.run(t, sides) })
				b.results = b.run(t, sides)
				both.Wait()
			})
			return e.results
		}}
	}
	return joined(a), joined(b)
}

type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) worst() float64 { return slices.Max(s) }

func (s samples) spread() string {
	if len(s) == 1 {
		return ""
	}
	return fmt.Sprintf(" (%.0f-%.0f)", slices.Min(s), slices.Max(s))
}

// target judges one summary of each side's samples.
type target struct {
	text      string
	summarize func(samples) float64
	met       func(first, second float64) bool
}

var (
	none    = target{"none in any run", samples.worst, func(first, _ float64) bool { return first == 0 }}
	noStall = below(7000)
)

func below(ms float64) target {
	return target{fmt.Sprint("worst < ", ms, " ms"), samples.worst, func(first, _ float64) bool { return first < ms }}
}

// under and over judge a figure by itself, in its row's unit.
func under(limit float64) target {
	return target{fmt.Sprint("under ", limit), samples.worst, func(first, _ float64) bool { return first < limit }}
}

func over(limit float64) target {
	return target{fmt.Sprint("at least ", limit), samples.median, func(first, _ float64) bool { return first >= limit }}
}

func atMost(ratio float64) target {
	return target{fmt.Sprint("≤ ", ratio), samples.median, func(first, second float64) bool { return first <= ratio*second }}
}

func atLeast(ratio float64) target {
	return target{fmt.Sprint("≥ ", ratio), samples.median, func(first, second float64) bool { return first >= ratio*second }}
}

// atWorst compares the worst run of each side in place of the medians.
func (g target) atWorst() target { return target{"worst " + g.text, samples.worst, g.met} }

func (g target) judge(first, second float64) string {
	if g.met(first, second) {
		return g.text + "\tmet"
	}
	return g.text + "\tMISSED"
}
