package inventory

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/autoetcd/autoetcd/internal/model"
)

// These bound a tally's memory, and its answer.
const (
	maxPrefixes     = 20_000
	maxPrefixLength = 256
	shownLargest    = 500
	shownHottest    = 20
)

// Tally sums the stored revisions by prefix.
type Tally struct {
	query model.UsageQuery
	sums  map[string]*model.PrefixUsage
	// live has the size of each key that exists so far, by a hash of the key, which takes far less memory.
	live map[uint64]int64
	seed maphash.Seed
}

// NewTally ignores the keys outside the query's prefix.
func NewTally(query model.UsageQuery) *Tally {
	query.Depth = min(max(query.Depth, 0), maxPrefixLength)
	return &Tally{query: query, sums: map[string]*model.PrefixUsage{}, live: map[uint64]int64{}, seed: maphash.MakeSeed()}
}

// Note counts a put or a deletion. They must come in order, since each turns the key's last into history.
func (t *Tally) Note(key []byte, valueSize int, deleted, recent bool) {
	if !bytes.HasPrefix(key, t.query.Prefix) {
		return
	}
	var change model.PrefixUsage
	hash, size := maphash.Bytes(t.seed, key), int64(len(key)+valueSize)
	if last, existed := t.live[hash]; existed {
		change = model.PrefixUsage{Keys: -1, LiveBytes: -last, HistoryBytes: last}
	}
	if deleted {
		delete(t.live, hash)
		change.HistoryBytes += size
	} else {
		t.live[hash] = size
		change.Keys, change.LiveBytes = change.Keys+1, change.LiveBytes+size
	}
	if recent {
		change.RecentWrites = 1
	}
	t.add(key, change)
}

func (t *Tally) add(key []byte, more model.PrefixUsage) {
	prefix := t.prefixOf(key)
	sum := t.sums[string(prefix)]
	if sum == nil {
		sum = &model.PrefixUsage{Prefix: bytes.Clone(prefix)}
		t.sums[string(prefix)] = sum
	}
	addTo(sum, more)
	// With too many to tell apart, they are told apart less deeply, so that each sum stays true.
	if len(t.sums) > maxPrefixes {
		deeper := t.sums
		t.query.Depth, t.sums = t.query.Depth-1, map[string]*model.PrefixUsage{}
		for _, sum := range deeper {
			t.add(sum.Prefix, *sum)
		}
	}
}

// prefixOf ends after the last slash within the depth. A slash at the start ends no name.
func (t *Tally) prefixOf(key []byte) []byte {
	start := len(t.query.Prefix)
	end, names := start, 0
	for i := start; i < min(len(key), start+maxPrefixLength) && names < t.query.Depth; i++ {
		if key[i] == '/' {
			if end = i + 1; i > start {
				names++
			}
		}
	}
	return key[:end]
}

func addTo(sum *model.PrefixUsage, more model.PrefixUsage) {
	sum.Keys += more.Keys
	sum.LiveBytes += more.LiveBytes
	sum.HistoryBytes += more.HistoryBytes
	sum.RecentWrites += more.RecentWrites
}

// Usage returns the sums.
func (t *Tally) Usage() model.Usage {
	usage := model.Usage{Depth: t.query.Depth, Prefixes: len(t.sums), Total: model.PrefixUsage{Prefix: t.query.Prefix}}
	var sums []model.PrefixUsage
	for _, sum := range t.sums {
		sums = append(sums, *sum)
		addTo(&usage.Total, *sum)
	}
	usage.Largest = top(sums, shownLargest, func(u model.PrefixUsage) int64 { return u.LiveBytes + u.HistoryBytes })
	usage.Hottest = top(sums, shownHottest, func(u model.PrefixUsage) int64 { return u.RecentWrites })
	return usage
}

func top(sums []model.PrefixUsage, n int, by func(model.PrefixUsage) int64) []model.PrefixUsage {
	sums = slices.DeleteFunc(slices.Clone(sums), func(u model.PrefixUsage) bool { return by(u) == 0 })
	slices.SortFunc(sums, func(a, b model.PrefixUsage) int {
		return cmp.Or(cmp.Compare(by(b), by(a)), bytes.Compare(a.Prefix, b.Prefix))
	})
	return sums[:min(len(sums), n)]
}
