package agent

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/autoetcd/autoetcd/internal/model"
)

const (
	// keptPerHost keeps one busy host, or one with a fast clock, from crowding out the rest.
	keptPerHost = 20
	// sharedDecisions is how many of its own a host puts in each message.
	sharedDecisions = 6
)

// timeline is the latest decisions of this host and of those that it has heard.
// A dead leader's last steps are thus still there to read.
type timeline struct {
	mu sync.Mutex
	// decisions are sorted by time.
	decisions []model.Decision
}

// put adds decisions, or updates their outcomes.
func (t *timeline) put(decisions ...model.Decision) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.ContainsFunc(decisions, func(d model.Decision) bool { return !slices.Contains(t.decisions, d) }) {
		return
	}
	merged := slices.Clone(t.decisions)
	for _, d := range decisions {
		d = model.Decision{Address: clip(d.Address), Time: d.Time.UTC(), Action: clip(d.Action), Reason: clip(d.Reason), Error: clip(d.Error)}
		if i, known := slices.BinarySearchFunc(merged, d, chronologically); known {
			merged[i] = d
		} else {
			merged = slices.Insert(merged, i, d)
		}
	}
	t.decisions = newest(merged)
}

func chronologically(a, b model.Decision) int {
	return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Address, b.Address))
}

func clip(text string) string {
	const limit = 1000
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%.*s", limit, text)
}

func newest(decisions []model.Decision) (kept []model.Decision) {
	if len(decisions) <= keptPerHost {
		return decisions
	}
	perHost := map[string]int{}
	for _, d := range slices.Backward(decisions) {
		if perHost[d.Address]++; perHost[d.Address] <= keptPerHost && len(kept) < model.MaxDecisions {
			kept = append(kept, d)
		}
	}
	slices.Reverse(kept)
	return kept
}

func (t *timeline) all() []model.Decision {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.decisions)
}

// latestOf returns what a host tells the others.
func (t *timeline) latestOf(address string) []model.Decision {
	own := slices.DeleteFunc(t.all(), func(d model.Decision) bool { return d.Address != address })
	return own[max(0, len(own)-sharedDecisions):]
}
