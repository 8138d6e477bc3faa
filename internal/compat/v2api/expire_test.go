package v2api

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestALockIsNotKeptWaitingByACrowdOfExpiringKeys(t *testing.T) {
	began := time.Unix(1e9, 0)
	const crowd = 3 * expiryRound
	for _, lock := range []struct {
		path string
		due  time.Duration
	}{{"/locks/before", -1}, {"/locks/amid", crowd / 2}, {"/locks/after", crowd}, {"/many/after", crowd}} {
		tree := newTree()
		for i := range crowd {
			tree.place(fmt.Sprint("/many/", i), record{Expires: began.Add(time.Duration(i))})
		}
		tree.place(lock.path, record{Expires: began.Add(lock.due)})
		removals := tree.dueRemovals(began.Add(time.Second))
		place := slices.IndexFunc(removals, func(w *write) bool { return w.path == lock.path })
		if len(removals) != expiryRound || place < 0 || place > 1 {
			t.Errorf("%s has place %d among %d removals, want one of the first two among %d", lock.path, place, len(removals), expiryRound)
		}
	}
}

func TestAFewKeysExpireInOrder(t *testing.T) {
	began, tree := time.Unix(1e9, 0), newTree()
	want := []string{"/b/1", "/b/2", "/a/1"}
	for i, path := range append(want, "/not-yet") {
		tree.place(path, record{Expires: began.Add(time.Duration(i))})
	}
	var got []string
	for _, w := range tree.dueRemovals(began.Add(2)) {
		got = append(got, w.path)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
