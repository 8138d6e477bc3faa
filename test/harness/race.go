package harness

import (
	"regexp"
	"sync"
	"testing"
)

var raceReport = regexp.MustCompile(`(?s)WARNING: DATA RACE\n.*?(={18}|$)`)

var watchedForRaces sync.Map

// failOnRaces fails the test, as it ends, if one of its processes has reported a data race.
// An exit status would not show it, since tests kill members and the keeper restarts them.
func failOnRaces(t testing.TB) {
	if _, known := watchedForRaces.LoadOrStore(t, true); known {
		return
	}
	var held *belongings
	own(t, func(b *belongings) { held = b })
	t.Cleanup(func() {
		watchedForRaces.Delete(t)
		held.mu.Lock()
		defer held.mu.Unlock()
		for _, p := range held.processes {
			for _, report := range raceReport.FindAllString(p.Log(), -1) {
				t.Errorf("%s, pid %d:\n%s", p.name, p.PID(), report)
			}
		}
	})
}
